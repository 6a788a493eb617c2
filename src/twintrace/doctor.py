"""Whether this machine can run twintrace, found out by trying."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from twintrace.browser.agent import BUNDLED, agent_source
from twintrace.browser.engines.find import find_chromium, is_headless_shell
from twintrace.builds.resolve import Build
from twintrace.model.actions import Activate
from twintrace.model.errors import InvalidError
from twintrace.model.runs import BrowserName
from twintrace.model.scenario import Scenario
from twintrace.model.targets import Target
from twintrace.scenarios.serve import serve_and_launch
from twintrace.store.database import store_path, writing

DEMO = BUNDLED / "demo"


class Diagnosis(NamedTuple):
    name: str
    ok: bool
    detail: str
    optional: bool = False


def _agent() -> str:
    agent_source()
    return f"notices in {BUNDLED / 'THIRD_PARTY_NOTICES.md'}"


def _browser() -> str:
    found = find_chromium()
    return found if is_headless_shell(found) else f"{found} (chromium-headless-shell would be faster)"


def _store() -> str:
    with writing():
        return str(store_path())


def _replay(browser: BrowserName = "chromium") -> str:
    scenario = Scenario(actions=[Activate(at=0, target=Target(role="button"))])
    with serve_and_launch(
        {"candidate": Build("demo", folder=DEMO / "baseline")}, mode="controlled", browser=browser
    ) as runner:
        replay = runner.start("candidate", scenario).result()
    if replay.recording.invalid:
        raise InvalidError(replay.recording.invalid.reason)
    return f"a click on the held clock works in {replay.browser.name} {replay.browser.version}"


def _schemas() -> str:
    return str(Path(__file__).parent / "schemas")


def diagnose() -> Iterator[Diagnosis]:
    checks: dict[str, Callable[[], str]] = {"agent": _agent, "browser": _browser, "store": _store, "replay": _replay}
    optional: dict[str, Callable[[], str]] = {
        "firefox": partial(_replay, "firefox"),
        "webkit": partial(_replay, "webkit"),
    }
    failures: list[str] = []
    for name, check in {**checks, **optional, "schemas": _schemas}.items():
        try:
            yield Diagnosis(name, True, check(), name in optional)
        except InvalidError as error:
            yield Diagnosis(name, False, "needs the above" if str(error) in failures else str(error), name in optional)
            failures.append(str(error))
