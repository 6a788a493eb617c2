"""What makes two failures of a scenario the same one, so that shrinking a patch does not drift to another fault.

Half of a rename fails a test suite just as the real bug does, with the same exit code. They differ in what is printed,
on either stream, so a failure is also known by the lines that a passing run does not print.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from twintrace.workload.run import Run

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
# Frames, and the source that they quote, change with harmless hunks too.
_FRAMES = re.compile(r'^\s+at .*$|^\s*File ".*(\n {4}.*)?$|^.*\n\s*[~^]+\s*$', re.MULTILINE)
_INCIDENTAL = re.compile(
    r"""(?<![\w.])/[^\s'"]*/                                # the folders of an absolute path
    | (:|\bline\ )\d+ | \b0x[0-9a-f]+ | \b(?=[a-f-]*\d)[0-9a-f-]{8,}\b   # places, addresses, hashes and dates
    | \d+\.\d+ | \b\d+\ ?(ms|s|%)(?!\w) | \b\d{4,}\b        # times, and ports or pids
    | \b\d+\ (passed|passing|failed|failing|skipped|tests?|total|errors?|warnings?|items?|examples?|failures?)\b,?
    | (?<=\bok\ )\d+ | ^\s*\d+\) | [=_-]{3,}                # a test's number, and rules of any length""",
    re.VERBOSE,
)
# How the usual runners name a failed test: pytest, unittest, Go, Vitest, TAP, Cargo, Jest, Node and RSpec.
_FAILED_TEST = re.compile(
    r"(FAILED|ERROR) \S+(::|\.py)|(FAIL|ERROR): \S|FAIL\s|not ok\b|test \S+ \.\.\. FAILED|[●✕✖] \S|rspec \S"
)
_EXCEPTION = re.compile(r"(E )?[\w.]*(Error|Exception)\b.*:|panic:")


def _lines(run: Run) -> set[str]:
    messages = [each.message or "" for each in run.results.assertions if each.status != "pass"]
    text = _COLOUR.sub("", "\n".join([run.stdout, run.stderr, run.results.failure or "", *messages]))
    lines = (" ".join(_INCIDENTAL.sub(" ", line).split()) for line in _FRAMES.sub("", text).splitlines())
    return {line for line in lines if re.search(r"\w\w", line)}


def _failed_assertions(run: Run) -> frozenset[str]:
    return frozenset(each.id for each in run.results.assertions if each.status != "pass")


class FailureSignature(NamedTuple):
    status: str
    exit_code: int
    assertions: frozenset[str]
    usual: set[str]
    """What the scenario prints when it passes."""
    lines: set[str] | None
    """The other lines that every failing run printed. None if a temporal assertion failed, whose id says it all."""
    names_tests: bool
    """Then only the lines that name a failed test or an exception count."""
    is_noisy: bool
    """The failing runs also printed lines of their own, so a line that is new shows nothing."""

    @classmethod
    def of(cls, passing: Run, failing: Sequence[Run]) -> "FailureSignature":
        first, usual = failing[0], _lines(passing)
        names_tests = any(map(_FAILED_TEST.match, _lines(first) - usual))
        printed = [_telling_lines(run, usual, names_tests) for run in failing]
        common = set.intersection(*printed)
        assertions = _failed_assertions(first)
        lines = None if assertions & first.temporal_ids else common
        is_noisy = any(each != common for each in printed)
        return cls(first.results.status, first.exit_code, assertions, usual, lines, names_tests, is_noisy)

    def matches(self, run: Run) -> bool:
        """A run may show only some of the failure, as when a patch has two bugs. It may show nothing else."""
        if (run.results.status, run.exit_code) != (self.status, self.exit_code):
            return False
        if not _is_part(_failed_assertions(run), self.assertions):
            return False
        if self.lines is None:
            return True
        printed = _telling_lines(run, self.usual, self.names_tests)
        return self.lines <= printed if self.is_noisy else _is_part(printed, self.lines)


def _telling_lines(run: Run, usual: set[str], names_tests: bool) -> set[str]:
    lines = _lines(run) - usual
    return {line for line in lines if _FAILED_TEST.match(line) or _EXCEPTION.match(line)} if names_tests else lines


def _is_part(some: frozenset[str] | set[str], whole: frozenset[str] | set[str]) -> bool:
    return some <= whole and bool(some) == bool(whole)
