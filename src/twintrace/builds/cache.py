"""Folders that builds are kept in, shared by every command on the machine.

Whoever uses an entry holds a shared lock on it, and only an entry that nobody holds is removed. An entry is whole once
it has its seal, which is written last. So what a killed command leaves is unsealed and unheld, and is swept away.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from twintrace.core.limits import MEGABYTE
from twintrace.model.errors import InvalidError
from twintrace.system.files import write_atomically
from twintrace.system.locks import lock
from twintrace.system.paths import made_data_folder

DEFAULT_MEGABYTES = 4096
_SEAL = "size"


def _home() -> Path:
    (home := made_data_folder() / "builds").mkdir(exist_ok=True, mode=0o700)
    return home.resolve()


def _limit() -> int:
    given = os.environ.get("TWINTRACE_CACHE_MB") or str(DEFAULT_MEGABYTES)
    if not given.isdecimal():
        raise InvalidError(f'TWINTRACE_CACHE_MB is "{given}", but must be a whole number of megabytes')
    return int(given) * MEGABYTE


@contextmanager
def hold_entry(key: str | None = None) -> Iterator[Path]:
    """An entry, which may be empty. Without a key it is a scratch folder."""
    home, limit = _home(), _limit()
    entry = home / (key or os.urandom(8).hex())
    try:
        with ExitStack() as stack:
            with lock(home, wait=True):
                entry.mkdir(exist_ok=True)
                stack.enter_context(lock(entry, shared=True, wait=True))
                os.utime(entry)
            yield entry
    finally:
        _sweep(home, limit)


def is_sealed(entry: Path) -> bool:
    return (entry / _SEAL).exists()


def sealed_keys(prefix: str) -> list[str]:
    return [entry.name for entry in _home().glob(f"{prefix}*") if is_sealed(entry)]


def seal(entry: Path) -> None:
    size = sum(Path(parent, name).lstat().st_blocks * 512 for parent, _, names in os.walk(entry) for name in names)
    write_atomically(entry / _SEAL, str(size).encode())


def _sweep(home: Path, limit: int) -> None:
    """Removes what is unsealed, and what was used longest ago beyond the limit."""
    with ExitStack() as doomed, lock(home, wait=True):
        total = 0
        for path in sorted(filter(Path.is_dir, home.iterdir()), key=lambda entry: -entry.stat().st_mtime):
            total += int((path / _SEAL).read_text() or 0) if is_sealed(path) else 0
            if (total > limit or not is_sealed(path)) and doomed.enter_context(lock(path)):
                (path / _SEAL).unlink(missing_ok=True)
                # Under another name, so that the key is free while the slow part goes on.
                doomed.callback(_discard, path.rename(home / os.urandom(8).hex()))


def _discard(entry: Path) -> None:
    for part in entry.iterdir():
        shutil.rmtree(part, ignore_errors=True)
    # Entries come and go only under this lock.
    with lock(entry.parent, wait=True):
        shutil.rmtree(entry, ignore_errors=True)
