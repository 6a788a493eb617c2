"""A case as a GIF: the replays side by side, which stop for a while on the failure with its drawing."""

import io
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from textwrap import shorten, wrap

from PIL import Image, ImageDraw, ImageFont

from twintrace.core.limits import MOST_PICTURE_PIXELS
from twintrace.model.errors import InvalidError
from twintrace.model.run_views import CaseShown, Exhibit, Reel
from twintrace.model.survey import Box
from twintrace.report.index_view import shot_at

_MAX_PANE_WIDTH = 560
_MARGIN, _LINE = 16, 22
_MIN_FRAME_MS = 20
"""Browsers play a GIF's frames of under 20 ms as if they were 100 ms long."""
_MAX_FRAMES = 300
_HOLD_MS = 2500
_PAPER, _INK, _QUIET = "#1b1d22", "#ecebe7", "#a6a9b2"
_PENS = {"fault": "#d6143c", "expected": "#087a48", "context": "#55585f"}


def _opened(content: bytes) -> Image.Image:
    """It may be from anyone. For some formats Pillow starts a program, and a small file can unpack to gigabytes."""
    with warnings.catch_warnings(action="ignore"), suppress(OSError, Image.DecompressionBombError):
        image = Image.open(io.BytesIO(content), formats=("PNG", "JPEG", "WEBP"))
        if image.width * image.height <= MOST_PICTURE_PIXELS:
            return image.convert("RGB")
    raise InvalidError(
        f"one of the run's pictures is not a PNG, JPEG or WebP within the limit of {MOST_PICTURE_PIXELS:,} pixels"
    )


