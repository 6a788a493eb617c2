"""What is asked of a trace, before anything has been looked up."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec

from twintrace.core.unpaired import MIN_DELTA_MS


class Request(msgspec.Struct, frozen=True):
    """Each field is the option of `twintrace trace` with that name."""

    component: str | None = None
    scenario: str | None = None
    path: Path | None = None
    rig: str | None = None
    profile: str | None = None
    experiment: str | None = None
    spans: Sequence[str] = ()
    phases: Sequence[str] = ()
    phase_preset: str | None = None
    attach: Sequence[str] = ()
    probes: Sequence[Mapping[str, Any]] = ()
    overlays: Sequence[str] = ()
    variants: Sequence[str] = ()
    keep_overlay: bool = False
    settings: Mapping[str, str] = {}
    typed_settings: Mapping[str, Any] = {}
    secret_env: Sequence[str] = ()
    build: str | None = None
    timeout: float = 3600
    artifact_root: Path | None = None
    repeat: int | None = None
    schedule: Literal["grouped", "interleaved"] | None = None
    max_seconds: float = 600
    focus_spans: Sequence[str] = ()
    focus_metrics: Sequence[str] = ()
    metric_guardrails: Sequence[str] = ()
    threshold_percent: float = 5
    min_delta_ms: float | None = None
    baseline: Literal["compare", "save", "ratchet", "ignore"] = "compare"
    measures: Sequence[str] = ()
    assertions: Sequence[Mapping[str, Any]] = ()
    prepare: str | None = None

    @property
    def unpaired_min_delta_ms(self) -> float:
        return MIN_DELTA_MS if self.min_delta_ms is None else self.min_delta_ms
