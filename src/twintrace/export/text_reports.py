"""Results as Markdown and as JUnit XML."""

from pathlib import Path
from typing import TYPE_CHECKING

from twintrace.model.errors import InvalidError
from twintrace.report.junit import traces as trace_suites
from twintrace.report.junit.writer import JUnitSuite, conclude_suite, document, stopped
from twintrace.report.markdown import render
from twintrace.system.files import write_atomically
from twintrace.system.overwrite import check_replaceable

if TYPE_CHECKING:
    from twintrace.report.markdown.runs import SavedRun

_MAX_IN_FULL = 10


def markdown(result: object) -> str:
    """For the result of any run, suite, exploration, trace, comparison or timing."""
    if trace_suites.is_trace(result):
        return render(result)
    # Imported late, like all that is about browsers, so that `trace` does not pay for it.
    from twintrace.model.exploration import Exploration
    from twintrace.model.suites import SuiteResult
    from twintrace.report.markdown import runs
    from twintrace.scenarios.run import RunResult

    if isinstance(result, SuiteResult):
        troubled = [entry for entry in result.entries if entry.exit_code and entry.report][:_MAX_IN_FULL]
        return runs.render_suite(result, {entry.name: _saved(Path(entry.folder)) for entry in troubled})
    if isinstance(result, Exploration):
        return runs.render_exploration(result, [_saved(Path(each.scenario).parent) for each in result.findings])
    if isinstance(result, RunResult):
        saved = _saved(result.folder)
        is_replay = result.comparison != saved.original.comparison
        return runs.render_run(runs.SavedRun(saved.folder, saved.replay_command, result.case) if is_replay else saved)
    raise InvalidError(f"there is no report for a {type(result).__name__}")


def _saved(path: Path) -> "SavedRun":
    from twintrace.report.markdown.runs import SavedRun
    from twintrace.store.run_folder import RunFolder

    folder = RunFolder(path)
    cases = [folder.case(name) for name in folder.cases()]
    command = folder.manifest.reproduce or folder.manifest.command
    return SavedRun(str(path), command, cases[0], cases[1] if cases[1:] else None)


def junit(*results: object) -> bytes:
    """One document, with a `<testsuite>` for each result, or for each scenario of a suite."""
    return document(suite for result in results for suite in _suites(result))


def _suites(result: object) -> list[JUnitSuite]:
    if trace_suites.is_trace(result):
        return [trace_suites.suite(result)]
    from twintrace.model.exploration import Exploration
    from twintrace.model.suites import SuiteResult
    from twintrace.report.junit import runs
    from twintrace.scenarios.run import RunResult
    from twintrace.store.run_folder import RunFolder

    if isinstance(result, SuiteResult):
        return [
            runs.entry_suite(entry, RunFolder(Path(entry.folder)).case("original") if entry.report else None)
            for entry in result.entries
        ] or [conclude_suite("suite", [], "passed", result.sentence)]
    if isinstance(result, Exploration):
        return [runs.exploration_suite(result)]
    if isinstance(result, RunResult):
        return [runs.run_suite(result.case)]
    raise InvalidError(f"there is no report for a {type(result).__name__}")


def write_junit(result: object, path: Path) -> None:
    _replace_junit(path, junit(result))


def write_junit_error(command: str, message: str, path: Path) -> None:
    """For a command that has no result."""
    _replace_junit(path, document([stopped(f"twintrace {command}", message)]))


def _replace_junit(path: Path, content: bytes) -> None:
    check_replaceable(path, b"<testsuite", "a JUnit file", "--junit")
    write_atomically(path, content)
