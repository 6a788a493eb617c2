"""The command line: parse, call the API, print. A command's module is loaded only when it is used."""

import atexit
import gc
import signal
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import click

from twintrace import __version__
from twintrace.cli.job_options import with_job_options
from twintrace.cli.output import echo, echo_json
from twintrace.cli.repeats import refuse_repeats
from twintrace.cli.streams import OutputError, check_standard_streams
from twintrace.core.credentials import mask_urls
from twintrace.core.display import printable
from twintrace.model.errors import InvalidError
from twintrace.system.signals import unwind_when_told_to_end

COMMANDS = (
    *("demo", "init", "explore", "record", "run", "reduce", "replay", "perf", "trace", "bench", "rig"),
    *("accept", "report", "export", "serve", "validate", "verify", "fixtures", "doctor"),
    *("activity", "runs", "daemon", "runner", "agent-task", "worktree"),
)
_LENIENTLY: dict[str, Any] = {"resilient_parsing": True, "ignore_unknown_options": True}


def _leave_error(context: click.Context, message: str) -> None:
    if path := context.meta.get("junit"):
        from twintrace.export.text_reports import write_junit_error

        # The first error is the one to tell, and it may be that this very file cannot be written.
        with suppress(InvalidError):
            write_junit_error(str(context.invoked_subcommand), message, path)


def _refuse(context: click.Context, message: str) -> NoReturn:
    message = printable(mask_urls(message))
    _leave_error(context, message)
    echo(f"INVALID: {message}", error=True)
    if context.meta.get("json"):
        echo_json({"verdict": "invalid", "sentence": message})
    context.exit(2)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        from twintrace.cli.command_list import write_commands

        write_commands(COMMANDS, ctx, formatter)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = cmd_name.replace("-", "_")
        if cmd_name not in COMMANDS:
            return None
        return with_job_options(cmd_name, getattr(import_module(f"twintrace.cli.{name}"), name))

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        ctx.meta["invocation"] = (command, list(rest))
        if command and not ctx.resilient_parsing:
            refuse_repeats(command, name, rest, ctx)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            echo("Interrupted.", error=True)
            ctx.exit(128 + signal.SIGINT)
        except click.UsageError as error:
            command, arguments = ctx.meta.get("invocation", (None, []))
            if command:
                # The mistake may have stopped the parser before it came to --junit.
                command.make_context(ctx.invoked_subcommand, arguments, ctx, **_LENIENTLY)
            message = mask_urls(error.format_message())
            _leave_error(ctx, message)
            if message != error.format_message():
                raise click.UsageError(message, error.ctx) from None
            raise
        except (InvalidError, OSError) as error:
            _refuse(ctx, str(error))
        except UnicodeEncodeError as error:
            # Only a name from the system can hold bytes that are not text, and no result has room for those.
            around = error.object[max(0, error.start - 100) : error.end + 100]
            _refuse(ctx, f'a name in "{around}" is not UTF-8; rename it')


@click.group(cls=_Commands, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="twintrace %(version)s")
@click.option("--output", type=click.Path(path_type=Path), hidden=True)
@click.option("--artifact-root", type=click.Path(path_type=Path), hidden=True)
@click.pass_context
def twintrace(context: click.Context, /, **for_subcommands: Path | None) -> None:
    """Replay two builds through the same steps, and shrink what broke to the least that shows it."""
    if not context.invoked_subcommand:
        echo(context.get_help())


def main() -> None:
    # Loading modules and timelines makes many objects and few cycles, and none need be collected on the way out.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    unwind_when_told_to_end()
    try:
        check_standard_streams()
        try:
            twintrace(prog_name="twintrace")
        finally:
            sys.stdout.flush()
    except OutputError as error:
        echo(f"INVALID: cannot write to standard output: {error}", error=True)
        sys.exit(2)
    except Exception:
        # Python's own code for this is 1, which would read as a failure of the build.
        sys.excepthook(*sys.exc_info())
        sys.exit(3)