class _Board:
    def __init__(self, case: CaseShown, picture: Callable[[int], bytes]) -> None:
        self._case = case
        self.exhibit = case.exhibits[0] if case.opens_on_exhibit else None
        is_pace = self.exhibit and self.exhibit.calm_marks is not None
        tracks = ["calm", self.exhibit.side] if self.exhibit and is_pace else ["baseline", "candidate"]
        self._reels = [reel for track in tracks for reel in case.reels if reel.track == track]
        self._titles = ["Calm", "Hurried"] if is_pace else [reel.track.title() for reel in self._reels]
        glimpses = [shot.glimpse for reel in self._reels for shot in reel.shots]
        widest, tallest = max(each.width for each in glimpses), max(each.height for each in glimpses)
        self._scale = min(1, _MAX_PANE_WIDTH / widest, _MAX_PANE_WIDTH / tallest)
        self._pane = (round(widest * self._scale), round(tallest * self._scale))
        self._width = max(480, len(self._reels) * (self._pane[0] + _MARGIN) + _MARGIN)
        self._font = ImageFont.load_default(15)
        self._columns = (self._width - 2 * _MARGIN) // 8
        self._heading = wrap(f"{case.headline.verdict.upper()}: {case.headline.sentence}", self._columns, max_lines=3)

        @lru_cache(8)
        def scaled(number: int, width: int, height: int) -> Image.Image:
            size = (round(width * self._scale), round(height * self._scale))
            return _opened(picture(number)).resize(size, Image.Resampling.LANCZOS)

        self._scaled = scaled

    def frame(self, moment: int) -> Image.Image:
        top = _MARGIN + _LINE * (len(self._heading) + 1) + 6
        board = Image.new("RGB", (self._width, top + self._pane[1] + _LINE + _MARGIN), _PAPER)
        pen = ImageDraw.Draw(board)
        pen.text((_MARGIN, _MARGIN), "\n".join(self._heading), _INK, self._font, spacing=6)
        for place, (reel, title) in enumerate(zip(self._reels, self._titles, strict=True)):
            left = _MARGIN + place * (self._pane[0] + _MARGIN)
            pen.text((left, top - _LINE), f"{title}, {reel.times[moment]:.10g} ms", _QUIET, self._font)
            board.paste(self._screen(reel, moment), (left, top))
        if done := self._case.actions_done[moment]:
            doing = f"{done} of {len(self._case.steps)}: {self._case.steps[done - 1].label}"
            pen.text((_MARGIN, top + self._pane[1] + 8), shorten(doing, self._columns), _INK, self._font)
        return board

    def _screen(self, reel: Reel, moment: int) -> Image.Image:
        screen, shot = Image.new("RGB", self._pane, "#363a43"), shot_at(reel, moment)
        if shot.picture is not None:
            screen.paste(self._scaled(shot.picture, shot.glimpse.width, shot.glimpse.height))
        if self.exhibit and self.exhibit.moment == moment and reel.track in (self.exhibit.side, "calm"):
            self._explain(ImageDraw.Draw(screen), self.exhibit, reel.track == "calm")
        return screen

    def _explain(self, pen: ImageDraw.ImageDraw, exhibit: Exhibit, is_calm: bool) -> None:
        marks = (exhibit.calm_marks or []) if is_calm else exhibit.marks
        highest = min(range(len(marks)), key=lambda place: marks[place].box.y, default=0)
        for place, mark in enumerate(marks):
            left, top, right, bottom = corners = self._corners(mark.box)
            pen.rectangle(corners, outline=_PENS[mark.role], width=2)
            self._label(
                pen, mark.label, min(left, right), top - _LINE if place == highest else bottom + 4, _PENS[mark.role]
            )
        if is_calm:
            return
        if measure := exhibit.measure:
            line = [self._scale * each for end in (measure.start, measure.end) for each in (end.x, end.y)]
            pen.line(line, _PENS["fault"], 2)
            self._label(pen, measure.label, line[0] - 2 * _LINE, max(line[1], line[3]) + _LINE, _PENS["fault"])
        if exhibit.whole_window:
            pen.rectangle((0, 0, *self._pane), outline=_PENS["fault"], width=4)
        if exhibit.caption:
            self._label(pen, exhibit.caption, self._pane[0], self._pane[1], _PENS["fault"])

    def _corners(self, box: Box) -> list[float]:
        return [self._scale * each for each in (box.x, box.y, box.x + box.w, box.y + box.h)]

    def _label(self, pen: ImageDraw.ImageDraw, words: str, x: float, y: float, colour: str) -> None:
        words = shorten(words, max(8, self._pane[0] // 9), placeholder="...")
        width = self._font.getlength(words) + 8
        x, y = max(0, min(x, self._pane[0] - width)), max(0, min(y, self._pane[1] - _LINE))
        pen.rectangle((x, y, x + width, y + _LINE - 3), colour)
        pen.text((x + 4, y), words, "white", self._font)


def _timed(case: CaseShown, held: int | None) -> Iterator[tuple[int, int]]:
    """The moments to show, each with how long."""
    positions = case.positions
    least = max(_MIN_FRAME_MS, positions[-1] / _MAX_FRAMES if len(positions) > _MAX_FRAMES else 0)
    chosen = [0]
    for moment, position in enumerate(positions[1:], 1):
        is_last_of_a_movement = moment + 1 == len(positions) or positions[moment + 1] - position > 2 * least
        if position - positions[chosen[-1]] >= least or moment == held or is_last_of_a_movement:
            chosen.append(moment)
    for moment, following in zip(chosen, [*chosen[1:], None], strict=True):
        lasts = _HOLD_MS if moment == held or following is None else positions[following] - positions[moment]
        yield moment, max(_MIN_FRAME_MS, round(lasts / 10) * 10)


def render_gif(case: CaseShown, picture: Callable[[int], bytes]) -> bytes:
    board = _Board(case, picture)
    moments, durations = zip(*_timed(case, board.exhibit.moment if board.exhibit else None), strict=True)
    # Choosing each frame's colours is most of the work, and Pillow does that without the interpreter's lock.
    with ThreadPoolExecutor() as pool:
        first, *rest = pool.map(Image.Image.quantize, map(board.frame, moments))
    gif = io.BytesIO()
    first.save(gif, "gif", save_all=True, append_images=rest, duration=list(durations), loop=0)
    return gif.getvalue()
