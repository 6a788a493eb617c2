"""Takes one build through a scenario, and through the variations of it that the built-in checks ask for."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Protocol

from msgspec import structs

from twintrace.browser.engines import Engine
from twintrace.browser.engines.launch import Launch
from twintrace.browser.frame_recorder import CapturePlan, Frame
from twintrace.browser.page_session import PageSession, ServedBuild
from twintrace.browser.restart import StartAgainError
from twintrace.core.timeline import Event
from twintrace.judge.checks import CHECKS
from twintrace.judge.checks.context import CheckContext
from twintrace.model.errors import InvalidError
from twintrace.model.results import ControlRun, ControlSpec, Recording
from twintrace.model.runs import BrowserIdentity
from twintrace.model.scenario import Scenario
from twintrace.model.setting import Network

Engines = Callable[[Scenario], Engine]
"""Gives an engine that is fit to visit a page for this scenario."""


@dataclass(frozen=True)
class ReplayResult:
    scenario: Scenario
    recording: Recording
    frames: list[Frame]
    browser: BrowserIdentity
    can_be_repeated: bool
    """False if another replay would only wait out the same hang, or try the same write."""
    has_written: bool = False
    """The page wrote to a server, so a later replay may find that server changed."""


class Job(Protocol):
    def __call__(self, engines: Engines) -> ReplayResult: ...


@dataclass(frozen=True)
class ReplayJob:
    scenario: Scenario
    site: ServedBuild
    checks: frozenset[str] = frozenset(CHECKS)
    capture: CapturePlan | None = None
    variation: ControlSpec | None = None
    """If given, the scenario is already `vary_scenario` by it."""

    def __call__(self, engines: Engines) -> ReplayResult:
        options = replace(self.site.options, touch=self.scenario.uses_touch, surveying=bool(self.checks))
        site, engine = replace(self.site, options=options), engines(self.scenario)
        with PageSession(engine, site, self.scenario, self.capture) as page:
            page.open()
            page.play(self.variation)
            page.finish(self.variation)
        return run_controls(engines, engine, site, self.scenario, page, frozenset() if self.capture else self.checks)


def run_controls(
    engines: Engines,
    engine: Engine,
    site: ServedBuild,
    scenario: Scenario,
    page: PageSession,
    checks: frozenset[str],
    is_wanted: Callable[[ControlSpec, Recording], bool] = lambda variation, recording: True,
) -> ReplayResult:
    """Runs the checks once, to find out which variations they need, and adds those to the recording."""
    recording = page.recording
    has_started = any(event.key == "run.start" for event in recording.timeline)
    repeatable = engine.usable and has_started and not (recording.invalid and recording.invalid.whole_run)

    def fetch(variation: ControlSpec) -> list[Event] | None:
        for companion in recording.companions:
            if companion.variation == variation:
                return companion.timeline
        lacks_held_clock = scenario.timing.mode == "wall" and variation.purpose != "fresh"
        if lacks_held_clock or not is_wanted(variation, recording):
            return None
        changed = vary_scenario(scenario, recording, variation)
        with PageSession(engines(changed), site, changed) as other:
            other.open()
            other.play(variation)
            other.finish(variation)
        timeline = [event for event in other.agent.timeline if event.source in ("action", "survey")]
        recording.companions.append(ControlRun(variation=variation, timeline=timeline))
        return timeline

    if checks:
        context = CheckContext.of(scenario, recording, fetch)
        for kind in sorted(checks):
            list(CHECKS[kind][1](context))
    return ReplayResult(scenario, recording, page.frame_recorder.frames, engine.identity, repeatable, page.has_written)


def vary_scenario(scenario: Scenario, recording: Recording, variation: ControlSpec) -> Scenario:
    starts = [0, *(event.t_ms for event in recording.timeline if event.key == "action.start")]
    times = accumulate(round(starts[step + 1] - starts[step]) for step in variation.steps)
    originals = scenario.all_actions
    actions = [
        structs.replace(originals[step], at=at, requires={}) for step, at in zip(variation.steps, times, strict=True)
    ]
    width, height = variation.size or (scenario.viewport.width, scenario.viewport.height)
    return structs.replace(
        scenario,
        actions=actions,
        cleanup=[],
        network=structs.replace(scenario.network or Network(), order="as-sent")
        if variation.in_order
        else scenario.network,
        requirements=[],
        seed=scenario.seed + variation.reseeded,
        viewport=structs.replace(scenario.viewport, width=width, height=height),
    )


class BrowserWorker:
    """Owns one browser, which is started when it is first needed and again after a page has ruined it."""

    def __init__(self, launch: Launch) -> None:
        self.engine: Engine | None = None
        self._launch = launch
        self._closed = False
        self._lock = threading.Lock()

    def __call__(self, job: Job) -> ReplayResult:
        """A crash counts against the page only if it comes twice, since the system may have killed the renderer."""
        used: list[Engine] = []

        def engines(scenario: Scenario) -> Engine:
            used.append(engine := self._engine_for(scenario))
            return engine

        replay = self._perform(job, engines)
        return self._perform(job, engines) if any(engine.crashed for engine in used) else replay

    def _perform(self, job: Job, engines: Engines) -> ReplayResult:
        while True:
            with suppress(StartAgainError):
                return job(engines)

    def _engine_for(self, scenario: Scenario) -> Engine:
        with self._lock:
            if self._closed:
                raise InvalidError("the browser was closed")
            # The clipboard belongs to the browser, so only a new one is sure to have it empty.
            if self.engine and (not self.engine.usable or scenario.pastes):
                self.engine.close()
                self.engine = None
            self.engine = self.engine or self._launch()
            return self.engine

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self.engine:
                self.engine.close()
