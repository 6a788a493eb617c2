"""A run's folder. Its manifest lists every file that we wrote with its hash, and no other file is ever deleted."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from twintrace.host.files import SAVED_LIMIT, hash_file, read_bytes, read_json, write_atomically
from twintrace.host.locks import lock
from twintrace.model.base import encode
from twintrace.model.errors import InvalidError
from twintrace.model.results import Comparison, Film, Recording
from twintrace.model.runs import Case, CaseName, Manifest, Progress, Reduction
from twintrace.model.scenario import Scenario, parse_scenario

MANIFEST = "manifest.json"
REDUCED_SCENARIO = "reduced.scenario.json"
REDUCTION = "reduction.json"
PROGRESS = "reduction.progress.json"
REPORT = "report/index.html"
_PICTURES = "report/pictures/"
_ENTRIES = (MANIFEST, REDUCED_SCENARIO, REDUCTION, PROGRESS, "raw", "report")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.notes: list[str] = []
        self._manifest: Manifest | None = None

    @property
    def manifest(self) -> Manifest:
        if self._manifest is None:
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
            yield self

    def check_usable(self) -> None:
        """Refuses a folder in which a name of ours is taken by something that is not a run."""
        taken = [name for name in _ENTRIES if os.path.lexists(self.path / name)]
        try:
            if taken:
                _ = self.manifest
        except InvalidError:
            raise InvalidError(f"{self.path} has its own {taken[0]} and holds no run; choose another --out") from None

    def begin(self, manifest: Manifest) -> None:
        """Replaces the run that was here, if any."""
        if self._manifest:
            self.forget(list(self._manifest.files))
        self._manifest = manifest
        self.write({})

    def remove(self) -> None:
        """Deletes the run, and the folder too if nothing of anyone else's is in it."""
        if (self.path / MANIFEST).is_file():
            self.forget(list(self.manifest.files))
            (self.path / MANIFEST).unlink()
        for name in ("report/pictures", "report", "raw", ""):
            with suppress(OSError):
                (self.path / name).rmdir()

    def forget(self, names: Iterable[str]) -> None:
        """Deletes files of ours, unless someone has edited them."""
        for name in names:
            if self._is_untouched(name):
                self._inside(name).unlink()
                del self.manifest.files[name]
            elif name in self.manifest.files:
                self._move_aside(name)
                del self.manifest.files[name]
        self.write({})

    def write(self, files: dict[str, bytes]) -> None:
        for name, content in files.items():
            digest = hashlib.sha256(content).hexdigest()
            path = self._inside(name)
            if not self._is_untouched(name) and not (path.is_file() and hash_file(path) == digest):
                self._move_aside(name)
            write_atomically(path, content)
            self.manifest.files[name] = digest
        write_atomically(self.path / MANIFEST, encode(self.manifest))

    def differences(self) -> dict[str, str]:
        """The files that are not as the manifest says, each as `missing` or `changed`."""
        altered = [name for name in self.manifest.files if not self._is_untouched(name)]
        return {name: "changed" if os.path.lexists(self.path / name) else "missing" for name in altered}

    def _inside(self, name: str) -> Path:
        path = self.path / name
        if ".." in path.parts[len(self.path.parts) :] or not path.parent.resolve().is_relative_to(self.path.resolve()):
            raise InvalidError(f"{path} leads out of the run folder {self.path}")
        return path

    def _is_untouched(self, name: str) -> bool:
        path = self._inside(name)
        return path.is_file() and not path.is_symlink() and hash_file(path) == self.manifest.files.get(name)

    def _move_aside(self, name: str) -> None:
        path = self._inside(name)
        if os.path.lexists(path):
            spare = (path.with_stem(f"{path.stem}.kept-{number}") for number in count(1))
            kept = path.rename(next(other for other in spare if not os.path.lexists(other)))
            self.notes.append(f"{path} was not as twintrace wrote it, and is kept as {kept.name}.")

    def has(self, name: str) -> bool:
        return name in self.manifest.files and (self.path / name).exists()

    def scenario(self, name: str) -> Scenario:
        return parse_scenario(read_bytes(self.path / name), self.path / name)

    def case(self, name: CaseName) -> Case:
        raw = self.path / "raw"
        return Case(
            scenario=self.scenario(f"raw/{name}.scenario.json"),
            recordings={
                side: read_json(raw / f"{name}.{side}.json", Recording, SAVED_LIMIT) for side in self.manifest.builds
            },
            comparison=self.comparison(name),
            film=self.film(name),
        )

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
        """Pictures are named for their content, so the two cases share those that are equal."""
        kept = case.film.paths | (self.film("original").paths if name == "reduced" else set())
        pictured = (file for file in self.manifest.files if file.startswith(_PICTURES))
        self.forget([file for file in pictured if file.removeprefix("report/") not in kept])
        files = {f"raw/{name}.{side}.json": encode(each, indent=0) for side, each in case.recordings.items()}
        files[f"raw/{name}.scenario.json"] = encode(case.scenario)
        files[f"raw/{name}.comparison.json"] = encode(case.comparison)
        files[f"raw/{name}.film.json"] = encode(case.film, indent=-1)
        self.write({f"report/{path}": content for path, content in pictures.items()} | files)

    def reduction(self) -> Reduction | None:
        return read_json(self.path / REDUCTION, Reduction) if self.has(REDUCTION) else None

    def progress(self) -> Progress | None:
        return read_json(self.path / PROGRESS, Progress, SAVED_LIMIT) if self.has(PROGRESS) else None
