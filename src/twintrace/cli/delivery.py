"""The forms in which `run` and `explore` can give their result."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any

import click

from twintrace.cli.options import json_option
from twintrace.cli.output import echo, echo_json
from twintrace.cli.report_options import junit_option, single_file_option
from twintrace.scenarios import folders


@dataclass(frozen=True)
class OutputOptions:
    as_json: bool
    as_markdown: bool
    junit: Path | None
    single_file: Path | None

    def deliver(self, result: object, folder: Path, print_plainly: Callable[[], None]) -> None:
        if self.junit:
            from twintrace.export.text_reports import write_junit

            write_junit(result, self.junit)
        # Written first, so that a failure to write it does not follow a result that was already printed.
        written = self.single_file and folders.write_single_file(folder, self.single_file)
        if self.as_markdown:
            from twintrace.export.text_reports import markdown

            echo(markdown(result).rstrip("\n"))
        else:
            print_plainly()
        if written:
            echo(f"Single file: {written}", error=self.as_json or self.as_markdown)

    def deliver_error(self, command: str, message: str) -> None:
        """In place of a result, from a command that goes on."""
        if self.junit:
            from twintrace.export.text_reports import write_junit_error

            write_junit_error(command, message, self.junit)
        echo(f"INVALID: {message}", error=True)
        if self.as_json:
            echo_json({"verdict": "invalid", "sentence": message})


def delivery_options(command: Callable[..., None]) -> Callable[..., None]:
    """Passes them to the command as one `delivery`."""

    @json_option
    @click.option("--report", type=click.Choice(["markdown"]), help="Print Markdown, for a comment or a job summary.")
    @single_file_option
    @junit_option
    @wraps(command)
    def with_delivery(
        as_json: bool, report: str | None, junit: Path | None, single_file: Path | None, **rest: Any
    ) -> None:
        if as_json and report:
            raise click.UsageError("--json and --report both print the result; choose one.")
        command(delivery=OutputOptions(as_json, bool(report), junit, single_file), **rest)

    return with_delivery
