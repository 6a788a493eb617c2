"""Puts several replays of one scenario on one transport, so that each action begins at the same place in all."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator

from twintrace.core.timeline import Event
from twintrace.model.results import Track
from twintrace.model.runs import Case

LONGEST_WAIT_MS = 700
_ACTION_MS = 16
"""An action takes no time, but needs room."""
_SHOWN_SOURCES = ("geometry", "state", "focus", "viewport", "run")
_SHOWN_KEYS = ("action.start", "action.end", "survey.before", "survey.rested")

Instant = tuple[int, float]
"""How many actions had been done, and the time."""


def with_instants(timeline: Iterable[Event]) -> Iterator[tuple[Instant, Event]]:
    done = 0
    for event in timeline:
        done += event.key == "action.start"
        yield (done, event.t_ms), event


def timelines_of(case: Case) -> dict[Track, list[Event]]:
    timelines: dict[Track, list[Event]] = {side: recording.timeline for side, recording in case.recordings.items()}
    if case.comparison.hurried:
        side, calm = case.comparison.hurried
        timelines["calm"] = next(each.timeline for each in case.recordings[side].companions if each.variation == calm)
    return timelines


class Alignment:
    """A moment is a time since an action. There is one wherever any replay has something new to show."""

    def __init__(self, case: Case) -> None:
        timelines = timelines_of(case)
        self._starts = {
            track: [0, *(event.t_ms for event in timeline if event.key == "action.start")]
            for track, timeline in timelines.items()
        }
        self._ends: dict[Track, float] = {}
        moments: set[Instant] = {(0, 0)}
        findings = case.comparison.findings
        for track, timeline in timelines.items():
            instants = [instant for instant, event in with_instants(timeline) if _is_shown(event)]
            instants += [(picture.actions_done, picture.t_ms) for picture in case.film.tracks.get(track, ())]
            instants += enumerate(self._starts[track][1:])
            instants += [
                each.shown_at for side, each in findings if track == side or (track == "calm" and each.drawing.calm)
            ]
            moments.update(self._since_action(track, instant) for instant in instants)
            self._ends[track] = max((t_ms for _, t_ms in instants), default=0)
        self.moments = sorted(moments)

    def _since_action(self, track: Track, instant: Instant) -> Instant:
        done = min(instant[0], len(self._starts[track]) - 1)
        return done, max(0, round(instant[1] - self._starts[track][done], 3))

    def moment(self, track: Track, instant: Instant) -> int:
        return bisect_right(self.moments, self._since_action(track, instant)) - 1

    def last_moment(self, track: Track) -> int:
        return self.moment(track, (len(self._starts[track]), self._ends[track]))

    def times(self, track: Track) -> list[float]:
        """A replay that is ready for the next action before the others are stands still."""
        starts = self._starts[track]
        limits = [*starts[1:], self._ends[track]]
        return [
            round(min(starts[done] + since, limits[done]), 3) if done < len(starts) else limits[-1]
            for done, since in self.moments
        ]

    def positions(self) -> list[float]:
        positions: list[float] = [0]
        for (before, earlier), (done, since) in zip(self.moments, self.moments[1:], strict=False):
            gap = since - earlier if done == before else _ACTION_MS
            positions.append(round(positions[-1] + min(gap, LONGEST_WAIT_MS), 3))
        return positions


def _is_shown(event: Event) -> bool:
    return event.source in _SHOWN_SOURCES or event.key in _SHOWN_KEYS
