"""Running a scenario for every combination of some settings, or with each of some patches."""

import itertools
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from twintrace.model.base import encode
from twintrace.model.errors import InvalidError
from twintrace.model.workload import Json
from twintrace.system.files import write_atomically
from twintrace.workload import overlays
from twintrace.workload import run as runs
from twintrace.workload.compare import saved_comparison, variant_plan, write_files
from twintrace.workload.matrix_parts import perform_parts
from twintrace.workload.plan import Plan
from twintrace.workload.request import Request
from twintrace.workload.rigs import variable_name
from twintrace.workload.series import Paired, Progress, series
from twintrace.workload.trace import (
    checkout_evidence,
    new_folder,
    plan_request,
    quietly,
    run_output,
    slug,
    write_summary,
)


def matrix(
    request: Request, axes: Mapping[str, Sequence[str]], output_dir: Path | None = None, progress: Progress = quietly
) -> Json:
    """Runs each combination of the axes' values once."""
    from twintrace.workload.matrix_parts import perform_parts

    if not axes or (request.repeat or 1) > 1:
        raise InvalidError("matrix needs at least one --axis, and runs each cell once, so it takes no --repeat")
    for name, values in axes.items():
        if not re.fullmatch(r"[A-Za-z0-9_-]+", name) or not values or not all(values):
            raise InvalidError(f"--axis {name} must be name=a,b, with a name of letters, digits, _ and -")
    plan = plan_request(request)
    folder = output_dir or new_folder(".homeboy/experiments", f"{plan.scenario}-matrix")
    choices = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    tasks = [_cell(plan, index, chosen) for index, chosen in enumerate(choices)]
    cells: list[Json] = []
    evidence = checkout_evidence(plan)
    with (
        series("trace", [plan], progress) as runner,
        overlays.apply_overlays(plan.overlays, keep=request.keep_overlay) as applied,
        perform_parts(runner, tasks) as outcomes,
    ):
        for index, (run, where) in enumerate(outcomes):
            assert isinstance(run, runs.Run)
            chosen, (label, (cell,)) = choices[index], tasks[index]
            path = folder / f"cell-{index + 1:03}-{label}" / "trace.json"
            write_atomically(path, encode(run_output(cell, run, applied, evidence).payload()))
            outcome = {"passed": not run.exit_code, "status": run.results.status, "exit_code": run.exit_code}
            places = {
                "artifact_path": run.path,
                "artifact_dir": run.path and str(Path(run.path).parent / "artifacts"),
                "output_path": str(path),
            }
            cells.append(
                {"index": index, "label": label, "axes": chosen}
                | outcome
                | places
                | where
                | ({"failure": run.results.failure} if run.results.failure else {})
            )
        result = _batch_result("trace.matrix", plan, folder, cells) | {
            "matrix_path": str(folder / "matrix.json"),
            "cell_count": len(cells),
        }
        result |= {"axes": [{"name": name, "values": list(values)} for name, values in axes.items()], "cells": cells}
        write_atomically(folder / "matrix.json", encode(result))
        write_summary(folder, result)
        runner.record.conclude(int(not result["passed"]))
    return result


def _cell(plan: Plan, index: int, chosen: dict[str, str]) -> tuple[str, list[Plan]]:
    label = slug("__".join(f"{name}-{chosen[name]}" for name in sorted(chosen)))
    variables = {variable_name(name): value for name, value in chosen.items()}
    variables |= {"CELL": str(index), "LABEL": label, "JSON": json.dumps(chosen)}
    environment = {f"HOMEBOY_TRACE_MATRIX_{name}": value for name, value in variables.items()}
    settings = plan.settings | chosen | {"trace_matrix": chosen}
    return label, [replace(plan, settings=settings, extra_environment=environment)]


def variant_matrix(
    request: Request, mode: Literal["single", "cumulative"], output_dir: Path, progress: Progress = quietly
) -> Json:
    """Each patch alone, or each prefix of them, in pairs of its own against the checkout."""
    plan = variant_plan(request)
    groups = [[each for each in plan.overlays if each.variant == name] for name in plan.variants] or [
        [each] for each in plan.overlays
    ]
    tasks: list[tuple[str, list[Plan]]] = []
    for place in range(len(groups)):
        overlays = [each for group in groups[place if mode == "single" else 0 : place + 1] for each in group]
        variants = {each.variant: plan.variants[each.variant] for each in overlays if each.variant}
        plans = [replace(plan, overlays=[], variants={}), replace(plan, overlays=overlays, variants=variants)]
        tasks.append(("+".join(variants or [each.patch.stem for each in overlays]), plans))
    rows: list[Json] = []
    with series("trace", [plan], progress) as runner, perform_parts(runner, tasks) as outcomes:
        for place, (paired, where) in enumerate(outcomes):
            assert isinstance(paired, Paired)
            label, (_, varied) = tasks[place]
            stem = slug(label) + (
                f"-{place + 1}" if label == "baseline" or any(slug(row["label"]) == slug(label) for row in rows) else ""
            )
            paths = (
                output_dir / (f"{stem}.baseline.json" if place else "baseline.aggregate.json"),
                output_dir / f"{stem}.aggregate.json",
            )
            result = saved_comparison(paired, plan.request, paths)
            write_files(output_dir, {f"{stem}.compare.json": result})
            files = {"aggregate_path": str(paths[1]), "compare_path": str(output_dir / f"{stem}.compare.json")}
            outcome = {
                "passed": not result.exit_code,
                "status": result.status,
                "exit_code": result.exit_code,
                "span_count": result.span_count,
            }
            rows.append(
                {
                    "label": label,
                    "variants": list(varied.variants),
                    "overlays": [str(each.patch) for each in varied.overlays],
                }
                | files
                | outcome
                | where
            )
        summary = _batch_result("trace.variant_matrix", plan, output_dir, rows)
        summary |= {
            "matrix": mode,
            "baseline_path": str(output_dir / "baseline.aggregate.json"),
            "run_count": len(rows),
            "runs": rows,
        }
        summary["exit_code"] = min((row["exit_code"] for row in rows if row["exit_code"]), default=0)
        write_summary(output_dir, summary)
        runner.record.conclude(summary["exit_code"], out=str(output_dir.absolute()))
    return summary


def _batch_result(command: str, plan: Plan, folder: Path, parts: list[Json]) -> Json:
    failures = sum(not part["passed"] for part in parts)
    names = {"command": command, "component": plan.component.id, "scenario_id": plan.scenario}
    outcome = {
        "passed": not failures,
        "status": "fail" if failures else "pass",
        "failure_count": failures,
        "exit_code": int(failures > 0),
    }
    return names | outcome | {"output_dir": str(folder), "summary_path": str(folder / "summary.md")}
