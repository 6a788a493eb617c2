"""Suites as XML, with only the elements and attributes that both Jenkins and GitLab read."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from twintrace.core.display import printable

Outcome = Literal["passed", "failure", "error", "skipped"]


class JUnitCase(NamedTuple):
    name: str
    outcome: Outcome = "passed"
    message: str = ""
    details: str = ""
    milliseconds: float | None = None


class JUnitSuite(NamedTuple):
    name: str
    checks: list[JUnitCase]


def conclude_suite(name: str, checks: Iterable[JUnitCase], outcome: Outcome, sentence: str) -> JUnitSuite:
    """A suite that is red exactly when the command's `outcome` is, whatever its checks say one by one."""
    if outcome == "passed":
        checks = (each._replace(outcome="skipped") if each.outcome in ("failure", "error") else each for each in checks)
    listed = list(checks)
    is_told = any(each.outcome == outcome for each in listed)
    return JUnitSuite(name, listed if is_told else [JUnitCase("verdict", outcome, sentence), *listed])


def stopped(name: str, message: str) -> JUnitSuite:
    return conclude_suite(name, [], "error", message)


def _totals(checks: list[JUnitCase]) -> dict[str, str]:
    counts = Counter(each.outcome for each in checks)
    return {"tests": str(len(checks)), "failures": str(counts["failure"]), "errors": str(counts["error"])}


def document(suites: Iterable[JUnitSuite]) -> bytes:
    suites = list(suites)
    root = Element("testsuites", _totals([each for suite in suites for each in suite.checks]), name="twintrace")
    # GitLab keeps only one of the cases that share a name, which could be the one that passed.
    seen: Counter[tuple[str, str]] = Counter()
    for suite in suites:
        group, skipped = printable(suite.name), sum(each.outcome == "skipped" for each in suite.checks)
        parent = SubElement(root, "testsuite", {"name": group} | _totals(suite.checks), skipped=str(skipped))
        for check in suite.checks:
            name = printable(check.name)
            seen[group, name] += 1
            name += f" ({seen[group, name]})" if seen[group, name] > 1 else ""
            seconds = f"{(check.milliseconds or 0) / 1000:.3f}"
            case = SubElement(parent, "testcase", name=name, classname=group, time=seconds)
            words = printable("\n".join(filter(None, [check.message, check.details])))
            if check.outcome != "passed":
                SubElement(case, check.outcome, message=printable(check.message)).text = words
            elif words:
                SubElement(case, "system-out").text = words
    indent(root)
    content: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return content + b"\n"
