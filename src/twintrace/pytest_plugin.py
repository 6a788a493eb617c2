"""Scenario files as pytest tests.

pytest loads this in every project where twintrace is installed, so the rest is imported only once a build is named.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from twintrace.model.runs import BrowserName
    from twintrace.scenarios.collect import Member
    from twintrace.scenarios.pytest_session import PytestSession

_BUILDS = {"candidate": "The build that scenario files are run on.", "baseline": "The build to compare it with."}
_PATHS = {
    "out": "Where the run folders go (default: .trace/pytest).",
    "project": "How git refs are built (default: the nearest twintrace.json).",
    "registry": "Where fixture@build is looked up.",
    "adapter": "A script that defines window.__traceFixture.",
    "accepted": "Built-in findings that are known.",
    "storage_state": "A login: Playwright's file of cookies and storage.",
    "har": "Recorded traffic, which answers in place of the servers.",
}
_LISTS = {"browser": "The engines (default: chromium).", "allow_host": "Other machines that a page may reach."}
_WRITES = "Let a page write to servers that twintrace did not start."


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("twintrace")
    for name, words in (_BUILDS | _PATHS | _LISTS).items():
        action = "append" if name in _LISTS else "store"
        group.addoption(f"--twintrace-{name.replace('_', '-')}", action=action, metavar=name.upper(), help=words)
    for name, words in (_BUILDS | _PATHS).items():
        parser.addini(f"twintrace_{name}", words)
    for name, words in _LISTS.items():
        parser.addini(f"twintrace_{name}", words, type="args")
    group.addoption("--twintrace-allow-writes", action="store_true", help=_WRITES)
    parser.addini("twintrace_allow_writes", _WRITES, type="bool")
    parser.addini("twintrace_scenarios", "The folders that hold scenarios (default: all).", type="paths")


def pytest_configure(config: pytest.Config) -> None:
    # With no candidate every scenario is skipped, so a slip in a CI script would otherwise pass.
    for side in _BUILDS:
        if config.getoption(f"twintrace_{side}") == "":
            raise pytest.UsageError(f"--twintrace-{side} is empty")
    if config.getoption("twintrace_baseline") and not _setting(config, "candidate"):
        raise pytest.UsageError("--twintrace-baseline needs --twintrace-candidate")
    if _setting(config, "candidate") or _setting(config, "baseline") or config.getini("twintrace_scenarios"):
        config.addinivalue_line("markers", "twintrace: a scenario file.")
        config.pluginmanager.register(_Scenarios(config), "twintrace-scenarios")


def _setting(config: pytest.Config, name: str) -> Any:
    return config.getoption(f"twintrace_{name}") or config.getini(f"twintrace_{name}")


def _path(config: pytest.Config, name: str) -> Path:
    """An option is relative to where pytest was started, and a key to the file that it is in."""
    file = None if config.getoption(f"twintrace_{name}") else config.inipath
    return Path(file.parent if file else config.invocation_params.dir, _setting(config, name))


def _build(config: pytest.Config, side: str) -> str | None:
    reference: str = _setting(config, side)
    return str(_path(config, side)) if reference and _path(config, side).is_dir() else reference or None


class _Scenarios:
    def __init__(self, config: pytest.Config) -> None:
        from twintrace.model.errors import InvalidError
        from twintrace.scenarios.config import Access
        from twintrace.scenarios.pytest_session import PytestSession
        from twintrace.scenarios.run import parse_browsers

        try:
            self.browsers = parse_browsers(_setting(config, "browser") or ["chromium"])
        except InvalidError as error:
            raise pytest.UsageError(f"twintrace: {error}") from None
        self.folders = [folder.resolve() for folder in config.getini("twintrace_scenarios")]
        if missing := [folder for folder in self.folders if not folder.exists()]:
            raise pytest.UsageError(f"twintrace_scenarios: {missing[0]} does not exist")
        paths: dict[str, Any] = {name: _path(config, name) for name in _PATHS if _setting(config, name)}
        out = paths.pop("out", config.rootpath / ".trace/pytest")
        access = Access(
            allow_writes=_setting(config, "allow_writes"),
            allow_hosts=tuple(_setting(config, "allow_host")),
            # pytest-xdist has a process for each core already.
            workers=1 if hasattr(config, "workerinput") else None,
            **paths,
        )
        candidate, baseline = _build(config, "candidate"), _build(config, "baseline")
        self.session: PytestSession | None = (
            PytestSession(candidate, baseline, out, self.browsers, access) if candidate else None
        )

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
        from twintrace.scenarios.collect import is_searched, may_be_scenario

        if file_path.suffix.lower() != ".json":
            return None
        if not parent.session.isinitpath(file_path):
            if self.folders and not any(map(file_path.resolve().is_relative_to, self.folders)):
                return None
            between = [folder for folder in file_path.parents if parent.config.rootpath in folder.parents]
            if file_path.name.startswith(".") or not all(map(is_searched, between)) or not may_be_scenario(file_path):
                return None
        return ScenarioFile.from_parent(parent, path=file_path, scenarios=self)

    def pytest_sessionfinish(self) -> None:
        if self.session:
            self.session.close()


class ScenarioFile(pytest.File):
    def __init__(self, *, scenarios: _Scenarios, **node: Any) -> None:
        super().__init__(**node)
        self._scenarios = scenarios

    def collect(self) -> Iterator[pytest.Item]:
        from twintrace.scenarios.collect import Member

        member, browsers = Member.read(self.path, self.config.rootpath), self._scenarios.browsers
        stem = self.path.stem if isinstance(member.content, Exception) else member.content.id
        for browser in browsers:
            name = stem + (f"[{browser}]" if len(browsers) > 1 else "")
            yield ScenarioTest.from_parent(self, name=name, member=member, browser=browser, on=self._scenarios.session)


class ScenarioTest(pytest.Item):
    def __init__(self, *, member: Member, browser: BrowserName, on: PytestSession | None, **node: Any) -> None:
        super().__init__(**node)
        self._member, self._browser, self._on = member, browser, on
        self.add_marker("twintrace")
        if not on:
            self.add_marker(pytest.mark.skip(reason="no build to run it on; give --twintrace-candidate"))

    def runtest(self) -> None:
        assert self._on
        entry = self._on.play(self._member, self._browser)
        self.user_properties += [("verdict", entry.verdict), ("report", entry.report or "")]
        if entry.exit_code:
            from twintrace.core.display import harmless

            lines = [f"{entry.verdict.upper()}: {entry.sentence}", *entry.notes]
            lines += [f"Report: {entry.report}"] if entry.report else []
            pytest.fail(harmless("\n".join(lines)), pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, f"scenario {self.name}"
