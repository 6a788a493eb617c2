"""Prints a command's result: Homeboy's JSON envelope when piped, and text on a terminal."""

import sys
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Any, NoReturn

import click
import msgspec

from twintrace.cli.output import echo, echo_json
from twintrace.cli.report_options import PATH, junit_option, single_file_option
from twintrace.core.display import harmless
from twintrace.model.errors import InvalidError
from twintrace.system.overwrite import check_replaceable, save_output

Json = dict[str, Any]

_SCHEMA = "homeboy/command-result/v3"


class Printer(msgspec.Struct, frozen=True):
    command: str
    form: str | None
    report: str | None
    output: Path | None
    junit: Path | None = None
    single_file: Path | None = None

    def _envelope(self, code: int, operation: str | None, **members: object) -> Json:
        heading = {"schema": _SCHEMA, "command": self.command} | ({"operation": operation} if operation else {})
        return heading | {"success": not code, "exit_code": code, "status": "failed" if code else "succeeded"} | members

    def _wants_text(self) -> bool:
        return self.form == "text" or (self.form is None and sys.stdout.isatty())

    def perform(
        self,
        work: Callable[[], Any],
        operation: str | None = None,
        *,
        summary_only: bool = False,
        text: Callable[[Any], Iterable[str]] | None = None,
        beside: Callable[[Any], Json] = lambda result: {},
        compact: bool = False,
    ) -> NoReturn:
        """`text` gives the lines for a terminal, in place of Markdown. `beside` gives more members of the envelope."""
        try:
            result = work()
        except OSError as error:
            self._fail(InvalidError(str(error), "internal.io_error"), operation)
        except InvalidError as error:
            self._fail(error, operation)
        except MemoryError:
            self._fail(InvalidError("there is not enough memory; allow twintrace more"), operation)
        code = (result.get("exit_code") if isinstance(result, dict) else getattr(result, "exit_code", 0)) or 0
        # A single trace, whose type is not imported since `activity` must start quickly.
        is_a_trace = hasattr(result, "payload")
        data = result.payload() if is_a_trace else result
        if self.output:
            self._save(self._envelope(code, operation, data=data, **beside(result)))
        if self.junit:
            from twintrace.export.text_reports import write_junit

            write_junit(result, self.junit)
        if self.report == "markdown":
            self._print_text(result)
        if self.report == "html" or self.single_file:
            from twintrace.export.trace_page import write_trace_report

            echo(f"Report: {write_trace_report(result, self.single_file)}", error=self.report == "markdown")
        if self.report or self.single_file:
            sys.exit(code)
        if self._wants_text() and text:
            echo("\n".join(text(result)))
        elif self._wants_text() and not summary_only:
            self._print_text(result)
        else:
            shown = result.summary() if summary_only and is_a_trace else data
            echo_json(self._envelope(code, operation, data=shown, **beside(result)), compact=compact)
        sys.exit(code)

    def _save(self, envelope: Json) -> None:
        assert self.output
        if not save_output(self.output, envelope):
            echo(f"{self.output} is left as it was, since it holds results and this command has none.", error=True)

    def _print_text(self, result: object) -> None:
        from twintrace.export.text_reports import markdown

        if self.report or not sys.stdout.isatty():
            echo(markdown(result).rstrip("\n"))
            return
        from rich.console import Console
        from rich.markdown import Markdown

        Console().print(Markdown(harmless(markdown(result)), hyperlinks=False))

    def _fail(self, error: InvalidError, operation: str | None) -> NoReturn:
        message = str(error).encode(errors="replace").decode()
        envelope = self._envelope(
            error.exit_code,
            operation,
            summary=message[:4000],
            diagnostics={"code": error.code, "message": message, "details": {}},
        )
        if self.output:
            self._save(envelope)
        if self.junit:
            from twintrace.export.text_reports import write_junit_error

            write_junit_error(self.command, message, self.junit)
        if self._wants_text():
            echo(f"INVALID: {message}", error=True)
        else:
            echo_json(envelope)
        sys.exit(error.exit_code)


def plain_printer_options(command: Callable[..., None]) -> Callable[..., None]:
    """Passes them to the command as one `printer`. Those given to its group count too."""

    @click.option("--json", "form", flag_value="json", help="Print the JSON envelope.  [default when piped]")
    @click.option("--text", "form", flag_value="text", help="Print readable text.  [default on a terminal]")
    @click.option("--output", type=PATH, help="Also write the JSON envelope to this file.")
    @wraps(command)
    def with_printer(form: str | None, output: Path | None, **rest: Any) -> None:
        context = click.get_current_context()
        root, group = context.find_root(), (context.parent or context).params
        outputs = {output, group.get("output"), root.params.get("output")} - {None}
        if len(outputs) > 1:
            raise click.UsageError("--output is given twice, and takes only one value.")
        form, output = form or group.get("form") or None, next(iter(outputs), None)
        # It is written in place, so it may also be a pipe or a device.
        if output and output.is_file():
            check_replaceable(output, _SCHEMA.encode(), "the output of a command", "--output")
        report, junit, single_file = (rest.pop(name, None) for name in ("report", "junit", "single_file"))
        command(printer=Printer(str(root.invoked_subcommand), form, report, output, junit, single_file), **rest)

    return with_printer


def printer_options(command: Callable[..., None]) -> Callable[..., None]:
    """The same, for a result that can also be a report."""
    words = "Print Markdown, or write a web page."
    report_option = click.option("--report", type=click.Choice(["markdown", "html"]), help=words)
    return report_option(single_file_option(junit_option(plain_printer_options(command))))
