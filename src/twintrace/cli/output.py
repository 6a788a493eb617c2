"""Printing. Names and messages come from pages, so nothing in them may steer the terminal."""

import re
import sys

import click

from twintrace.model.base import encode

_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def harmless(text: str) -> str:
    return _CONTROLS.sub(lambda match: repr(match[0])[1:-1], text)


def echo(text: str, *, error: bool = False, heading: str = "", colour: str | None = None) -> None:
    click.echo((click.style(heading, fg=colour, bold=True) if heading else "") + harmless(text), err=error)


def echo_verdict(verdict: str, exit_code: int, sentence: str) -> None:
    echo(sentence, heading=f"{verdict.upper()}: ", colour=("green", "red", "yellow")[exit_code])


def echo_json(value: object, *, compact: bool = False) -> None:
    sys.stdout.buffer.write(encode(value, indent=-1 if compact else 2))
