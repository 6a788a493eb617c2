"""What kept a page from being tested, through no fault of its build: a script that we blocked, or a refused login.

Both builds meet such an obstacle, so comparing them shows nothing new, and the run would pass.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from urllib.parse import urlsplit

from twintrace.core.timeline import Event
from twintrace.core.words import listed
from twintrace.model.results import Recording
from twintrace.model.scenario import Scenario

LOG_IN_AGAIN = "the login may have expired, so log in again and give the new file to --storage-state"

# What Chromium and Firefox, and what WebKit, say of a global that does not exist.
_MISSING_GLOBAL = re.compile(r"ReferenceError: (?:([\w$]+) is not defined|Can't find variable: ([\w$]+))")
_MISTAKE = re.compile(r"\b(Type|Reference)Error: ")
_SIGN_IN_ROUTE = re.compile(r"\b((log|sign)[-_]?(in|on)|sso|oauth2?|authorize)\b", re.IGNORECASE)
# A shorter name may be a minifier's, and turns up in any address by chance.
_MIN_TELLING_NAME_LENGTH = 3


def mark_blocked_errors(timeline: list[Event], blocked_origins: Sequence[str]) -> None:
    """Sets `blocked` on each error that is the page's reaction to a request that we blocked."""
    hosts = {urlsplit(origin).hostname or "" for origin in blocked_origins}
    for error in _events(timeline, "page.error"):
        message = error.data["message"]
        # Only its message tells that an `import()` failed, and WebKit's does not say of what.
        names_import = "dynamically imported module" in message and any(f"//{host}" in message for host in hosts)
        is_webkit_import = bool(hosts) and message.endswith("Importing a module script failed.")
        if error.data.get("after") in hosts or names_import or is_webkit_import:
            error.data["blocked"] = True


def find_missing_library(recording: Recording, blocked_scripts: Sequence[str]) -> str | None:
    """Says so if the page plainly needed a script that was blocked. Whatever it did next is then no evidence."""
    blocks = [event.data for event in _events(recording.timeline, "page.blocked")]
    for block in blocks:
        if block["imported"]:
            return f"a module did not run, since it imports {_blocked(block['script'])}"
    needed = [block["script"] for block in blocks]
    for error in _events(recording.timeline, "page.error"):
        missing = _MISSING_GLOBAL.search(error.data["message"])
        if not missing:
            continue
        name = missing[1] or missing[2]
        for script in blocked_scripts if len(name) >= _MIN_TELLING_NAME_LENGTH else needed:
            if _could_define(script, name):
                return f"the page lacks {name}, which comes from {_blocked(script)}"
    return None


def explain_untested(scenario: Scenario, recordings: Sequence[Recording]) -> str | None:
    """Why replays of one build, in which nothing new was found, are still no pass. None if they are."""
    for recording in recordings:
        if reason := _refused_login(scenario, recording) or _failed_start(recording):
            return reason
    scripts = [event.data["script"] for each in recordings for event in _events(each.timeline, "page.blocked")]
    if scripts and _ignores_clicks(recordings):
        return f"no action had any effect, and the page asked for {_blocked(scripts[0])}"
    return None


def explain_interruption(scenario: Scenario, recording: Recording) -> str | None:
    """What may be the reason that a replay could not go on, with the option that helps."""
    if reason := _refused_login(scenario, recording) or _failed_start(recording):
        return reason
    hosts = dict.fromkeys(urlsplit(origin).hostname or "" for origin in recording.blocked)
    return f"requests to {listed(hosts)} were blocked, which --allow-host permits" if hosts else None


def _events(timeline: list[Event], key: str) -> Iterator[Event]:
    return (event for event in timeline if event.key == key)


def _errors_at_start(recording: Recording) -> Iterator[Event]:
    start = list(takewhile(lambda event: event.key != "action.start", recording.timeline))
    return (error for error in _events(start, "page.error") if not error.data.get("blocked"))


def _blocked(script: str) -> str:
    return f"{script}, which twintrace blocked; --allow-host {script.partition('/')[0]} permits it"


def _could_define(script: str, name: str) -> bool:
    """A library's global is nearly always named after it: `Vue`, `ReactDOM`, `L` for Leaflet. A few are signs."""
    if name in ("$", "_"):
        return True
    name = name.lower()
    words = re.findall(r"[a-z][a-z0-9]*", script.lower())
    return any(
        word.startswith(name) or (len(word) > _MIN_TELLING_NAME_LENGTH and name.startswith(word)) for word in words
    )


def _failed_start(recording: Recording) -> str | None:
    block = next(_events(recording.timeline, "page.blocked"), None)
    for error in _errors_at_start(recording):
        if block and _MISTAKE.search(error.data["message"]):
            message = error.data["message"].rstrip(".")
            return f"the page met {message} as it started without {_blocked(block.data['script'])}"
    return None


def _ignores_clicks(recordings: Sequence[Recording]) -> bool:
    """Whether something was clicked, and yet nothing ever changed. So it goes with Alpine or htmx missing."""
    events = [event for recording in recordings for event in recording.timeline]
    views = {event.data["view"] for event in events if event.source == "survey"}
    has_reacted = len(views) != 1 or any(event.key in ("network.sent", "page.loaded") for event in events)
    return not has_reacted and any(event.key == "dom.click" for event in events)


def _refused_login(scenario: Scenario, recording: Recording) -> str | None:
    """The page describes its entrance only when it was given a login."""
    entered = next(_events(recording.timeline, "page.entered"), None)
    if not entered or _SIGN_IN_ROUTE.search(scenario.path or ""):
        return None
    route = entered.data["route"]
    if entered.data["hasSignInForm"] or _SIGN_IN_ROUTE.search(route):
        return f"the page at {route} asks the user to sign in; {LOG_IN_AGAIN}"
    is_staged = scenario.network and any(each.status == 401 for each in scenario.network.routes)
    for error in _errors_at_start(recording):
        if error.data.get("status") == 401 and not is_staged:
            return f"{error.data['message']} as the page started; {LOG_IN_AGAIN}"
    return None
