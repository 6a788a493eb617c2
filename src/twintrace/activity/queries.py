"""What twintrace is doing and has done, here and on connected runners. Nothing here writes or starts anything."""

import os
import time
from collections.abc import Callable
from typing import TypeVar

from twintrace.activity.report import listing, showing
from twintrace.activity.snapshot import Census
from twintrace.model.activity import SCHEMA, ActivityItem, Report, Watched
from twintrace.model.errors import InvalidError
from twintrace.model.records import RunnerJobs
from twintrace.store import database
from twintrace.system.paths import data_folder

Result = TypeVar("Result")

_TIMEOUT_VARIABLE = "HOMEBOY_READONLY_PROBE_TIMEOUT_SECONDS"
_MAX_LIMIT = 10**9


def _ask_runners(wanted: bool) -> list[RunnerJobs] | None:
    is_off = os.environ.get("HOMEBOY_ACTIVITY_FEDERATE_RUNNERS", "").strip().lower() in ("0", "false", "no", "off")
    if is_off or not wanted:
        return None
    if not os.path.lexists(data_folder() / "runners"):
        return []
    from twintrace.cluster.federation import ask_runners

    seconds = os.environ.get(_TIMEOUT_VARIABLE, "").strip() or "15"
    if not seconds.isascii() or not seconds.replace(".", "", 1).isdigit() or not 0 < float(seconds) < 10**6:
        raise InvalidError(f"{_TIMEOUT_VARIABLE} is `{seconds}`, but must be a positive number of seconds")
    return ask_runners(float(seconds))


def _from_census(answers: list[RunnerJobs] | None, read: Callable[[Census, str | None], Result]) -> Result:
    """If the store cannot be read, `read` gets what the runners said, and the reason."""
    remote = [job for answer in answers or () for job in answer.jobs]
    try:
        with database.reading() as store:
            return read(Census(store, remote), None)
    except InvalidError as error:
        with database.empty() as store:
            return read(Census(store, remote), str(error))


def list_activity(limit: int = 20, *, everything: bool = False, runners: bool = True) -> Report:
    """With `everything`, items are in full, and stale ones and closed worktrees take their place by time."""
    answers, limit = _ask_runners(runners), min(max(1, limit), _MAX_LIMIT)
    return _from_census(
        answers, lambda census, error: listing(census, limit, answers, everything=everything, store_error=error)
    )


def show_activity(identifier: str, *, runners: bool = True) -> Report:
    """Takes the id of a run, an agent task, a cook, a job or a worktree. Runners are asked only if it is not here."""
    name = identifier.encode(errors="replace").decode()

    def find(census: Census, error: str | None) -> tuple[ActivityItem | None, str | None]:
        identity = census.identity_of(name)
        return census.item(identity) if identity else None, error

    answers = None
    item, error = _from_census(None, find)
    if not item and (answers := _ask_runners(runners)):
        item, error = _from_census(answers, find)
    if item:
        return showing(item, answers, error)
    doubts = [*filter(None, [error]), *(f"{each.runner_id}: {each.error}" for each in answers or () if each.error)]
    raise _NotFoundError(name, doubts)


class _NotFoundError(InvalidError):
    def __init__(self, name: str, doubts: list[str]) -> None:
        where = (
            f", as far as can be told ({'; '.join(doubts)})" if doubts else "; `twintrace activity` lists what there is"
        )
        super().__init__(f"no run, task, job or worktree has the id `{name}`{where}")
        self.doubts = doubts


def watch_activity(
    identifier: str,
    *,
    timeout: float | None = None,
    interval: float = 2,
    notify: bool = False,
    on_poll: Callable[[str], None] = lambda line: None,
) -> Watched:
    """Returns when the work has ended, or after `timeout` seconds. A runner that falls silent is waited for."""
    began, polls = time.monotonic(), 1
    item, doubt = show_activity(identifier).items[0], ""
    while True:
        waited = time.monotonic() - began
        on_poll(
            f"{waited:.0f} s: {item.id} {doubt or item.state}"
            + (f": {item.progress}" if item.progress and not doubt else "")
        )
        if not item.is_active or (timeout is not None and waited >= timeout):
            break
        time.sleep(interval if timeout is None else min(interval, timeout - waited))
        polls += 1
        try:
            item, doubt = show_activity(identifier).items[0], ""
        except _NotFoundError as error:
            if not error.doubts:
                raise
            doubt = f"cannot be seen ({'; '.join(error.doubts)})"
    result = Watched(
        schema=SCHEMA,
        command="activity.watch",
        id=identifier,
        state=item.state,
        reconciled=False,
        terminal=not item.is_active,
        timed_out=item.is_active,
        waited_secs=round(waited, 3),
        poll_count=polls,
        item=item,
        next_actions=[action.command for action in item.next_actions],
    )
    if notify:
        from twintrace.system.notifications import send_notification

        result.notify = send_notification(f"{item.id} {'is still ' if item.is_active else ''}{item.state}")
    return result
