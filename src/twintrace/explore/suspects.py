"""Violations that a session met and that replays do not bring back every time, and how to tell if one is new.

The cause is chance, a server that remembers, or a message that is never the same. Such a fault cannot be held to one
replay of each build, so both are given the same trials, many times. If they had the fault alike, each sighting would
be as likely on one as on the other. So seven sightings on the candidate before any on the baseline would come about
less than once in a hundred times.
"""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from twintrace.judge.checks.context import CheckContext
from twintrace.judge.requirements import judge
from twintrace.model.results import Recording, Violation
from twintrace.model.scenario import Scenario
from twintrace.model.survey import Subject

SIGHTINGS_NEEDED = 7


class Symptom(NamedTuple):
    """A violation, less what differs when a server has other data."""

    check: str
    trigger: str
    """The sort of control that it is about. `button "Delete Ann"` and `button "Delete Bob"` are of one sort."""
    site: str
    """What tells it from other faults within one build. For an error, that is where it is thrown."""
    words: frozenset[str]
    amount: int = 0

    def is_same_fault(self, other: "Symptom") -> bool:
        """Within one build, and whatever the message."""
        return (self.check, self.trigger, self.site) == (other.check, other.trigger, other.site)


class Trial(NamedTuple):
    """What one visit to one build showed, and the sorts of control that it used or saw."""

    symptoms: list[Symptom]
    triggers: set[str]


def nature_of(violation: Violation) -> str:
    """The fingerprint as far as its last slash that comes before any element's name."""
    depth = 3 if violation.requirement == "pace-independent" else 2
    return "/".join([*violation.fingerprint.split("/")[:depth], ""])


def _sort_of(element: Subject | None) -> str:
    if not element:
        return ""
    role, _, name = element.key.partition(' "')
    return " ".join([role.split()[0], *re.findall(r"[^\W\d]+", name)[:1]])


def symptom_of(violation: Violation, recording: Recording) -> Symptom:
    text = nature_of(violation) if violation.requirement == "pace-independent" else violation.pattern
    site = recording.timeline[violation.at.seq].data.get("site") or text
    words = frozenset(text.split())
    return Symptom(violation.requirement, _sort_of(violation.element), site, words, violation.amount or 0)


def read_trial(scenario: Scenario, recording: Recording) -> Trial:
    judgement, context = judge(scenario, recording), CheckContext.of(scenario, recording)
    symptoms = [symptom_of(each, recording) for each in judgement.violations + judgement.advisories]
    used = {_sort_of(act.landed) for act in context.acts}
    seen = {_sort_of(each) for stop in context.stops for each in [*stop.page.layers, *stop.page.disclosures]}
    return Trial(symptoms, used | seen | {""} if context.acts else set())


@dataclass
class Tally:
    """The trials of one suspect."""

    symptom: Symptom
    """Its `words` shrink to those that all of the candidate's messages share."""
    trials: int = 0
    sightings: int = 0
    chances_on_baseline: int = 0
    _on_baseline: set[Symptom] = field(default_factory=set)
    _other_faults: set[frozenset[str]] = field(default_factory=set)

    def note_variant(self, symptom: Symptom) -> None:
        self.symptom = self.symptom._replace(words=self.symptom.words & symptom.words)

    def add(self, candidate: Trial, baseline: Trial) -> None:
        same = [each for each in candidate.symptoms if each.is_same_fault(self.symptom)]
        for each in same:
            self.note_variant(each)
        self.trials += 1
        self.sightings += bool(same)
        self.chances_on_baseline += self.symptom.trigger in baseline.triggers
        self._on_baseline.update(baseline.symptoms)
        self._other_faults.update(each.words for each in candidate.symptoms if each.site != self.symptom.site)

    @property
    def outcome(self) -> Literal["old", "new", "unknown"]:
        symptom = self.symptom
        alike = [
            each
            for each in self._on_baseline
            if each.check == symptom.check
            and each.amount >= symptom.amount
            and (each.words == symptom.words or (each.words > symptom.words and each.words not in self._other_faults))
        ]
        # If the baseline's data never offers that sort of control, the same fault on another is all there can be.
        never_offered = self.trials >= SIGHTINGS_NEEDED and not self.chances_on_baseline
        if any(each.trigger == symptom.trigger or never_offered for each in alike):
            return "old"
        return "new" if min(self.sightings, self.chances_on_baseline) >= SIGHTINGS_NEEDED else "unknown"
