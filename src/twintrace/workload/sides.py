"""One side of a comparison of two checkouts, and seeing to it that the side runs its own code.

Much leads back to the checkout that the user works in: an editable install, a link in node_modules, an entry in PATH.
Both sides would then run the same code, and any change would pass. What can be redirected is: the search paths, and
Python's imports. For the rest, a side's first run is watched, and there is no verdict if it used another copy of a file
that differs between the sides.
"""

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TypeVar

import msgspec

from twintrace.core.words import counted
from twintrace.model.errors import InvalidError
from twintrace.workload.bytecode import bytecode_files

Result = TypeVar("Result")

_PYTHON_HOOK = Path(__file__).with_name("python_hook")
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "RUBYLIB", "PERL5LIB", "CLASSPATH", "LD_LIBRARY_PATH")


class Side(msgspec.Struct, frozen=True):
    target: str
    """As the user named it."""
    root: Path
    """Its checkout. This and the other folders have no link in them."""
    folder: Path
    """Its counterpart of the folder that is compared, which may lie below the root."""
    foreign: list[Path]
    """The roots of the user's own checkout and of the other side."""
    changed: list[str]
    """The files that differ between the sides, from the root."""
    scratch: Path
    scripts: list[Path] = []
    """What both sides run from where it is, such as a rig's workload."""
    variables: dict[str, str] = {}
    overridden: list[str] = []
    """The files that differ between the targets, and that both sides have from the working tree instead."""

    def counterpart(self, path: Path) -> Path | None:
        """What this side has in place of a path in any of the checkouts."""
        real = path.resolve()
        holders = [root for root in (self.root, *self.foreign) if real.is_relative_to(root)]
        if not holders:
            return None
        own = self.root / real.relative_to(max(holders, key=lambda root: len(root.parts)))
        return own if own.exists() else None

    def redirect(self, environment: Mapping[str, str]) -> dict[str, str]:
        """The environment, with whatever leads into another checkout leading into this one."""

        def relocate(entry: str) -> str:
            return str(self.counterpart(Path(entry)) or entry) if entry.startswith(os.sep) else entry

        paths = {
            name: os.pathsep.join(map(relocate, environment[name].split(os.pathsep)))
            for name in _SEARCH_PATHS
            if name in environment
        }
        paths["PYTHONPATH"] = os.pathsep.join(filter(None, [str(_PYTHON_HOOK), paths.get("PYTHONPATH")]))
        checkouts = "\n".join(map(str, [self.root, *self.foreign]))
        return {**environment, **paths, **self.variables, "TWINTRACE_CHECKOUTS": checkouts}

    def watch_change(self) -> AbstractContextManager[list[Path]]:
        """Gives, afterwards, those of its own changed files that were opened."""
        from twintrace.system.open_watch import watch_opens

        files = [self.root / name for name in self.changed]
        return watch_opens([*files, *(cache for file in files for cache in bytecode_files(file))])

    def run_verified(self, run: Callable[[dict[str, str]], Result]) -> Result:
        """Does a run, which is given variables to add, and raises if it used another checkout's code.

        An editor or an indexer may open a file at any time, so that counts only if a second run does it again.
        """
        from twintrace.system.open_watch import watch_opens

        log = self.scratch / "imports"
        suspects = set(self._foreign_files())
        for _ in range(2):
            log.write_bytes(b"")
            with watch_opens(suspects) as opened:
                result = run({"TWINTRACE_IMPORT_LOG": str(log)})
            self._check_imports(log)
            suspects = set(opened)
            if not suspects:
                return result
        raise InvalidError(
            f"there is no verdict, since {self.target} did not run its own code: it read {min(suspects)}, which "
            f"belongs to another checkout. A link in node_modules or an absolute path may lead there. Let --build "
            "install the project within each checkout, and use paths that are relative to it"
        )

    def _foreign_files(self) -> Iterator[Path]:
        """The other copies of what differs. A linked package may run from its build, but Node reads its manifest."""
        manifests = {folder / "package.json" for name in self.changed for folder in Path(name).parents}
        for root in self.foreign:
            # Node reads the manifests above any script that it runs.
            innocent = {*self.scripts, *(folder / "package.json" for each in self.scripts for folder in each.parents)}
            for file in (root / name for name in {*map(Path, self.changed), *manifests}):
                if file not in innocent and not file.is_symlink() and not self._is_own(file, root):
                    yield file
                    yield from bytecode_files(file)

    def _is_own(self, file: Path, root: Path) -> bool:
        """One checkout may lie within another."""
        return self.root.is_relative_to(root) and file.is_relative_to(self.root)

    def _check_imports(self, log: Path) -> None:
        """Python may have imported a copy that was installed from some other state of the project."""
        changed = [self.root / name for name in self.changed if name.endswith(".py")]
        sources = {_import_path(source): source for source in changed if source.is_file()}
        for name in sorted(set(os.fsdecode(log.read_bytes()).split("\0"))):
            source = sources.get(name.rpartition(f"-packages{os.sep}")[2])
            if source and Path(name).is_file() and Path(name).read_bytes() != source.read_bytes():
                raise InvalidError(
                    f"there is no verdict, since {self.target} did not run its own code: it imported {name}, which is "
                    f"an installed copy and differs from its {source.relative_to(self.root)}. Install the project with "
                    "`pip install -e`, or let --prepare install it before each run"
                )


def describe_reach(side: Side, opened: Sequence[Path]) -> list[str]:
    """Caveats on how much of the change a comparison can have seen. `opened` is what `watch_change` gave."""
    caveats = []
    if side.overridden:
        caveats.append(f"A change to {_some(side.overridden)} is not judged, since both sides have the working tree's.")
    if side.changed and not opened and sys.platform == "linux":
        caveats.append(f"No build or run opened {_some(side.changed)}, so the change may not have run.")
    return caveats


def _some(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]} or the {counted(len(names) - 1, 'other changed file')}"


def _import_path(source: Path) -> str:
    """Where the file would be below site-packages."""
    top = next(folder for folder in source.parents if not (folder / "__init__.py").exists())
    return str(source.relative_to(top))
