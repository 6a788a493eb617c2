"""Finds controls that only one build has. That is a difference between the builds, and no bug."""

from msgspec import structs

from twintrace.explore.session import Session, SessionJob, VisitedState
from twintrace.model.actions import Action, Activate, Hover
from twintrace.model.results import Side
from twintrace.model.scenario import Scenario
from twintrace.model.survey import Control
from twintrace.model.targets import Target
from twintrace.scenarios.runner import ReplayRunner

_MAX_COMPARISONS = 24
_MAX_CONTROLS_AT_ONCE = 4
_OTHER: dict[Side, Side] = {"baseline": "candidate", "candidate": "baseline"}


class ControlComparer:
    def __init__(self, runner: ReplayRunner, start: Scenario) -> None:
        self.ready_ms: float = 0
        self.differences: dict[str, str] = {}
        self._runner = runner
        self._start = start
        self._compared: set[str] = set()

    def consider(self, seen: VisitedState) -> None:
        """Compares the builds at the start, and after the first click on each control."""
        last = seen.path[-1] if seen.path else None
        occasion = last.label if last else "the start"
        is_new = (not last or isinstance(last, Activate)) and occasion not in self._compared
        if not is_new or "baseline" not in self._runner.sites or len(self._compared) >= _MAX_COMPARISONS:
            return
        self._compared.add(occasion)
        sessions = dict(zip(_OTHER, self._look(dict.fromkeys(_OTHER, seen.path)), strict=True))
        if any(session.recording.invalid for session in sessions.values()):
            return
        named = {
            side: {each.key: each for each in session.seen[-1].look.controls if each.name}
            for side, session in sessions.items()
        }
        for side, other in _OTHER.items():
            lone = [
                control
                for key, control in named[side].items()
                if key not in named[other] and key not in self.differences
            ]
            for control in lone[:_MAX_CONTROLS_AT_ONCE]:
                if self._is_absent(control, other, seen.path):
                    when = f"after {occasion}" if last else "at the start"
                    self.differences[control.key] = f"Only the {side} has {control.called} {when}."

    def _is_absent(self, control: Control, side: Side, path: tuple[Action, ...]) -> bool:
        """A control may merely be further down the page, or under something, in another layout."""
        hover = Hover(at=0, target=Target(role=control.role, name=control.name, nth=0))
        (session,) = self._look({side: (*path, hover)})
        return bool(session.recording.invalid and "is not on the page" in session.recording.invalid.reason)

    def _look(self, paths: dict[Side, tuple[Action, ...]]) -> list[Session]:
        start = structs.replace(self._start, requirements=[])
        jobs = [
            SessionJob(start, self._runner.sites[side], "", path, only_look=True, ready_ms=self.ready_ms)
            for side, path in paths.items()
        ]
        results = [future.result() for future in [self._runner.pool.submit(job) for job in jobs]]
        return [result for result in results if isinstance(result, Session)]
