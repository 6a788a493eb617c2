"""No uncaught errors or unhandled rejections."""

import re

from twintrace.judge.checks.trail import Trail
from twintrace.judge.drawings import marked
from twintrace.judge.history import Breach, Findings

# The browser reports this as an error, though it only means that a notification came a frame late.
_HARMLESS = re.compile(r"^ResizeObserver loop")
_NETWORK = re.compile(r"Failed to fetch|Network ?Error", re.IGNORECASE)


def error_kind(message: str) -> str:
    """The message without what differs between builds or runs: minified names, numbers, and the names of files."""
    message = re.sub(r"\S*/\S+", "_", message)
    return re.sub(r"(?<![\w$'])[\w$]{1,2}(?=[.(]| is not)|\d+", "_", message)[:120]


def no_errors(trail: Trail) -> Findings:
    for error in trail.errors:
        message = error.data["message"]
        if _HARMLESS.search(message) or (trail.blocked and _NETWORK.search(message)):
            continue
        how = "a promise was rejected and nothing handled it" if error.data["rejection"] else "the page threw"
        subject = f"{error_kind(message)} from {trail.place_of(error.data['cause'])}"
        drawing = marked(context=[("what set it off", trail.box_acted_on(error.data["cause"]))], caption=message)
        yield Breach(error, subject, f"{how}: {message.rstrip('.')}", drawing)
    if trail.acts:
        yield None
