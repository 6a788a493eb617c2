"""How `twintrace run` prints a suite, once or on every change."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from twintrace.cli.delivery import OutputOptions
from twintrace.cli.output import echo, echo_json, echo_verdict
from twintrace.cli.progress import status_line
from twintrace.core.display import command_on, one_line
from twintrace.model.errors import InvalidError
from twintrace.model.suites import SuiteEntry, SuiteResult
from twintrace.scenarios.suite import OnProgress, Suite

_SECONDS_BETWEEN_LOG_LINES = 5


def _near(path: str) -> str:
    return path.removeprefix(f"{Path.cwd()}{os.sep}")


def _print(result: SuiteResult) -> None:
    """The gravest come last, beside the summary, where a long log is read from."""
    for entry in reversed(result.entries):
        if entry.verdict != "pass":
            echo_verdict(entry.verdict, entry.exit_code, f"{one_line(entry.name)}: {entry.sentence}")
            if entry.report:
                echo(f"  {_near(entry.report)}")
    for note in result.notes:
        echo(note)
    if others := result.passed_over:
        echo(f"Not scenarios: {', '.join(others[:3])}" + (f" and {len(others) - 3} more" if len(others) > 3 else ""))
    echo_verdict(result.verdict, result.exit_code, result.sentence)
    if result.exit_code == 1:
        echo(f"Shrink one: {command_on('reduce', _near(result.entries[0].folder))}")
    echo(f"Report: {_near(result.report)}")


def _deliver(result: SuiteResult, delivery: OutputOptions) -> None:
    delivery.deliver(result, Path(result.folder), lambda: echo_json(result) if delivery.as_json else _print(result))


@contextmanager
def _progress() -> Iterator[OnProgress]:
    """The line is there only while scenarios run, since what builds print and what we print would collide with it."""
    with ExitStack() as stack:
        show: Callable[[str], None] = echo
        troubled = 0

        def on_progress(entry: SuiteEntry, done: int, total: int) -> None:
            nonlocal show, troubled
            troubled = bool(entry.exit_code) + (troubled if done > 1 else 0)
            text = f"{done} of {total} done" + (f", {troubled} did not pass" if troubled else "")
            if done == 1:
                stack.close()
                show = stack.enter_context(status_line(text, _SECONDS_BETWEEN_LOG_LINES))
            show(text)
            if done == total:
                stack.close()

        yield on_progress


def run_once(suite: Suite, delivery: OutputOptions) -> int:
    with _progress() as on_progress:
        result = suite.run(on_progress)
    _deliver(result, delivery)
    return result.exit_code


def run_on_changes(suite: Suite, delivery: OutputOptions) -> int:
    from twintrace.scenarios.watch import watch_suite

    def on_result(outcome: SuiteResult | InvalidError) -> None:
        if isinstance(outcome, SuiteResult):
            _deliver(outcome, delivery)
        else:
            delivery.deliver_error("run", str(outcome))

    with _progress() as on_progress:
        last = watch_suite(
            suite,
            on_result=on_result,
            on_progress=on_progress,
            on_waiting=lambda: echo("Watching for changes. Ctrl-C ends it.\n", error=True),
            outputs=[path for path in (delivery.junit, delivery.single_file) if path],
        )
    return last.exit_code if isinstance(last, SuiteResult) else 2
