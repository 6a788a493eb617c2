"""No errors: none thrown, none logged, and no response that is one."""

import re
from typing import Any

from twintrace.judge.checks.context import CheckContext
from twintrace.judge.checks.error_identity import coarse_kind, error_kind, response_kind
from twintrace.judge.drawings import marked
from twintrace.judge.history import Findings, RawViolation

# The browser reports this as an error, though it only means that a notification came a frame late.
_HARMLESS = re.compile(r"^ResizeObserver loop")


def no_errors(context: CheckContext) -> Findings:
    thrown = [error.data for error in context.errors if _kind(error.data) == "thrown"]
    for error in context.errors:
        data = error.data
        if _HARMLESS.search(data["message"]) or data.get("blocked") or _echoes(data, thrown):
            continue
        drawing = marked(context=[("what set it off", context.box_acted_on(data["cause"]))], caption=data["message"])
        place = context.place_of(data["cause"])
        subject, former = _subject(data, place), f"{coarse_kind(data['message'])} from {place}"
        yield RawViolation(
            error,
            subject,
            _describe(data),
            drawing,
            doubtful=data.get("doubtful", False),
            former_subject=former if _kind(data) == "thrown" and former != subject else None,
        )
    if context.acts:
        yield None


def _kind(error: dict[str, Any]) -> str:
    return str(error.get("kind", "thrown"))


def _echoes(error: dict[str, Any], thrown: list[dict[str, Any]]) -> bool:
    """A framework may log an exception and then throw it again, which is one fault."""
    same_cause = (each["message"] for each in thrown if each["cause"] == error["cause"])
    return _kind(error) == "logged" and any(message in error["message"] for message in same_cause)


def _subject(error: dict[str, Any], place: str) -> str:
    """An exception or a refused write is known by the control that set it off too, so an old one hides no other.

    A warning or a failed read is not. It comes again with any render or visit, whatever caused that.
    """
    message = error["message"]
    if _kind(error) == "response":
        is_write = not message.startswith(("GET ", "HEAD ", "the "))
        return f"{response_kind(message)} from {place}" if is_write else response_kind(message)
    if _kind(error) == "logged":
        return f"logged {error_kind(message)}" if error["doubtful"] else f"logged {error_kind(message)} from {place}"
    return f"{error_kind(message)} from {place}"


def _describe(error: dict[str, Any]) -> str:
    message = error["message"].rstrip(".")
    if _kind(error) == "response":
        what = message
    elif _kind(error) == "logged":
        what = f"the page logged an error: {message}"
    elif error["rejection"]:
        what = f"a promise was rejected and nothing handled it: {message}"
    else:
        what = f"the page threw: {message}"
    return f"in a new tab at {error['tab']}, {what}" if error.get("tab") else str(what)
