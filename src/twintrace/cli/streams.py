"""Standard output and error, made so that a result which was not written cannot pass for one that was."""

import io
import sys
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class OutputError(Exception):
    """Standard output cannot be written. It is no `OSError`, since click and rich turn a broken pipe into exit 1."""


class _Descriptor(io.FileIO):
    """After a write has failed, the rest is dropped, so that Python's last flush does not fail as well."""

    def __init__(self, stream: TextIO, *, is_essential: bool) -> None:
        super().__init__(stream.fileno(), "w", closefd=False)
        self._is_essential = is_essential
        self._has_failed = False

    def write(self, content: "ReadableBuffer", /) -> int:
        if not self._has_failed:
            try:
                return super().write(content)
            except OSError as error:
                self._has_failed = True
                if self._is_essential:
                    raise OutputError(error.strerror) from None
        return memoryview(content).nbytes


def _checked(stream: TextIO, *, is_essential: bool) -> TextIO:
    # Buffered even under PYTHONUNBUFFERED, where Python would ignore a write that a filling disk cut short.
    buffer = io.BufferedWriter(_Descriptor(stream, is_essential=is_essential))
    return io.TextIOWrapper(buffer, stream.encoding, stream.errors, line_buffering=True)


def check_standard_streams() -> None:
    """From now on, a failed write of the result raises `OutputError`. Progress that is lost does not stop the work."""
    if sys.stderr:
        sys.stderr = _checked(sys.stderr, is_essential=False)
    if not sys.stdout:
        raise OutputError("it is closed")
    sys.stdout = _checked(sys.stdout, is_essential=True)
