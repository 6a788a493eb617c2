"""Keeps a report small. A browser gives PNG fastest, so only what goes beyond a budget is packed again as WebP."""

import io
from concurrent.futures import ThreadPoolExecutor

from twintrace.model.runs import Case

UNPACKED_BYTES = 1_500_000
_MAX_LOSSLESS_BYTES = 48_000


def packed_path(path: str) -> str:
    return f"{path.rpartition('.')[0]}.webp"


def _pack(content: bytes) -> bytes:
    from PIL import Image

    # Without loss, a plain page shrinks to two fifths. A rich one would take five times as long, and gain less.
    is_plain = len(content) <= _MAX_LOSSLESS_BYTES
    packed = io.BytesIO()
    Image.open(io.BytesIO(content)).save(packed, "webp", lossless=is_plain, quality=0 if is_plain else 85, method=1)
    return packed.getvalue()


def pack(case: Case, pictures: dict[str, bytes], saved: dict[str, int]) -> dict[str, bytes]:
    """Gives the files that are still to be saved, and points the film at them. `saved` has sizes by path."""
    shots = [picture for track in case.film.tracks.values() for picture in track]
    vital = [violation.shown_at[1] for _, violation in case.comparison.findings]
    by_need = sorted(shots, key=lambda picture: min((abs(picture.t_ms - t_ms) for t_ms in vital), default=0))
    room = UNPACKED_BYTES - sum(saved.values())
    files: dict[str, bytes] = {}
    waiting: list[str] = []
    for path in dict.fromkeys(picture.path for picture in by_need):
        if path in saved or packed_path(path) in saved:
            continue
        room -= len(pictures[path])
        if room >= 0:
            files[path] = pictures[path]
        else:
            waiting.append(path)
    with ThreadPoolExecutor() as threads:
        files |= zip(map(packed_path, waiting), threads.map(_pack, (pictures[path] for path in waiting)), strict=True)
    for picture in shots:
        if picture.path not in files and picture.path not in saved:
            picture.path = packed_path(picture.path)
    return files
