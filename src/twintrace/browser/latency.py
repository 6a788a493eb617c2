"""How long a page takes to answer input, in real time."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

from msgspec import structs

from twintrace.browser.page_session import PageSession, ServedBuild
from twintrace.browser.replay import Engines, ReplayResult, run_controls
from twintrace.core.statistics import median, tidy
from twintrace.core.timeline import Event
from twintrace.model.results import Recording
from twintrace.model.scenario import Scenario

TIMER_RESOLUTION_MS = 0.2
"""A page's clock moves in steps of 0.1 ms, and each measure is a difference of two readings."""


@dataclass(frozen=True)
class LatencyJob:
    scenario: Scenario
    site: ServedBuild

    def __call__(self, engines: Engines) -> ReplayResult:
        scenario = structs.replace(self.scenario, requirements=[])
        site = replace(self.site, options=replace(self.site.options, touch=scenario.uses_touch, timing_only=True))
        engine = engines(scenario)
        with PageSession(engine, site, scenario) as page:
            page.open()
            page.agent.flush()
            before = engine.work_done()
            page.play()
            page.finish()
            totals = {name: tidy(value - before[name]) for name, value in engine.work_done().items()}
            page.agent.timeline.append(Event(page.agent.now, "run", "totals", totals | {"wall-ms": page.agent.now}))
        replay = run_controls(engines, engine, site, scenario, page, frozenset())
        # So that no run inherits another's compiled code or caches.
        engine.close()
        return replay


def latencies(recording: Recording) -> dict[str, float]:
    """The run's median of each measure for each type of event, and its totals."""
    samples: dict[str, list[float]] = defaultdict(list)
    for event in recording.timeline:
        if event.source == "latency":
            samples[f"{event.data['type']} input-to-{event.event}"].append(event.data["ms"])
    totals = next(event.data for event in recording.timeline if event.key == "run.totals")
    return {name: tidy(median(sorted(values))) for name, values in sorted(samples.items())} | totals


def summarise(runs: list[Mapping[str, float]]) -> dict[str, dict[str, float]]:
    ordered = {
        name: sorted(run[name] for run in runs if name in run) for name in {name: None for run in runs for name in run}
    }
    return {
        name: {"median": tidy(median(each)), "min": each[0], "max": each[-1], "n": len(each)}
        for name, each in ordered.items()
    }
