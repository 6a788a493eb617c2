"""The list of commands in the help."""

import subprocess
import sys

import click

from twintrace import api
from twintrace.cli import twintrace


def test_the_help_lists_what_the_commands_say_of_themselves_and_loads_none():
    script = (
        "import sys; from twintrace.cli import twintrace; twintrace([], standalone_mode=False); print(*sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    listed = dict(line.split(None, 1) for line in printed.partition("Commands:\n")[2].splitlines()[:-1])
    context = click.Context(twintrace)
    assert list(listed) == twintrace.list_commands(context)
    for name, summary in listed.items():
        assert " ".join(twintrace.get_command(context, name).help.split()).startswith(summary.removesuffix("..."))
        assert f"twintrace.cli.{name.replace('-', '_')}" not in printed.split()


def test_every_name_of_the_api_is_found():
    assert [getattr(api, name).__name__ for name in api.__all__] == api.__all__
