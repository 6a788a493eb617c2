"""A unified diff as hunks that can be applied in any selection."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

_HUNK = re.compile(rb"@@ -\d+(?:,(\d{1,18}))? \+\d+(?:,(\d{1,18}))? @@")


class Hunk(NamedTuple):
    header: bytes
    body: bytes
    """Empty for a rename, a change of mode or a binary file, which the header says all about."""

    @property
    def label(self) -> str:
        names = re.findall(
            rb"^(?:\+\+\+ |--- |diff --git a/.* )(?:[ab]/)?(?!/dev/null)([^\t\r\n]+)", self.header, re.MULTILINE
        )
        place = _HUNK.match(self.body)
        return b" ".join([*names[-1:], *([place[0]] if place else [])]).decode(errors="replace")


def split_patch(patch: bytes) -> list[Hunk]:
    files: list[tuple[list[bytes], list[list[bytes]]]] = []
    old = new = 0
    for line in re.findall(rb"[^\n]*\n|[^\n]+", patch):
        if old > 0 or new > 0 or (line.startswith(b"\\") and files and files[-1][1]):
            # Counted, since a removed line may itself look like a header.
            old -= line[:1] not in b"+\\"
            new -= line[:1] not in b"-\\"
            files[-1][1][-1].append(line)
        elif files and (counts := _HUNK.match(line)):
            old, new = (int(count or 1) for count in counts.groups())
            files[-1][1].append([line])
        elif line.startswith(b"diff ") or (line.startswith(b"--- ") and (not files or files[-1][1])):
            files.append(([line], []))
        elif files and not files[-1][1]:
            files[-1][0].append(line)
    return [Hunk(b"".join(header), b"".join(body)) for header, bodies in files for body in bodies or [[]]]


def join_patch(hunks: Iterable[Hunk]) -> bytes:
    return b"".join(
        header + b"".join(hunk.body for hunk in same) for header, same in groupby(hunks, lambda hunk: hunk.header)
    )
