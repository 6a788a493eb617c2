"""One typed function for each job. `docs/python-api.md` is the manual.

A module is loaded when its name is first used, so that a command pays only for what it runs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from twintrace.api.access import Access
    from twintrace.api.activity import list_activity, show_activity, watch_activity
    from twintrace.api.comparing import compare_files, compare_targets, compare_variant, reduce_patch
    from twintrace.api.cooking import cook
    from twintrace.api.exploring import explore
    from twintrace.api.exporting import export
    from twintrace.api.initialising import init
    from twintrace.api.matrices import matrix, variant_matrix
    from twintrace.api.reducing import reduce
    from twintrace.api.reports import junit, markdown
    from twintrace.api.running import replay, run
    from twintrace.api.suites import run_suite
    from twintrace.api.tasks import Assignment, run_task
    from twintrace.api.timing import bench, perf
    from twintrace.api.tracing import Request, observe, trace, trace_repeatedly
    from twintrace.core.paired import Rules
    from twintrace.model.errors import InvalidError

__all__ = [
    "Access",
    "Assignment",
    "InvalidError",
    "Request",
    "Rules",
    "bench",
    "compare_files",
    "compare_targets",
    "compare_variant",
    "cook",
    "explore",
    "export",
    "init",
    "junit",
    "list_activity",
    "markdown",
    "matrix",
    "observe",
    "perf",
    "reduce",
    "reduce_patch",
    "replay",
    "run",
    "run_suite",
    "run_task",
    "show_activity",
    "trace",
    "trace_repeatedly",
    "variant_matrix",
    "watch_activity",
]
_HOMES = (
    *("activity", "tracing", "comparing", "matrices", "timing", "running", "suites", "reducing", "exploring"),
    *("reports", "exporting", "initialising", "tasks", "cooking"),
)


def __getattr__(name: str) -> object:
    for home in _HOMES if name in __all__ else ():
        if hasattr(module := import_module(f"{__name__}.{home}"), name):
            return getattr(module, name)
    raise AttributeError(name)
