"""`--detach` and `--runner`, which every long command gets here. Nothing more is loaded until one is used."""

from pathlib import Path
from typing import Any

import click

_CAN_TRAVEL = ("run", "reduce", "replay", "explore", "trace", "bench", "perf")
_STAY_HERE = {"agent-task": ("run", "cook")}


def _travel_options() -> list[click.Option]:
    return [
        click.Option(["--runner"], metavar="NAME", help="Run it on this runner, and bring the results back."),
        click.Option(
            ["--send"], type=click.Path(path_type=Path), multiple=True, help="With --runner: a file or folder to add."
        ),
        click.Option(["--send-env"], metavar="NAME", multiple=True, help="With --runner: a variable to pass on."),
    ]


def _extend(kind: str, command: click.Command, options: list[click.Option]) -> None:
    if not (perform := command.callback) or any(each.name == "detach" for each in command.params):
        return
    options = [click.Option(["--detach"], is_flag=True, help="Make it a job of the daemon, and return."), *options]

    def perform_or_hand_over(**given: Any) -> Any:
        ours = [given.pop(str(option.name)) for option in options]
        if all(value in (None, False, ()) for value in ours):
            return perform(**given)
        from twintrace.cli.submit_job import hand_over

        return hand_over(kind, options, click.get_current_context())

    command.params += options
    command.callback = perform_or_hand_over


def with_job_options(name: str, command: click.Command) -> click.Command:
    if name in _CAN_TRAVEL:
        _extend(name, command, _travel_options())
    elif isinstance(command, click.Group):
        for word in _STAY_HERE.get(name, ()):
            if inner := command.commands.get(word):
                _extend(f"{name}.{word}", inner, [])
    return command
