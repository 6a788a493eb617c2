"""Showing names and messages that come from a page, a workload or a file, so that they stay text."""

import re
import shlex

STEERING = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff"
"""For a character class: what moves a cursor or reorders a line, and what no file can hold. Not a tab or line feed."""

_STEERING = re.compile(f"[{STEERING}]")
# CI services obey such lines in a job's log: GitHub's `::name::` and `##[name]`, and their like in Azure and TeamCity.
_LOG_COMMAND = re.compile(r"^[^\S\n]*:(?=:)|#(?=#\w*\[)", re.MULTILINE)


def _escaped(match: re.Match[str]) -> str:
    return ascii(match[0])[1:-1]


def printable(text: str) -> str:
    return _STEERING.sub(_escaped, text)


def one_line(text: str) -> str:
    """So that no part of it can pass for a line of ours."""
    return printable(" ".join(text.splitlines()))


def harmless(text: str) -> str:
    """For a terminal or a log."""
    return _LOG_COMMAND.sub(r"\g<0>\\", printable(text))


def command_on(name: str, path: object, *options: str) -> str:
    """One of ours, for pasting into a shell. The path is never taken for an option."""
    return shlex.join(["twintrace", name, f"./{path}" if str(path).startswith("-") else str(path), *options])
