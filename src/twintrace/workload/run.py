"""One run of a scenario: from a new run folder to a finished envelope among the kept artifacts."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import msgspec

from twintrace.core.words import counted
from twintrace.model.errors import InvalidError, known
from twintrace.model.workload import Artifact, Json, Results
from twintrace.system.cleanup import Guard, removing
from twintrace.system.event_lines import event_pipe
from twintrace.system.event_recorder import Recorder
from twintrace.system.execution import Execution, execute
from twintrace.system.files import write_atomically
from twintrace.system.memory import SHORTAGE, require_memory, share_one_heap
from twintrace.system.paths import data_folder, made_data_folder
from twintrace.system.processes import KILLED
from twintrace.workload.envelope import Additions, Envelope, locate
from twintrace.workload.measures import process_usage
from twintrace.workload.plan import Plan
from twintrace.workload.rigs import scenario_of
from twintrace.workload.surroundings import experimenting, observing, private_folders

_UNKNOWN_SCENARIO = 3
_MIN_ROOM = 256 * 1024
_LEFT_OUT = ("HOMEBOY_TRACE_HELPER_DIR", "HOMEBOY_RUNTIME_")


class Run(msgspec.Struct, frozen=True):
    results: Results
    envelope: bytes
    exit_code: int
    path: str = ""
    """Its kept `trace.json`."""
    failure: Json | None = None
    hints: tuple[str, ...] = ()
    was_killed: bool = False
    """By SIGKILL, which no program raises by a fault of its own, and not for passing one of our limits."""
    usage: dict[str, float] = {}
    """Its wall time, processor time and peak memory."""
    is_stamped: bool = False
    """Whether any of its events got its time from us."""
    temporal_ids: frozenset[str] = frozenset()
    stdout: str = ""
    stderr: str = ""


@contextmanager
def run_folder(plan: Plan) -> Iterator[Path]:
    """What is still there afterwards is evidence of a failure, and stays. A run that is cut short leaves nothing."""
    folder = made_data_folder() / "work" / os.urandom(6).hex()
    with Guard(removing(folder)) as guard:
        try:
            (folder / "artifacts").mkdir(parents=True)
            yield folder
        except (KeyboardInterrupt, SystemExit):
            guard.act()
            raise
        finally:
            if folder.is_dir() and not folder.is_symlink():
                plan.secrets.scrub(folder)
                with suppress(OSError):
                    (folder / "artifacts").rmdir()
                    folder.rmdir()


def run_once(plan: Plan, kept: Path, follow: Callable[[Callable[[], str]], None]) -> Run:
    """`follow` is given a function that says how far the run has come."""
    share_one_heap()
    require_memory()
    with run_folder(plan) as folder:
        environment, faults = plan.environment(folder), list[str]()
        with experimenting(plan, environment), private_folders(plan, folder, environment):
            recorder = Recorder()
            follow(lambda: _so_far(recorder))
            environment |= {"TWINTRACE_EVENTS": str(folder / "events"), "TWINTRACE_EPOCH_NS": str(recorder.epoch_ns)}
            with (
                observing(plan, recorder, folder) as of_probes,
                event_pipe(folder / "events", recorder, faults.append) as emitted,
            ):
                execution = execute_runner(plan, folder, environment, recorder)
                duration = recorder.now()
            artifacts = _collect(plan, folder, execution)
        _check_room(folder)
        # That is no fault of the workload's, and so no outcome of the run.
        if recorder.excess is SHORTAGE:
            raise InvalidError(SHORTAGE)
        written = (folder / "trace.json").exists()
        was_killed = execution.exit_code in KILLED and not execution.timed_out and not recorder.excess
        envelope = blank_envelope(plan, plan.scenario)
        # The kill may have come halfway through the file, and is then the cause to tell.
        with suppress(InvalidError) if was_killed else nullcontext():
            envelope = Envelope.read(folder / "trace.json") if written else envelope
        error = recorder.excess and f"the runner was stopped: {recorder.excess}"
        has_evidence = written or bool(emitted or faults) or not plan.needs_evidence
        error = error or _error(plan, execution, envelope.status == "pass", has_evidence)
        error = error or next(iter(faults), None)
        events = sorted(emitted + recorder.events, key=lambda event: event.t_ms)
        ours = Additions(events, recorder.epoch_ns, duration, plan.spans, of_probes, artifacts, error, plan.assertions)
        results, last_key = envelope.finish(ours, folder)
        results, content = keep(plan, envelope, results, folder, kept)
    code = (
        0
        if results.status == "pass"
        else execution.exit_code
        if execution.exit_code > 0 and not execution.timed_out
        else 1
    )
    failure = None
    if execution.exit_code:
        failure = {"component_id": plan.component.id, "scenario_id": plan.scenario, "exit_code": code}
        failure |= {
            "stderr_excerpt": "\n".join(plan.secrets.text(execution.stderr).splitlines()[-20:]),
            "artifact_root": str(kept),
        }
        failure |= {"last_observed_homeboy_event": last_key} if last_key else {}
        failure |= {"path_override": str(plan.component.path)} if plan.component.overridden else {}
    return Run(
        results,
        content,
        code,
        str(kept / "trace.json"),
        failure,
        _hints(plan) if code else (),
        was_killed,
        usage=process_usage(execution),
        is_stamped=bool(events),
        temporal_ids=frozenset([*envelope.temporal_ids, *(each.id for each in plan.assertions)]),
        stdout=plan.secrets.text(execution.stdout),
        stderr=plan.secrets.text(execution.stderr),
    )


def _check_room(folder: Path) -> None:
    """A workload that could not write its results must be neither blamed nor believed."""
    disk = shutil.disk_usage(folder)
    # Some blocks are kept for root, and some file systems give no sizes.
    if disk.total and (disk.free if os.geteuid() else disk.total - disk.used) < _MIN_ROOM:
        shutil.rmtree(folder, ignore_errors=True)
        raise InvalidError(f"the disk of {data_folder()} is full; `twintrace runs prune --apply` removes old runs")


def _so_far(recorder: Recorder) -> str:
    latest = [(event.t_ms, event.key) for event in recorder.events[-1:]]
    latest += [(t_ms, key.decode(errors="replace")) for t_ms, line in recorder.lines[-1:] for key in line.split()[:1]]
    events = counted(len(recorder.events) + len(recorder.lines), "event")
    return f"{events}, latest {max(latest)[1]}" if latest else events


def blank_envelope(plan: Plan, scenario: str) -> Envelope:
    return Envelope(
        msgspec.json.encode({"component_id": plan.component.id, "scenario_id": scenario, "status": "pass"}), ""
    )


def execute_runner(plan: Plan, folder: Path, environment: dict[str, str], recorder: Recorder) -> Execution:
    try:
        if command := plan.runner.command(plan.scenario):
            return execute(
                command,
                plan.component.path,
                environment,
                folder,
                plan.request.timeout,
                recorder=recorder,
                own_memory=plan.measures_memory,
            )
        names = known(scenario_of(file.name) for file in plan.runner.files)
        code, message = _UNKNOWN_SCENARIO, f'{plan.component.id} has no scenario "{plan.scenario}" (known: {names})'
    except OSError as error:
        code, message = 127, f"cannot start {error.filename}: {error.strerror}"
    return Execution(0, code, False, 0, 0, 0, "", message)


def _error(plan: Plan, execution: Execution, claims_pass: bool, has_evidence: bool) -> str | None:
    code = execution.exit_code
    if not execution.pid:
        return execution.stderr
    if execution.timed_out:
        return f"the runner was stopped after {plan.request.timeout:g} s"
    if code < 0 or (code and claims_pass):
        return f"the runner exited with {code}" if code > 0 else f"the runner was killed by signal {-code}"
    return None if has_evidence else "the runner wrote no results file and emitted no event, so it proved nothing"


def _collect(plan: Plan, folder: Path, execution: Execution) -> list[Artifact]:
    for name, output in (("stdout.log", execution.stdout), ("stderr.log", execution.stderr)):
        if output:
            (folder / name).write_text(plan.secrets.text(output), encoding="utf-8")
    artifacts = [Artifact("Trace attachments", "artifacts/trace-attachments.json")] if plan.attachments else []
    for number, entry in enumerate(plan.experiment.artifacts, 1):
        source = Path(plan.expand(entry if isinstance(entry, str) else entry.path))
        if not source.exists():
            raise InvalidError(f"the experiment's artifact {source} does not exist")
        name = f"artifacts/experiment-{number}-{source.name}"
        (shutil.copytree if source.is_dir() else shutil.copyfile)(source, folder / name)
        artifacts.append(Artifact(source.name if isinstance(entry, str) else entry.label, name))
    return artifacts


def keep(plan: Plan, envelope: Envelope, results: Results, folder: Path, kept: Path) -> tuple[Results, bytes]:
    """Moves the run folder among the kept artifacts. The results then name each artifact where it is."""
    places = [locate(each.path, folder) or Path(each.path) for each in results.artifacts]
    moved = [kept / place.relative_to(folder) if place.is_relative_to(folder) else place for place in places]
    results.artifacts = [
        msgspec.structs.replace(each, path=str(place)) for each, place in zip(results.artifacts, moved, strict=True)
    ]
    if "artifacts" in envelope.members:
        envelope.members["artifacts"] = msgspec.Raw(
            bytes(envelope.members["artifacts"]).replace(os.fsencode(folder), os.fsencode(kept))
        )
    # It is copied as it is encoded, masked, wrapped in the command's envelope and indented.
    size = sum(len(member) for member in envelope.members.values() if isinstance(member, msgspec.Raw))
    require_memory(size * (12 if plan.secrets else 4))
    content = msgspec.json.encode(envelope.members | ({"rig": plan.rig_state} if plan.rig_state else {}))
    if plan.secrets:
        plan.secrets.scrub(folder)
        content = msgspec.json.encode(plan.secrets.value(msgspec.json.decode(content)))
        results = msgspec.convert(plan.secrets.value(msgspec.to_builtins(results)), Results)
    write_atomically(folder / "trace.json", content)
    kept.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(folder, kept)
    # The paths that a failing workload printed should still lead somewhere.
    if results.status != "pass":
        folder.symlink_to(kept)
    return results, content


def _hints(plan: Plan) -> tuple[str, ...]:
    runner = plan.runner
    files = [file for file in runner.files if scenario_of(file.name) == plan.scenario]
    files += (
        [runner.folder / runner.manifest.trace.extension_script]
        if runner.folder and runner.manifest.trace and runner.manifest.trace.extension_script
        else []
    )
    text = b"".join(file.read_bytes() for file in files if file.is_file())
    needed = [
        name for name in _LEFT_OUT if name.encode() in text and not any(key.startswith(name) for key in os.environ)
    ]
    return tuple(
        f"The workload uses {name}, which comes with Homeboy's own libraries and is not set by twintrace."
        for name in needed
    )
