"""Printing. Names and messages come from pages, so nothing in them may steer a terminal or a CI service."""

import re
import sys

import click

from twintrace.core.display import harmless
from twintrace.model.base import encode

# JSON escapes only the controls of ASCII. These are the rest, in UTF-8, and the mark of a command to a CI service.
_LEFT_BY_JSON = re.compile(rb"\xc2[\x80-\x9f]|\xe2\x80[\xa8-\xae]|\xe2\x81[\xa6-\xa9]|#(?=#\w*\[)")


def echo(text: str, *, error: bool = False, heading: str = "", colour: str | None = None) -> None:
    click.echo((click.style(heading, fg=colour, bold=True) if heading else "") + harmless(text), err=error)


def echo_verdict(verdict: str, exit_code: int, sentence: str) -> None:
    echo(sentence, heading=f"{verdict.upper()}: ", colour=("green", "red", "yellow")[exit_code])


def echo_json(value: object, *, compact: bool = False) -> None:
    content = encode(value, indent=-1 if compact else 2)
    # These two take a fraction of the search's time.
    if b"##" in content or not content.isascii():
        content = _LEFT_BY_JSON.sub(lambda match: b"\\u%04x" % ord(match[0].decode()), content)
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()
