"""The list of commands in `twintrace --help`. Importing them all would take six times as long as reading their help."""

import ast
from collections.abc import Iterable
from pathlib import Path

import click


def _stand_in(command: str) -> click.Command:
    name = command.replace("-", "_")
    module = ast.parse(Path(__file__).with_name(f"{name}.py").read_bytes())
    function = next(each for each in module.body if isinstance(each, ast.FunctionDef) and each.name == name)
    return click.Command(command, help=ast.get_docstring(function))


def write_commands(commands: Iterable[str], context: click.Context, formatter: click.HelpFormatter) -> None:
    class InOrder(click.Group):
        def list_commands(self, ctx: click.Context) -> list[str]:
            return list(self.commands)

    InOrder(commands=list(map(_stand_in, commands))).format_commands(context, formatter)
