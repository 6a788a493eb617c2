"""A run's folder. Its manifest lists every file that we wrote with its hash, and no other file is ever deleted.

A change is made wholly or not at all. Its files are first written to a hidden folder, and last of them its manifest.
From then on only renaming is left, which whoever opens the folder next will finish if we are killed.
"""

import hashlib
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from twintrace.core.limits import SAVED_LIMIT
from twintrace.model.base import encode
from twintrace.model.errors import InvalidError
from twintrace.model.results import Comparison, Film, Recording
from twintrace.model.runs import Case, CaseName, Manifest, Progress, Reduction
from twintrace.model.scenario import Scenario, parse_scenario
from twintrace.system.files import hash_file, read_bytes, read_json
from twintrace.system.locks import lock
from twintrace.system.signals import uninterrupted

MANIFEST = "manifest.json"
REDUCED_SCENARIO = "reduced.scenario.json"
REDUCTION = "reduction.json"
PROGRESS = "reduction.progress.json"
REPORT = "report/index.html"
_PICTURES = "report/pictures/"
_PENDING = ".twintrace-pending"
_ENTRIES = (MANIFEST, REDUCED_SCENARIO, REDUCTION, PROGRESS, "raw", "report")


def check_plain(*paths: Path) -> None:
    """A run may come from anyone. Through a link we would reach what is outside it, and on a pipe we would wait."""
    for path in paths:
        try:
            mode = path.lstat().st_mode
        except (FileNotFoundError, NotADirectoryError):
            continue
        if not stat.S_ISREG(mode) and not stat.S_ISDIR(mode):
            raise InvalidError(f"{path} is a link or a special file, which twintrace never puts in a run folder")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.notes: list[str] = []
        self._manifest: Manifest | None = None
        self._unsaved: dict[str, bytes] = {}

    @property
    def manifest(self) -> Manifest:
        if self._manifest is None:
            self._check_entries()
            if (self.path / _PENDING).exists():
                with lock(self.path) as had:
                    if had:
                        self._settle()
            if not (self.path / MANIFEST).is_file():
                raise InvalidError(f"{self.path} is not a run folder: it has no {MANIFEST}")
            self._manifest = read_json(self.path / MANIFEST, Manifest)
        return self._manifest

    @contextmanager
    def locked(self, *, create: bool = False) -> Iterator["RunFolder"]:
        """Keeps other commands from writing to the folder."""
        try:
            if create:
                self.path.mkdir(parents=True, exist_ok=True)
            os.scandir(self.path).close()
        except OSError as error:
            raise InvalidError(f"cannot use {self.path} as a run folder: {error.strerror}") from None
        with lock(self.path) as had:
            if not had:
                raise InvalidError(f"another twintrace command is writing to {self.path}")
            self._settle()
            yield self

    def _check_entries(self) -> None:
        for entry in (self.path / name for name in (*_ENTRIES, _PENDING)):
            check_plain(entry)
            for parent, folders, files in os.walk(entry):
                check_plain(*(Path(parent, name) for name in folders + files))

    def check_usable(self) -> None:
        """Refuses a folder in which a name of ours is taken by something that is not a run."""
        taken = [name for name in _ENTRIES if os.path.lexists(self.path / name)]
        try:
            if taken:
                _ = self.manifest
        except InvalidError:
            raise InvalidError(f"{self.path} has its own {taken[0]} and holds no run; choose another --out") from None

    def begin(self, manifest: Manifest) -> None:
        """The next `write` replaces the run that is here, if any."""
        self._manifest, self._unsaved = manifest, {}

    def remove(self) -> None:
        """Deletes the run, and the folder too if nothing of anyone else's is in it."""
        self._check_entries()
        self._settle()
        with uninterrupted():
            if (self.path / MANIFEST).is_file():
                self.manifest.files.clear()
                self.write({})
                (self.path / MANIFEST).unlink()
            for name in ("report/pictures", "report", "raw", ""):
                with suppress(OSError):
                    (self.path / name).rmdir()

    def write(self, files: dict[str, bytes]) -> None:
        """Saves these, and what `begin` and `write_case` have changed since the last time."""
        self._add(files)
        files, self._unsaved = self._unsaved, {}
        with uninterrupted():
            try:
                self._inside(f"{_PENDING}/{MANIFEST}").parent.mkdir(parents=True, exist_ok=True)
                for name, content in files.items():
                    self._inside(name).parent.mkdir(parents=True, exist_ok=True)
                    self._pending(name).write_bytes(content)
                self._pending(MANIFEST).write_bytes(encode(self.manifest))
                self._pending(MANIFEST).rename(self.path / _PENDING / MANIFEST)
            except (OSError, InvalidError) as error:
                self._manifest = None
                self._settle()
                cause = error.strerror if isinstance(error, OSError) else error
                raise InvalidError(f"cannot write to {self.path}: {cause}") from None
            self._settle()

    def _add(self, files: dict[str, bytes]) -> None:
        self._unsaved |= files
        self.manifest.files.update((name, hashlib.sha256(content).hexdigest()) for name, content in files.items())

    def _pending(self, name: str) -> Path:
        return self.path / _PENDING / hashlib.sha256(os.fsencode(name)).hexdigest()

    def _settle(self) -> None:
        """Finishes a change that has its manifest, and drops one that has not. Any step may be done again."""
        pending = self.path / _PENDING
        check_plain(pending)
        if not pending.is_dir():
            return
        if (pending / MANIFEST).is_file():
            # What we have just written needs no second look.
            if self._manifest is None:
                self._check_entries()
            old = read_json(self.path / MANIFEST, Manifest).files if (self.path / MANIFEST).exists() else {}
            new, staged = read_json(pending / MANIFEST, Manifest).files, {each.name for each in pending.iterdir()}
            for name in old.keys() - new.keys():
                self._clear(name, old[name])
            for name in (name for name in new if self._pending(name).name in staged):
                self._clear(name, old.get(name), new[name])
                self._pending(name).rename(self._inside(name))
            (pending / MANIFEST).replace(self.path / MANIFEST)
        shutil.rmtree(pending)

    def _clear(self, name: str, *ours: str | None) -> None:
        """Deletes a file with one of those hashes, and moves anything else aside."""
        if (digest := self._digest(name)) and digest in ours:
            self._inside(name).unlink()
        else:
            self._move_aside(name)

    def differences(self) -> dict[str, str]:
        """The files that are not as the manifest says, each as `missing` or `changed`."""
        altered = [name for name in self.manifest.files if not self._is_untouched(name)]
        return {name: "changed" if os.path.lexists(self.path / name) else "missing" for name in altered}

    def _inside(self, name: str) -> Path:
        path = self.path / name
        if ".." in path.parts[len(self.path.parts) :] or not path.parent.resolve().is_relative_to(self.path.resolve()):
            raise InvalidError(f"{path} leads out of the run folder {self.path}")
        return path

    def _digest(self, name: str) -> str | None:
        path = self._inside(name)
        return hash_file(path) if path.is_file() and not path.is_symlink() else None

    def _is_untouched(self, name: str) -> bool:
        return name in self.manifest.files and self._digest(name) == self.manifest.files[name]

    def _move_aside(self, name: str) -> None:
        path = self._inside(name)
        if os.path.lexists(path):
            spare = (path.with_stem(f"{path.stem}.kept-{number}") for number in count(1))
            kept = path.rename(next(other for other in spare if not os.path.lexists(other)))
            self.notes.append(f"{path} was not as twintrace wrote it, and is kept as {kept.name}.")

    def has(self, name: str) -> bool:
        return name in self._unsaved or (name in self.manifest.files and (self.path / name).exists())

    def scenario(self, name: str) -> Scenario:
        return parse_scenario(read_bytes(self.path / name), self.path / name)

    def case(self, name: CaseName) -> Case:
        raw = self.path / "raw"
        case = Case(
            scenario=self.scenario(f"raw/{name}.scenario.json"),
            recordings={
                side: read_json(raw / f"{name}.{side}.json", Recording, SAVED_LIMIT) for side in self.manifest.builds
            },
            comparison=self.comparison(name),
            film=self.film(name),
        )
        if not case.is_consistent:
            raise InvalidError(f"the {name} files in {raw} do not fit together; `twintrace verify` says more")
        return case

    def film(self, name: CaseName) -> Film:
        file = f"raw/{name}.film.json"
        return read_json(self.path / file, Film, SAVED_LIMIT) if self.has(file) else Film()

    def picture_sizes(self, name: CaseName) -> dict[str, int]:
        files = {path: f"report/{path}" for path in self.film(name).paths}
        return {path: self._inside(file).stat().st_size for path, file in files.items() if self.has(file)}

    def picture(self, path: str) -> bytes:
        """A film from elsewhere could name any file, so only pictures that are as we wrote them are given."""
        name = _PICTURES + path.removeprefix("pictures/")
        if not self._is_untouched(name):
            raise InvalidError(f"{self.path / name} is missing, or is not as twintrace wrote it")
        return read_bytes(self.path / name, SAVED_LIMIT)

    def comparison(self, name: CaseName) -> Comparison:
        _ = self.manifest
        return read_json(self.path / f"raw/{name}.comparison.json", Comparison)

    def cases(self) -> list[CaseName]:
        return ["original", "reduced"] if self.has("raw/reduced.comparison.json") else ["original"]

    def write_case(self, name: CaseName, case: Case, pictures: dict[str, bytes]) -> None:
        """The next `write` saves it. Pictures are named for their content, so the two cases share the equal ones."""
        kept = case.film.paths | (self.film("original").paths if name == "reduced" else set())
        for file in list(self.manifest.files):
            if file.startswith(_PICTURES) and file.removeprefix("report/") not in kept:
                del self.manifest.files[file]
        files = {f"raw/{name}.{side}.json": encode(each, indent=0) for side, each in case.recordings.items()}
        files[f"raw/{name}.scenario.json"] = encode(case.scenario)
        files[f"raw/{name}.comparison.json"] = encode(case.comparison)
        files[f"raw/{name}.film.json"] = encode(case.film, indent=-1)
        self._add({f"report/{path}": content for path, content in pictures.items()} | files)

    def reduction(self) -> Reduction | None:
        return read_json(self.path / REDUCTION, Reduction) if self.has(REDUCTION) else None

    def progress(self) -> Progress | None:
        return read_json(self.path / PROGRESS, Progress, SAVED_LIMIT) if self.has(PROGRESS) else None
