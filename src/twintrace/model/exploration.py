"""What `explore` found (`twintrace.exploration/1`), and findings that are known (`twintrace.accepted/1`)."""

from typing import Literal

import msgspec

from twintrace.core.words import counted
from twintrace.model.base import Written
from twintrace.model.results import EXIT_CODES, Side, Verdict

Standing = Literal["new", "shared", "unconfirmed"]
"""Both builds break a `shared` requirement. Of an `unconfirmed` finding, it is not known whether it is new."""


class Sighting(msgspec.Struct):
    check: str
    fingerprint: str
    sentence: str


class Finding(Sighting):
    scenario: str
    actions: int
    report: str
    found_after_seconds: float
    standing: Standing = "new"
    remark: str = ""
    """Why it is not new, or why its scenario is not reduced."""

    @property
    def in_full(self) -> str:
        return f"{self.sentence} {self.remark}".rstrip()


class Exploration(msgspec.Struct, kw_only=True):
    """`actions` and `seconds` are the search's own. Confirming and shrinking a finding count toward neither."""

    schema: Literal["twintrace.exploration/1"]
    verdict: Verdict = "invalid"
    sentence: str = "The exploration did not finish."
    command: str = ""
    builds: dict[Side, str] = {}
    seed: int
    sessions: int = 0
    actions: int = 0
    seconds: float = 0
    findings: list[Finding] = []
    already_present: list[Sighting] = []
    divergences: list[str] = []
    notes: list[str] = []

    @property
    def effort(self) -> str:
        return f"{counted(self.actions, 'action')} in {counted(self.sessions, 'session')}"

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]


class Acceptance(Written):
    fingerprint: str
    note: str = ""
    amount: int | None = None
    """For a leak, the most that each repeat may leave behind."""


class Accepted(Written, kw_only=True):
    editor_schema: str | msgspec.UnsetType = msgspec.field(default=msgspec.UNSET, name="$schema")
    schema: Literal["twintrace.accepted/1"]
    accepted: list[Acceptance]

    @property
    def amounts(self) -> dict[str, int | None]:
        """The amount that is accepted, by fingerprint."""
        return {each.fingerprint: each.amount for each in self.accepted}
