"""Printing. Names and messages come from pages, so nothing in them may steer the terminal."""

import re
import sys

import click

from twintrace.model.base import encode
from twintrace.model.results import EXIT_CODES, Verdict

_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def echo(text: str, *, error: bool = False, heading: str = "", colour: str | None = None) -> None:
    text = _CONTROLS.sub(lambda match: repr(match[0])[1:-1], text)
    click.echo((click.style(heading, fg=colour, bold=True) if heading else "") + text, err=error)


def echo_verdict(verdict: Verdict, sentence: str) -> None:
    echo(sentence, heading=f"{verdict.upper()}: ", colour=("green", "red", "yellow")[EXIT_CODES[verdict]])


def echo_json(value: object) -> None:
    sys.stdout.buffer.write(encode(value))
