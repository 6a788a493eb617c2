"""Installs rigs from a folder, which is linked, or from a git URL, which is cloned."""

import hashlib
import os
import re
from pathlib import Path

from twintrace.core.credentials import mask_url
from twintrace.model.base import encode
from twintrace.model.errors import InvalidError, known
from twintrace.model.rigs import RigSource
from twintrace.system.files import read_json, write_atomically
from twintrace.system.git import checkout_state, git
from twintrace.workload.rigs import read_rig, rig_root


def install(source: str, *, identifier: str | None, every: bool, reinstall: bool) -> dict[str, RigSource]:
    linked = Path(source).is_dir()
    package = Path(source).resolve() if linked else _cloned(source, reinstall)
    files = [package / "rig.json"] if (package / "rig.json").is_file() else sorted(package.glob("rigs/*/rig.json"))
    found = {str(read_json(file, dict).get("id") or file.parent.name): file for file in files}
    if not found:
        raise InvalidError(f"{source} has neither rig.json nor rigs/<id>/rig.json")
    if identifier and identifier not in found:
        raise InvalidError(f'{source} has no rig "{identifier}" (known: {known(found)})', "rig.not_found")
    if len(found) > 1 and not (identifier or every):
        raise InvalidError(f"{source} has several rigs; give --all, or --id with one of {known(found)}")
    chosen = {name: file for name, file in found.items() if identifier in (None, name)}
    links = {name: rig_root() / "rigs" / f"{name}.json" for name in chosen}
    for name, file in chosen.items():
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise InvalidError(f'{file}: the id "{name}" must be letters, digits, dots, hyphens and underscores')
        read_rig(file, package, name)
        if os.path.lexists(links[name]) and not reinstall and links[name].resolve() != file.resolve():
            raise InvalidError(f"another rig {name} is installed; --reinstall replaces it")
    revision = checkout_state(package).get("sha")
    sources = {
        name: RigSource(str(package) if linked else mask_url(source), str(package), str(file), linked, revision)
        for name, file in chosen.items()
    }
    for name, link in links.items():
        write_atomically(rig_root() / "rig-sources" / link.name, encode(sources[name]))
        link.parent.mkdir(parents=True, exist_ok=True)
        # A rig that was written in place exists nowhere else.
        if link.exists() and not link.is_symlink():
            link.rename(link.with_suffix(f".json.replaced-{os.urandom(3).hex()}"))
        link.unlink(missing_ok=True)
        link.symlink_to(chosen[name])
    return sources


def _cloned(source: str, refresh: bool) -> Path:
    if not (match := re.fullmatch(r"(\w+://.+?|[\w.-]+@[\w.-]+:.+?)(?://(.+))?", source)):
        raise InvalidError(f"{source} is neither a folder nor a git URL")
    url, inner = match[1], match[2] or ""
    clone = rig_root() / "rig-packages" / f"{Path(url).stem}-{hashlib.sha256(url.encode()).hexdigest()[:8]}"
    clone.parent.mkdir(parents=True, exist_ok=True)
    if not clone.exists():
        git(clone.parent, "clone", "--quiet", "--", url, str(clone))
    elif refresh:
        git(clone, "pull", "--quiet", "--ff-only")
    return (clone / inner).resolve()
