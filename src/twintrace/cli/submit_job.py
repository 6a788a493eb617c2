"""What a long command does when it is given `--detach` or `--runner`."""

import os
import sys
from collections.abc import Iterator
from itertools import islice
from typing import Any

import click

from twintrace.cli.job_output import cancelling, exit_as, print_started, sinks
from twintrace.cli.output import echo
from twintrace.model.errors import InvalidError
from twintrace.remote import runners, submit
from twintrace.system.secrets import check_variables


def _without(ours: list[click.Option], command: click.Command, typed: list[str]) -> Iterator[str]:
    """A word that is another option's value, or that belongs to the user's own command, stays."""
    options = {name: each for each in command.params if isinstance(each, click.Option) for name in each.opts}
    words = iter(typed)
    for word in words:
        name, equals, _ = word.partition("=")
        if option := options.get(name):
            values = list(islice(words, 0 if equals or option.is_flag or option.count else option.nargs))
            yield from () if option in ours else (word, *values)
            continue
        yield word
        if word == "--" or not command.context_settings.get("allow_interspersed_args", True):
            yield from words


def _invocation(kind: str, ours: list[click.Option], context: click.Context) -> submit.Invocation:
    root, names = context.find_root(), kind.split(".")
    before = {name: value for name, value in root.params.items() if value}
    words = [f"--{name.replace('_', '-')}={value}" for name, value in before.items()]
    words += [*names, *_without(ours, context.command, root.meta["invocation"][1][len(names) - 1 :])]
    options: dict[str, Any] = context.params | {name: context.params.get(name) or before[name] for name in before}
    # Those commands choose by whether they print to a terminal, which a job does not.
    if "form" in options and not options["form"] and sys.stdout.isatty():
        words.insert(words.index(names[-1]) + 1, "--text")
    return submit.Invocation(kind, words, options)


def _hand_over(invocation: submit.Invocation) -> None:
    options = invocation.options
    check_variables(options.get("secret_env", ()), "--secret-env")
    # One that is set but empty can be sent.
    check_variables([name for name in options.get("send_env", ()) if name not in os.environ], "--send-env")
    is_enveloped = "form" in options and options["form"] != "text" and not sys.stdout.isatty()
    as_json = is_enveloped or options.get("form") == "json" or bool(options.get("as_json"))
    if (runner := options.get("runner")) is None:
        print_started(submit.detach(invocation), None, "logs", as_json=as_json)
        return
    job = submit.send(runner, invocation)
    if options["detach"]:
        print_started(job, runner, "fetch", as_json=as_json)
        return
    echo(f"Job {job} on {runner}.", error=True)
    with cancelling(lambda: runners.cancel(runner, job), f"twintrace runner job fetch {runner} {job}"):
        exit_as(runners.fetch(runner, job, sinks()))


def hand_over(kind: str, ours: list[click.Option], context: click.Context) -> None:
    given = context.params
    if (given.get("send") or given.get("send_env")) and not given["runner"]:
        raise click.UsageError("--send and --send-env need --runner.")
    try:
        _hand_over(_invocation(kind, ours, context))
    except InvalidError as error:
        if "form" not in given:
            raise
        from twintrace.cli.envelope import Printer

        def fail(cause: InvalidError = error) -> None:
            raise cause

        # Scripts expect an envelope from these commands, whatever went wrong.
        Printer(kind.partition(".")[0], given["form"] or None, None, given.get("output"), given.get("junit")).perform(
            fail
        )
