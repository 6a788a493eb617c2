"""The one clock of a run, and what was seen on it."""

import time
from typing import Any

from twintrace.core.limits import LONGEST_LINE, MOST_LINE_BYTES, MOST_LINES, megabytes
from twintrace.core.timeline import Event


class Recorder:
    """Any thread may add to it."""

    def __init__(self) -> None:
        self.epoch_ns = time.time_ns()
        self.events: list[Event] = []
        self.lines: list[tuple[float, bytes]] = []
        """What the program has written to its event pipe so far. It is parsed when the program has ended."""
        self.excess: str | None = None
        """The limit that the run has passed. It is then to be stopped, and takes no more lines."""
        self._line_count = self._line_bytes = 0
        self._began = time.perf_counter()

    def now(self) -> float:
        return self.since(time.perf_counter())

    def since(self, counter: float) -> float:
        """The time on this clock of a reading of `time.perf_counter`."""
        return round((counter - self._began) * 1000, 3)

    def emit(self, source: str, event: str, /, **data: Any) -> None:
        if None in data.values():
            data = {name: value for name, value in data.items() if value is not None}
        self.events.append(Event(self.now(), source, event, data))

    def admit(self, origin: str, lines: list[bytes], unfinished: bytes) -> bool:
        """Counts the lines against the limits, and says whether they may be recorded."""
        sizes = list(map(len, lines))
        self._line_count += len(sizes)
        self._line_bytes += sum(sizes)
        if self.excess:
            return False
        if max([len(unfinished), *sizes]) > LONGEST_LINE:
            self.excess = f"a line in {origin} is longer than the limit of {megabytes(LONGEST_LINE)}"
        elif self._line_count > MOST_LINES:
            self.excess = f"{origin} took the run past the limit of {MOST_LINES:,} lines"
        elif self._line_bytes > MOST_LINE_BYTES:
            self.excess = f"{origin} took the run past the limit of {megabytes(MOST_LINE_BYTES)} of lines"
        return not self.excess


class Lines:
    """Cuts what arrives from one origin into lines, for as long as the run is within its limits."""

    def __init__(self, recorder: Recorder, origin: str) -> None:
        self._recorder = recorder
        self._origin = origin
        self._rest = b""

    def feed(self, chunk: bytes) -> list[bytes]:
        *lines, self._rest = (self._rest + chunk).split(b"\n")
        if self._recorder.admit(self._origin, lines, self._rest):
            return lines
        self._rest = b""
        return []

    def finish(self) -> list[bytes]:
        """The last line, if it had no end."""
        return self.feed(b"\n") if self._rest else []
