"""Tracing one scenario of a component: once, repeatedly, or only watching."""

import itertools
import os
import re
import time
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec.structs import replace

from twintrace.core.assertions import TemporalAssertion
from twintrace.model.base import convert
from twintrace.model.errors import InvalidError
from twintrace.model.workload import Aggregate, AppliedOverlay, Json, RunOutput
from twintrace.store.run_record import record_run
from twintrace.system.event_recorder import Recorder
from twintrace.system.files import read_configuration, write_atomically
from twintrace.system.git import checkout_state
from twintrace.workload import listing, overlays
from twintrace.workload import run as runs
from twintrace.workload.aggregate import aggregate, check_focus
from twintrace.workload.baselines import Baseline
from twintrace.workload.envelope import Additions
from twintrace.workload.plan import Plan, check_ready, installed_profiles, make_plan
from twintrace.workload.request import Request as Request
from twintrace.workload.series import Progress, recover, rig_guardrails, series, variant_guardrails
from twintrace.workload.surroundings import observing


def quietly(message: str) -> None:
    pass


def plan_request(request: Request, *, needs_scenario: bool = True) -> Plan:
    recover()
    if request.repeat is not None and request.repeat < 1:
        raise InvalidError("--repeat must be at least 1")
    return make_plan(request, needs_scenario=needs_scenario)


def _worse(comparison: Json | None) -> str:
    """How a run is worse than its saved baseline, if it is."""
    return "; ".join(comparison["reasons"]) if comparison and comparison["regression"] else ""


def trace(request: Request) -> RunOutput:
    plan = plan_request(request)
    baseline, evidence = Baseline(plan), checkout_evidence(plan)
    with series("trace", [plan], quietly) as runner:
        with overlays.apply_overlays(plan.overlays, keep=request.keep_overlay) as applied:
            run = runner.run(plan)
            comparison, hints = baseline.judge([run.results], lambda: runner.attempt(plan).results)
        output = run_output(plan, run, applied, evidence)
        output.baseline_comparison, output.hints = comparison, output.hints + hints
        if comparison and comparison["regression"]:
            output.passed, output.exit_code = False, 1
        runner.record.git_sha = evidence["checks"][0].get("sha")
        runner.record.conclude(2 if output.status == "error" else min(output.exit_code, 1), sentence=_worse(comparison))
    return output


def run_output(plan: Plan, run: runs.Run, applied: list[AppliedOverlay], evidence: Json) -> RunOutput:
    metadata, capability = plan.workload.trace_span_metadata, plan.runner.manifest.trace
    toolchain = [
        {
            "id": each.id,
            "label": each.label,
            "env": {key: plan.secrets.text(os.environ[key]) for key in each.env_keys if key in os.environ},
        }
        for each in (capability.toolchain_provenance if capability else ())
    ]
    return RunOutput(
        passed=not run.exit_code,
        status=run.results.status,
        component=plan.component.id,
        exit_code=run.exit_code,
        results=msgspec.Raw(run.envelope),
        artifact_path=run.path,
        artifacts=run.results.artifacts,
        rig_state=plan.rig_state,
        failure=run.failure,
        overlays=applied,
        hints=list(run.hints),
        profile=plan.secrets.value(plan.profile),
        evidence=evidence,
        span_summaries=[replace(span, metadata=metadata.get(span.id)) for span in run.results.span_results],
        toolchain=toolchain,
        secret_env=plan.secrets.record(),
        finished=run.results,
    )


def checkout_evidence(plan: Plan) -> Json:
    """How far the checkout is from one that others could have. That is recorded, and never refused."""
    state = checkout_state(plan.component.path)
    faults = {
        "is not in git": not state,
        "has uncommitted changes": state.pop("dirty", False),
        "has no upstream branch": state and "upstream" not in state,
        "is not level with its upstream": state.get("commits_ahead") or state.get("commits_behind"),
    }
    reasons = [f"the checkout {words}" for words, is_so in faults.items() if is_so]
    status = "dirty" if faults["has uncommitted changes"] else "non-canonical" if reasons else "ok"
    check = {"target": plan.component.id, "path": str(plan.component.path), "status": status, **state}
    return {"canonical": not reasons, "mode": "allow-local-toolchain", "reasons": reasons, "checks": [check]}


