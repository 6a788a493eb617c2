"""The events that a program writes to $TWINTRACE_EVENTS, stamped as they arrive."""

import codecs
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path
from typing import Any

import msgspec

from twintrace.core.limits import KEPT_OF_A_FLOOD
from twintrace.core.timeline import Event
from twintrace.model import documents
from twintrace.system.event_recorder import Lines, Recorder
from twintrace.system.memory import SHORTAGE, has_memory, require_memory, share_one_heap

_decode_object = msgspec.json.Decoder(dict[str, Any]).decode
# Upper bounds on the memory that a parsed line takes: for the event, and for each of its bytes.
_BYTES_PER_EVENT, _BYTES_PER_BYTE = 600, 40
_LINES_AT_A_TIME = 1000


def parse_event_line(line: bytes, t_ms: float) -> Event | None:
    """`source.event`, then optionally a JSON object. A blank line is no event."""
    line = line.removeprefix(codecs.BOM_UTF8)
    if not (parts := line.split(None, 1)):
        return None
    try:
        key = parts[0].decode()
        source, _, event = key.partition(".")
        if not source or not event:
            raise ValueError("its key needs a source, a dot and an event")
        if "{" in key:
            raise ValueError("a space must come before the object")
        if not key.isprintable():
            raise ValueError("its key has a control character")
        return Event(t_ms, source, event, _data(parts[1]) if len(parts) > 1 else {})
    except ValueError as error:
        shown = line.strip()[:200].decode(errors="replace")
        cause = "it is not UTF-8" if isinstance(error, UnicodeError) else getattr(error, "msg", error)
        raise ValueError(
            f"`{shown}` was written to $TWINTRACE_EVENTS, but is not source.event and an optional JSON object: {cause}"
        ) from None


def _data(text: bytes) -> dict[str, Any]:
    try:
        documents.check_structure(text)
        data = _decode_object(text)
        # The quick decoder hides a repeated key, which would leave both a colon and a comma over.
        if text.count(b":") <= len(data) or text.count(b",") < len(data):
            return data
    except ValueError:
        pass
    if not isinstance(document := documents.parse(text), dict):
        raise ValueError("its data is not an object")
    return document


@contextmanager
def event_pipe(path: Path, recorder: Recorder, on_fault: Callable[[str], None]) -> Iterator[list[Event]]:
    """A named pipe that anything can append lines to. The list is filled once the block has ended."""
    share_one_heap()
    require_memory()
    os.mkfifo(path)
    # Open for writing too, so that it never reads as ended between two writers.
    descriptor = os.open(path, os.O_RDWR)
    end = b"\n%s\n" % os.urandom(8).hex().encode()
    events: list[Event] = []

    def read() -> None:
        lines, recent = Lines(recorder, "$TWINTRACE_EVENTS"), b""
        while end not in recent:
            chunk = os.read(descriptor, 1 << 16)
            recorder.lines.extend(zip(repeat(recorder.now()), lines.feed(chunk)))
            recent = recent[-len(end) :] + chunk
            # Only a full pipe can use much memory up before the program's watcher looks.
            if len(chunk) > 1 << 15 and not recorder.excess and not has_memory():
                recorder.excess = SHORTAGE

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    try:
        yield events
    finally:
        os.write(descriptor, end)
        reader.join()
        os.close(descriptor)
        path.unlink(missing_ok=True)
    if recorder.excess:
        del recorder.lines[KEPT_OF_A_FLOOD:]
    last, fault = end.strip(), ""
    for number, (now, line) in enumerate(recorder.lines):
        if line == last:
            break
        if not number % _LINES_AT_A_TIME:
            batch = recorder.lines[number : number + _LINES_AT_A_TIME]
            require_memory(sum(_BYTES_PER_EVENT + _BYTES_PER_BYTE * len(each) for _, each in batch))
        try:
            if event := parse_event_line(line, now):
                events.append(event)
        except ValueError as error:
            fault = fault or str(error)
    if fault:
        on_fault(fault)
