"""The names of the Python API. `docs/python-api.md` is the manual.

A module is loaded when its name is first used, so that a command pays only for what it runs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from twintrace.activity.queries import list_activity, show_activity, watch_activity
    from twintrace.builds.init import init
    from twintrace.core.paired import Rules
    from twintrace.explore.exploration import explore
    from twintrace.export.formats import export
    from twintrace.export.text_reports import junit, markdown
    from twintrace.model.errors import InvalidError
    from twintrace.scenarios.accept import accept
    from twintrace.scenarios.config import Access
    from twintrace.scenarios.folders import report, verify
    from twintrace.scenarios.record import record
    from twintrace.scenarios.reduce import reduce
    from twintrace.scenarios.run import replay, run
    from twintrace.scenarios.suite import run_suite
    from twintrace.tasks.cook import cook
    from twintrace.tasks.run import Assignment, run_task
    from twintrace.timing.bench import bench
    from twintrace.timing.perf import perf
    from twintrace.workload.compare import compare_files, compare_targets, compare_variant, reduce_patch
    from twintrace.workload.matrix import matrix, variant_matrix
    from twintrace.workload.trace import Request, observe, trace, trace_repeatedly

__all__ = [
    "Access",
    "Assignment",
    "InvalidError",
    "Request",
    "Rules",
    "accept",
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
    "record",
    "reduce",
    "reduce_patch",
    "replay",
    "report",
    "run",
    "run_suite",
    "run_task",
    "show_activity",
    "trace",
    "trace_repeatedly",
    "variant_matrix",
    "verify",
    "watch_activity",
]
_MODULES = {
    "Access": "scenarios.config",
    "Assignment": "tasks.run",
    "InvalidError": "model.errors",
    "Request": "workload.trace",
    "Rules": "core.paired",
    "accept": "scenarios.accept",
    "bench": "timing.bench",
    "compare_files": "workload.compare",
    "compare_targets": "workload.compare",
    "compare_variant": "workload.compare",
    "cook": "tasks.cook",
    "explore": "explore.exploration",
    "export": "export.formats",
    "init": "builds.init",
    "junit": "export.text_reports",
    "list_activity": "activity.queries",
    "markdown": "export.text_reports",
    "matrix": "workload.matrix",
    "observe": "workload.trace",
    "perf": "timing.perf",
    "record": "scenarios.record",
    "reduce": "scenarios.reduce",
    "reduce_patch": "workload.compare",
    "replay": "scenarios.run",
    "report": "scenarios.folders",
    "run": "scenarios.run",
    "run_suite": "scenarios.suite",
    "run_task": "tasks.run",
    "show_activity": "activity.queries",
    "trace": "workload.trace",
    "trace_repeatedly": "workload.trace",
    "variant_matrix": "workload.matrix",
    "verify": "scenarios.folders",
    "watch_activity": "activity.queries",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"twintrace.{_MODULES[name]}"), name)
