"""Gathering files for a runner. Each keeps its absolute path, under a root there, so relative paths still hold."""

import io
import os
import stat
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from twintrace.model.errors import InvalidError
from twintrace.system.git import git, is_sparse, split_names, try_git

_NEVER_SENT = (".git", ".trace")
# The rest of a repository's configuration, and its hooks, may hold credentials and commands.
_SETTINGS_SENT = r"^(core\.repositoryformatversion|extensions\.(objectformat|refstorage)|branch\..*\.(remote|merge)|remote\..*\.fetch)$"  # noqa: E501


def absolute(path: Path | str) -> Path:
    """Without `..`, and with its links as they are."""
    return Path(os.path.normpath(Path(path).absolute()))


def _listed(folder: Path, *arguments: str) -> list[str]:
    return split_names(git(folder, "ls-files", "-z", *arguments))


def _walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Through links, though not round a loop."""
    if (real := folder.resolve()) not in above:
        for path in sorted(folder.iterdir()):
            if path.name not in _NEVER_SENT:
                yield path
                yield from _walk(path, above | {real}) if path.is_dir() else ()


class Upload:
    def __init__(self) -> None:
        # By the text of each path, since a `Path` costs more than packing a small file does.
        self._contents: dict[str, str | bytes | None] = {}
        """A file to copy, the content itself, or nothing for a folder."""
        self._links: set[str] = set()

    def add_folder(self, path: Path) -> None:
        """An empty one."""
        self._contents[str(absolute(path))] = None

    def add_content(self, path: Path, content: bytes) -> None:
        self._contents[str(absolute(path))] = content

    def add(self, path: Path, place: Path | None = None) -> None:
        """A file, or a folder with all that is in it. What is missing here is missing there, and is reported so."""
        path = absolute(path)
        if Path.home().is_relative_to(path):
            raise InvalidError(f"all of {path} would be sent to the runner; keep the work in a folder of its own")
        for each in (path, *(_walk(path) if path.is_dir() else ())):
            if each.is_dir() or each.is_file():
                there = (place or path) / each.relative_to(path)
                self._contents.setdefault(str(absolute(there)), str(each) if each.is_file() else None)

    def add_checkout(self, folder: Path, *, history: bool) -> None:
        """What git tracks or would track, as it is now."""
        self.add_folder(folder)
        within = f"{absolute(folder)}/"
        for name in _listed(folder, "--cached", "--others", "--exclude-standard", "--exclude=.trace/"):
            try:
                mode = os.lstat(within + name).st_mode
            except (FileNotFoundError, NotADirectoryError):
                continue
            if stat.S_ISREG(mode):
                self._contents.setdefault(within + name, within + name)
            elif stat.S_ISLNK(mode):
                self._links.add(within + name)
            elif (folder / name / ".git").exists():
                self.add_checkout(folder / name, history=history)
            else:
                self.add(folder / name)
        if history:
            self._add_history(folder)

    def _add_history(self, top: Path) -> None:
        """Piece by piece, so that a linked worktree or a submodule arrives as a repository of its own."""
        names = ["HEAD", "index", "objects", "refs", "packed-refs", "reftable", "shallow"]
        names += ["info/exclude", "info/sparse-checkout"]
        places = git(top, "rev-parse", *(word for name in names for word in ("--git-path", name)))
        for name, place in zip(names, os.fsdecode(places).splitlines(), strict=True):
            self.add(top / place, top / ".git" / name)
        # In a linked worktree, the answer for `refs` may be the few that are its own.
        common = top / os.fsdecode(git(top, "rev-parse", "--git-common-dir")).removesuffix("\n")
        self.add(common / "refs", top / ".git/refs")
        # The runner is not told of any remote, so it could not fetch them.
        self.add(common / "lfs/objects", top / ".git/lfs/objects")
        for line in os.fsdecode(git(top, "-c", "core.quotePath=false", "count-objects", "-v")).splitlines():
            if line.startswith("alternate: "):
                self.add(Path(line.removeprefix("alternate: ")), top / ".git/objects")
        self._contents.pop(str(absolute(top / ".git/objects/info/alternates")), None)
        self.add_content(top / ".git/config", b"".join(_settings(top)))

    def write(self, file: IO[bytes]) -> None:
        # This format keeps a name's very bytes, whatever the runner's locale, and has one header for each file.
        with tarfile.open(fileobj=file, mode="w:gz", compresslevel=1, format=tarfile.GNU_FORMAT) as archive:
            for path, content in sorted(self._contents.items()):
                member = tarfile.TarInfo(path.lstrip("/") or ".")
                if isinstance(content, str):
                    _copy(archive, member, content)
                elif content is None:
                    member.type, member.mode = tarfile.DIRTYPE, 0o755
                    archive.addfile(member)
                else:
                    member.size = len(content)
                    archive.addfile(member, io.BytesIO(content))
            for path in sorted(self._links - self._taken()):
                member = tarfile.TarInfo(path.lstrip("/"))
                member.type, member.linkname = tarfile.SYMTYPE, str(Path(path).readlink())
                archive.addfile(member)

    def _taken(self) -> set[str]:
        """A link gives way to what was asked for through it."""
        folders = {path.rpartition("/")[0] for path in self._contents}
        return {*self._contents, *folders, *(str(above) for folder in folders for above in Path(folder).parents)}


def _copy(archive: tarfile.TarFile, member: tarfile.TarInfo, source: str) -> None:
    """`archive.add` would look up the names of each file's owners, which mean nothing on the runner."""
    with io.FileIO(source) as file:
        facts = os.fstat(file.fileno())
        member.size, member.mode, member.mtime = facts.st_size, stat.S_IMODE(facts.st_mode), facts.st_mtime
        archive.addfile(member, file)


def _settings(top: Path) -> Iterator[bytes]:
    def quoted(text: bytes) -> bytes:
        return b'"' + text.replace(b"\\", b"\\\\").replace(b'"', b'\\"') + b'"'

    # Otherwise the files that are left out would count as deleted.
    if is_sparse(top):
        yield b"[core]\nsparseCheckout = true\n"
    for setting in try_git(top, "config", "--local", "-z", "--get-regexp", _SETTINGS_SENT).stdout.split(b"\0")[:-1]:
        key, _, value = setting.partition(b"\n")
        section, _, rest = key.partition(b".")
        subsection, _, name = rest.rpartition(b".")
        # A branch's remote may be a URL, with a token in it.
        if b"://" not in value:
            yield b"[%s%s]\n%s = %s\n" % (section, subsection and b" " + quoted(subsection), name, quoted(value))
