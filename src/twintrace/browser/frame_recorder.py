"""Decides which of a page's poses become pictures.

A picture costs the browser far more than a step does. So a short scenario is filmed at every step, and a long one
only around its failures; elsewhere, its movements get every second to sixth step, and always their last.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from twintrace.browser.engines import Engine, Image
from twintrace.model.agent import Pose
from twintrace.model.survey import Glimpse

MAX_PICTURES = 5000
MAX_BYTES = 64 * 1024 * 1024
_STEPS_FILMED = 64
_MAX_GAP_MS = 100
_LARGE_PICTURE_BYTES = 256 * 1024
_AROUND_VITAL_MS = 250
_HEAD_START = 0.25


@dataclass(frozen=True)
class CapturePlan:
    length_ms: float = 0
    vital_ms: tuple[float, ...] = ()
    """Times at which no picture may be spared."""
    gap_ms: float = 0
    """Elsewhere, movement gets one picture in this time. All builds share the grid, so their pictures compare."""

    @property
    def last_ms(self) -> float:
        return max(self.vital_ms, default=0)

    @property
    def vital_spans(self) -> list[tuple[float, float]]:
        return [(vital - _AROUND_VITAL_MS, vital + _AROUND_VITAL_MS) for vital in self.vital_ms]


def gap_for(steps: int, step_ms: float) -> float:
    stride = min(math.ceil(steps / _STEPS_FILMED), _MAX_GAP_MS // step_ms)
    return stride * step_ms if stride > 1 else 0


class Frame(NamedTuple):
    """Actions take no time, so the number done tells apart the frames around one."""

    actions_done: int
    t_ms: float
    image: Image
    glimpse: Glimpse


class FrameRecorder:
    def __init__(self, engine: Engine, capture: CapturePlan) -> None:
        self.frames: list[Frame] = []
        self.pace = {"gapMs": capture.gap_ms, "vital": capture.vital_spans}
        """The answer to a pose, from which the page knows when it need not stop."""
        self._engine = engine
        self._capture = capture
        self._pictures = self._bytes = 0
        self._is_behind = self._compact = False

    def take(self, pose: Pose, t_ms: float) -> None:
        last = self.frames[-1] if self.frames else None
        self._is_behind |= pose.changed
        if pose.in_passing and not self._can_afford(t_ms):
            return
        image = last.image if last and not self._is_behind else self._picture()
        frame = Frame(pose.actions_done, t_ms, image, pose.glimpse)
        if last and last[:2] == frame[:2]:
            self.frames[-1] = frame
        elif not last or (last.actions_done, last.image, last.glimpse) != (frame.actions_done, image, frame.glimpse):
            self.frames.append(frame)

    def _picture(self) -> Image:
        image = self._engine.screenshot(compact=self._compact)
        self._pictures += 1
        self._bytes += len(image.content)
        self._is_behind = False
        # Photographs and gradients are slow and large without loss.
        self._compact |= len(image.content) > _LARGE_PICTURE_BYTES
        return image

    def _can_afford(self, t_ms: float) -> bool:
        """The allowance grows with time, so that a long film is thinned throughout and not cut short."""
        allowance = _HEAD_START + (1 - _HEAD_START) * min(1, t_ms / max(1, self._capture.length_ms))
        spent = max(self._pictures / MAX_PICTURES, self._bytes / MAX_BYTES)
        return spent < allowance or any(start <= t_ms <= end for start, end in self._capture.vital_spans)