def trace_repeatedly(request: Request, progress: Progress = quietly) -> Aggregate:
    plan = plan_request(request)
    baseline, repeat = Baseline(plan), request.repeat or 1
    with series("trace", [plan], progress) as runner:
        with overlays.apply_overlays(plan.overlays, keep=request.keep_overlay) as applied:
            done = []
            for number in range(1, repeat + 1):
                progress(f"run {number} of {repeat}")
                done.append(runner.attempt(plan))
            comparison, hints = baseline.judge([run.results for run in done], lambda: runner.attempt(plan).results)
            of_variants = variant_guardrails(plan)
        result = aggregate(plan, done, rig_guardrails(plan) + of_variants)
        if result.passed:
            check_focus(list(request.focus_spans), {span.id for span in result.spans})
        result.overlays, result.baseline_comparison, result.hints = applied, comparison, [*done[-1].hints, *hints]
        if comparison and comparison["regression"]:
            result.passed, result.status, result.exit_code = False, "fail", 1
        runner.record.conclude(result.exit_code or 0, sentence=_worse(comparison))
    return result


def list_scenarios(request: Request) -> Json:
    plan = plan_request(request, needs_scenario=False)
    check_ready(plan)
    found, name = listing.list_scenarios(plan), plan.component.id
    return {"command": "trace.list", "component": name, "component_id": name, "count": len(found), "scenarios": found}


def list_profiles(rig: str | None = None) -> Json:
    profiles = [
        {"id": name, "rig_id": rig_id}
        | {key: value for key in ("component", "scenario") if (value := getattr(profile, key))}
        for rig_id, name, profile in installed_profiles(rig)
    ]
    heading = {"command": "trace.list.profiles", "component": "profiles", "component_id": "profiles"}
    return heading | {"count": len(profiles), "scenarios": [], "profiles": profiles}


def overlay_locks(*, cleanup: bool = False, force: bool = False) -> Json:
    locks = overlays.journals(undo=cleanup, force=force)
    if cleanup and (stuck := [each["lock_path"] for each in overlays.journals() if each["status"] == "stale"]):
        raise InvalidError(
            f"the patch in {stuck[0]} cannot be taken off, since its lines were edited; --force forgets it"
        )
    counts = {
        f"{status}_count": sum(each["status"] == status for each in locks) for status in ("active", "stale", "unknown")
    }
    return {"command": "trace.overlay-locks", "count": len(locks), **counts, "locks": locks}


def slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]", "-", text)[:120]


def new_folder(parent: str, name: str) -> Path:
    """Named for the time, and never one that exists."""
    stem = f"{slug(name)}-{time.strftime('%Y%m%d%H%M%S', time.gmtime())}"
    names = (Path(parent, f"{stem}-{number}" if number else stem) for number in itertools.count())
    return next(path for path in names if not path.exists())


def write_summary(folder: Path, result: object) -> None:
    from twintrace.report.markdown import render

    write_atomically(folder / "summary.md", render(result).encode())


def read_settings(path: Path) -> Json:
    """An object of typed settings."""
    return read_configuration(path, dict)


def read_assertions(path: Path) -> list[Json]:
    """A list of temporal assertions, or an object that has one as `temporal_assertions`, as an envelope does."""
    document = read_configuration(path, object)
    listed = document.get("temporal_assertions", [document]) if isinstance(document, dict) else document
    assertions = convert(listed, list[Json], str(path))
    if not assertions:
        raise InvalidError(f"{path} has no assertion")
    convert([{"id": "", **each} for each in assertions], list[TemporalAssertion], str(path))
    return assertions


def observe(request: Request, seconds: float, cancelled: Callable[[], bool] = lambda: False) -> Json:
    """Runs the request's probes and nothing else."""
    if not request.probes and not request.attach:
        raise InvalidError(
            "observe needs at least one of --tail-log, --watch-process and --probe", "validation.missing_argument"
        )
    plan = plan_request(request, needs_scenario=False)
    with (
        record_run("observe", plan.secrets.text, component_id=plan.component.id) as record,
        runs.run_folder(plan) as folder,
    ):
        recorder = Recorder()
        recorder.emit("trace", "passive.started")
        with observing(plan, recorder, folder) as verdicts:
            while not cancelled() and not recorder.excess and (left := seconds - recorder.now() / 1000) > 0:
                time.sleep(min(left, 0.05))
        recorder.emit("trace", "passive.finished")
        envelope, kept, duration = (
            runs.blank_envelope(plan, "observe"),
            plan.artifact_root / record.id / "1",
            recorder.now(),
        )
        results, _ = envelope.finish(
            Additions(
                recorder.events, recorder.epoch_ns, duration, plan.spans, verdicts, [], recorder.excess, plan.assertions
            ),
            folder,
        )
        runs.keep(plan, envelope, results, folder, kept)
        record.conclude(code := int(results.status != "pass"), artifacts=str(kept.parent))
    return {
        "command": "observe",
        "run_id": record.id,
        "component_id": plan.component.id,
        "status": results.status,
        "exit_code": code,
        "duration_ms": round(duration),
        "event_count": len(recorder.events),
        "artifact_path": str(kept / "trace.json"),
        "hints": [f"It was stopped: {recorder.excess}."] if recorder.excess else [],
    } | ({"failure": results.failure} if results.failure else {})
