"""A shell that waits beside us and clears up when we end, even by `kill -9`, since that closes its input.

It is started before what it guards exists, so there is no moment at which something would be left behind.
"""

import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

from twintrace.system.owners import inherited

_MARK = "TWINTRACE_GUARD_"
_SCRIPT = """mark=$1 groups=; shift
while read word; do case $word in dismiss) exit;; act) break;; spare) mark=;; *) groups="$groups $word";; esac; done
for group in $groups; do kill -s KILL -- "-$group"; done
[ -z "$mark" ] || for round in 1 2 3 4 5; do
  found=$(grep -ls "$mark" /proc/[0-9]*/environ)
  [ -n "$found" ] || break
  for file in $found; do file=${file#/proc/}; kill -s KILL "${file%/*}"; done
done
"$@" || { sleep 1; "$@"; }"""


def unmarked(environment: Mapping[str, str]) -> dict[str, str]:
    """For a process that must be left to finish, even when a twintrace that started us kills all that is ours."""
    return {name: value for name, value in environment.items() if not name.startswith(_MARK)}


def removing(folder: Path) -> list[str]:
    return ["rm", "-rf", "--", str(folder)]


class Guard:
    """It kills the groups that it watches and all that bears its mark, and then runs the command `afterwards`.

    As a context manager, it acts only if we die inside the block.
    """

    def __init__(self, afterwards: Sequence[str] = ()) -> None:
        name = _MARK + os.urandom(8).hex().upper()
        self.mark = {name: "1"}
        """On Linux, a process with this in its environment is found even in another group or session."""
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, "guard", name, *afterwards],
            env=unmarked(os.environ),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            pass_fds=inherited(),
            start_new_session=True,
        )
        assert self._shell.stdin
        self.pipe = self._shell.stdin
        """After our death, it waits for any process that was given this."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._end("dismiss")

    def watch(self, group: int) -> None:
        self._say(str(group))

    def act(self, *, spare_marked: bool = False) -> None:
        self._end("spare\nact" if spare_marked else "act")

    def _say(self, words: str) -> None:
        # It may have been ended already, by another thread or from outside.
        with suppress(BrokenPipeError, ValueError):
            self.pipe.write(f"{words}\n".encode())

    def _end(self, words: str) -> None:
        self._say(words)
        self.pipe.close()
        self._shell.wait()


def guarded_folder(prefix: str = "twintrace-") -> tuple[Path, Guard]:
    """A private temporary folder, and the guard that removes it."""
    import tempfile

    folder = Path(tempfile.gettempdir(), prefix + os.urandom(4).hex())
    with ExitStack() as unless_made:
        guard = unless_made.enter_context(Guard(removing(folder)))
        folder.mkdir(0o700)
        unless_made.pop_all()
    return folder, guard


@contextmanager
def scratch_folder(prefix: str = "twintrace-") -> Iterator[Path]:
    folder, guard = guarded_folder(prefix)
    try:
        yield folder
    finally:
        guard.act(spare_marked=True)
