"""A violation with its recordings, and the part of a test that leads up to it."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from msgspec import UNSET

from twintrace.core.display import one_line
from twintrace.core.timeline import Event
from twintrace.model.errors import InvalidError
from twintrace.model.results import Violation
from twintrace.model.runs import Case
from twintrace.model.setting import Network
from twintrace.model.targets import Target, TargetReference
from twintrace.report.playwright.steps import indented, literal, locator, pause, perform

_TIMERS = {
    "timeout": ("setTimeout", "clearTimeout"),
    "interval": ("setInterval", "clearInterval"),
    "frame": ("requestAnimationFrame", "cancelAnimationFrame"),
    "idle": ("requestIdleCallback", "cancelIdleCallback"),
}
_OWNER_CLASSES = {
    "window": "Window",
    "document": "Document",
    "html": "HTMLHtmlElement",
    "body": "HTMLBodyElement",
    "element": "Element",
    "matchMedia": "MediaQueryList",
    "visualViewport": "VisualViewport",
    "screen.orientation": "ScreenOrientation",
    "navigation": "Navigation",
}


class Test(NamedTuple):
    title: str
    body: list[str]


def gaps_in(timeline: list[Event]) -> list[float]:
    """How long the replay waited before each action."""
    gaps: list[float] = []
    ended: float = 0
    for event in timeline:
        if event.key == "action.start":
            gaps.append(event.t_ms - ended)
        elif event.key == "action.end":
            ended = event.t_ms
    return gaps


class Failure:
    """Actions after the failure are left out, so `done` is also how many the test performs."""

    def __init__(self, case: Case, violation: Violation, adapter: str | None) -> None:
        self.case, self.violation, self._adapter = case, violation, adapter
        self.scenario, self.timeline = case.scenario, case.recordings["candidate"].timeline
        self.done, self.event = violation.actions_done, self.timeline[violation.at.seq]
        self.subject = violation.fingerprint.split("/", 2)[2]
        self.gaps = gaps_in(self.timeline)
        ends = [event.t_ms for event in self.timeline if event.key == "action.end"]
        began = max(ends[: self.done], default=0)
        later = self.timeline[violation.at.seq :]
        limit = next(
            (each for each in later if each.key in ("action.start", "run.end") and each is not self.event), None
        )
        self.moment = max(0, violation.at.t - began)
        """The time from the last action to the failure."""
        self.window = max(self.moment, limit.t_ms - began if limit else 0)
        """The time from the last action to the next, or to the scenario's end."""

    @property
    def timeout_ms(self) -> int:
        """A held frame takes longer than a real one, and some tests go through the actions three times."""
        return 60_000 + 10_000 * round(sum(min(gap, 3000) for gap in self.gaps[: self.done]) / 1000)

    def refusal(self, reason: str) -> InvalidError:
        return InvalidError(f"this failure cannot be made a Playwright test: {reason}. {self.violation.sentence}")

    def watched(self, reference: TargetReference) -> str:
        target = self.scenario.target(reference)
        return locator(Target(trace_id=target.trace_id, nth=target.nth) if target.trace_id else target, hidden_too=True)

    def lasting(self, key: str) -> float:
        """The best time to look: as late as the fault lasts, which gives a slower good build the most time."""
        until = self.violation.at.t - self.moment + self.window
        changes = [each.t_ms for each in self.timeline[self.violation.at.seq + 1 :] if each.key == key]
        return self.moment if changes and changes[0] <= until else self.window

    def counting(self, resource: str) -> str:
        """The call that makes `liveResources` count this."""
        owner, _, kind = resource.partition(":")
        if owner == "observer":
            return f"await countObservers(page, {literal(kind)});"
        if owner == "timer" and kind in _TIMERS:
            return f"await countTimers(page, {', '.join(map(literal, _TIMERS[kind]))});"
        if owner in _OWNER_CLASSES:
            return f"await countListeners(page, {literal(_OWNER_CLASSES[owner])}, {literal(kind)});"
        raise self.refusal(f"it has no way to count {resource}")

    def opening(self, *setup: str) -> list[str]:
        scenario, lines = self.scenario, []
        if scenario.timing.mode == "controlled":
            now = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=min(scenario.timing.start_ms(), 2 * 10**14))
            lines.append(f"await holdTime(page, {literal(now.isoformat())});")
        state = f", {literal(scenario.initial_state)}" if scenario.initial_state else ""
        lines.append(f"await seed(page, {scenario.seed % 2**32}{state});")
        lines += [f"await page.addInitScript({literal(self._adapter)});"] if self._adapter else []
        lines += [*self._routes(), *setup, f"await page.goto({literal(scenario.start_url(''))});"]
        lines += ['await page.waitForFunction(() => "__traceFixture" in window);'] if scenario.state_keys else []
        lines += ["const finger = await fingerOn(page);"] if scenario.uses_touch else []
        return [*lines, self.pause(16), ""]

    def _routes(self) -> list[str]:
        """Playwright tries the latest route first."""
        network, lines = self.scenario.network or Network(), []
        if network.latency_ms or network.order != "as-timed" or any(route.delay_ms for route in network.routes):
            raise self.refusal("it depends on when responses arrive")
        for route in reversed(network.routes):
            place = "(url.pathname + url.search)" if "?" in route.url else "url.pathname"
            place = place if route.url.startswith("/") else f"url.origin + {place}"
            matches = f"(url) => new RegExp({literal(f'^{route.pattern}$')}).test(decodeURIComponent({place}))"
            body = {"body": route.body or ""} if route.json is UNSET else {"json": route.json}
            stub = f"fulfill({literal({'status': route.status or 200, 'headers': route.headers} | body)})"
            answer = f"route.{'abort()' if route.fail else stub if route.is_stub else 'continue()'}"
            if route.method:
                answer = f"route.request().method() === {literal(route.method.upper())} ? {answer} : route.fallback()"
            times = f", {{ times: {route.times} }}" if route.times else ""
            lines.append(f"await page.route({matches}, (route) => {answer}{times});")
        return lines

    def pause(self, ms: float | str, each_frame: str = "") -> str:
        return pause(self.scenario, ms, each_frame)

    def steps(
        self,
        indices: Iterable[int],
        before: Mapping[int, Sequence[str]] | None = None,
        gaps: Mapping[int, str] | None = None,
    ) -> list[str]:
        """`before` holds lines for just before an action, and `gaps` the waits that are not as recorded."""
        lines = []
        for index in indices:
            action = self.scenario.all_actions[index]
            lines += [self.pause((gaps or {}).get(index, self.gaps[index]))] if index or self.gaps[0] else []
            lines += (before or {}).get(index, [])
            lines += [f"// {one_line(action.note)}"] if action.note else []
            lines += perform(self.scenario, action)
        return lines

    def then(
        self,
        *assertion: str,
        after: float | None = None,
        setup: Sequence[str] = (),
        before: Mapping[int, Sequence[str]] | None = None,
    ) -> list[str]:
        """The actions, a wait until the failure or for `after` ms, and the assertion."""
        wait = self.pause(self.moment if after is None else after)
        return [*self.opening(*setup), *self.steps(range(self.done), before), wait, "", *assertion]

    def throughout(self, *assertion: str, first: Sequence[str] = (), least_ms: float = 0) -> list[str]:
        """The actions, and the assertion in every frame after the last. `first` goes just before that action."""
        lead = self.steps(range(self.done), {self.done - 1: first}) if self.done else list(first)
        # The two clocks may place a change a frame or two apart.
        call = self.pause(max(self.window, self.moment + 48, least_ms), "async () => {").removesuffix(");")
        return [*self.opening(), *lead, "", call, *indented(assertion), "});"]
