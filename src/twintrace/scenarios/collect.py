"""Finding the scenarios of a suite, and choosing among them."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from twintrace.core.words import counted, listed
from twintrace.model.errors import InvalidError
from twintrace.model.scenario import Scenario
from twintrace.scenarios.inputs import load_scenario
from twintrace.scenarios.keywords import matcher
from twintrace.store.run_folder import MANIFEST
from twintrace.system.files import read_bytes

# Some of these allow comments, and some have a field that a scenario has too.
_OF_OTHER_TOOLS = re.compile(
    r"(package(-lock)?|[tj]sconfig(\..*)?|project|nx|turbo|biome|deno|homeboy|twintrace)\.json"
)
_FIELDS = frozenset(Scenario.__struct_encode_fields__)
_TELLING_FIELDS = ("actions", "requirements", "cleanup", "initialState", "span_definitions", "temporal_assertions")


@dataclass(frozen=True)
class Member:
    """A scenario's file. `place` is its path within the suite, which unlike its id no other has."""

    path: Path
    place: str
    content: Scenario | InvalidError

    @classmethod
    def read(cls, path: Path, root: Path) -> "Member":
        place = os.fsencode(os.path.relpath(path, root)).decode(errors="backslashreplace")
        try:
            return cls(path, place, load_scenario(path))
        except InvalidError as error:
            return cls(path, place, error)

    @property
    def name(self) -> str:
        return self.place.removesuffix(".json")

    @property
    def folder_name(self) -> str:
        """Different for each place, also where the disk ignores case."""
        if re.fullmatch(r"[a-z0-9]+([-_./][a-z0-9]+)*\.json", self.place) and len(self.place) < 100:
            return self.name.replace("/", "--")
        words = "-".join(re.findall(r"[a-z0-9]+", self.name.lower()))[-80:].lstrip("-")
        return f"{words}+{hashlib.sha256(self.place.encode()).hexdigest()[:8]}"


@dataclass(frozen=True)
class Selection:
    members: list[Member]
    in_all_shards: int
    passed_over: list[Path]


def _document(path: Path) -> object:
    return json.loads(read_bytes(path))


def _holds_actions(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) and {"at", "type"} <= item.keys() for item in value)


def may_be_scenario(path: Path) -> bool:
    """Only what is plainly something else is not. A file that cannot be read may be a scenario that somebody broke."""
    if _OF_OTHER_TOOLS.fullmatch(path.name):
        return False
    try:
        document = _document(path)
    except (InvalidError, ValueError, RecursionError):
        return True
    if not isinstance(document, dict):
        return _holds_actions(document)
    schema = str(document.get("schema"))
    if "scenario" in schema or any(map(_holds_actions, document.values())):
        return True
    if re.match(r"(twin)?trace\.", schema):
        return False
    lists = [key for key, value in document.items() if isinstance(value, list)]
    return document.keys() <= _FIELDS or any(
        field in document or get_close_matches(field, lists, cutoff=0.85) for field in _TELLING_FIELDS
    )


def is_searched(folder: Path) -> bool:
    """A run folder is not, since it holds copies of a scenario."""
    if folder.name.startswith(".") or folder.name == "node_modules":
        return False
    try:
        manifest = _document(folder / MANIFEST)
    except (InvalidError, ValueError, RecursionError):
        return True
    return not (isinstance(manifest, dict) and str(manifest.get("schema")).startswith("trace.run/"))


def files_in(folder: Path) -> Iterator[Path]:
    """In order, and through links, but not hidden ones."""

    def refuse(error: OSError) -> None:
        raise InvalidError(f"cannot search {error.filename}: {error.strerror}")

    seen: set[str] = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if is_searched(Path(parent, name)))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def find_scenarios(paths: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The scenarios, and the JSON files that were passed over. A file that is named is always taken for a scenario."""
    found: dict[str, Path] = {}
    others: dict[str, Path] = {}
    for path in sorted(paths, key=os.path.abspath):
        if path.is_dir():
            for file in (file for file in files_in(path) if file.suffix.lower() == ".json"):
                (found if may_be_scenario(file) else others).setdefault(os.path.realpath(file), file)
        elif path.exists():
            found.setdefault(os.path.realpath(path), path)
        else:
            raise InvalidError(f"{path}: No such file or directory")
    return list(found.values()), [file for real, file in others.items() if real not in found]


def _parse_shard(shard: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", shard)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InvalidError(f"--shard {shard} must be i/n, with i from 1 to n, such as 2/4")
    return int(match[1]), int(match[2])


def select(paths: Sequence[Path], keyword: str = "", shard: str | None = None) -> Selection:
    matches, (number, shards) = matcher(keyword), (1, 1) if shard is None else _parse_shard(shard)
    if not paths:
        raise InvalidError("a suite needs a folder or some scenario files")
    files, passed_over = find_scenarios(paths)
    if not files:
        others = f"; passed over: {listed(passed_over[:5])}" if passed_over else ""
        raise InvalidError(f"there is no scenario in {listed(paths)}{others}")
    folders = [os.path.normpath((path if path.is_dir() else path.parent).absolute()) for path in paths]
    root = Path(os.path.commonpath(folders))
    members = sorted((Member.read(file, root) for file in files), key=lambda member: member.place)
    # A broken file has no id to match, so it might be the very one that is wanted.
    chosen = [
        member
        for member in members
        if isinstance(member.content, InvalidError) or matches(f"{member.place} {member.content.id}")
    ]
    if not chosen:
        raise InvalidError(f'-k "{keyword}" matches none of {counted(len(members), "scenario")}')
    return Selection(chosen[number - 1 :: shards], len(chosen), passed_over)
