"""What is set up around one run of a workload: its observers, its experiment and its private folders."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path

import msgspec

from twintrace.core.assertions import AssertionResult
from twintrace.model.base import encode
from twintrace.model.errors import InvalidError
from twintrace.model.rigs import FileWatch, RigStep
from twintrace.model.workload import Json
from twintrace.system.cleanup import Guard, scratch_folder
from twintrace.system.event_recorder import Recorder
from twintrace.system.files import write_atomically
from twintrace.workload.checks import shell
from twintrace.workload.plan import Plan


@contextmanager
def observing(plan: Plan, recorder: Recorder, folder: Path) -> Iterator[list[AssertionResult]]:
    """Probes and attachments. The list is filled afterwards with asserted statuses, and probes that saw nothing."""
    watched = {probe.path for probe in plan.probes if isinstance(probe, FileWatch)}
    probes = plan.probes + [
        FileWatch(each.target) for each in plan.attachments if each.kind == "fswatch" and each.target not in watched
    ]
    observations: list[Json] = []

    def observe(phase: str) -> None:
        for attachment in plan.attachments:
            status, data = attachment.observe()
            recorder.emit(f"attach.{attachment.kind}", f"{phase}.{status}", **data)
            observations.append(
                {
                    "phase": phase,
                    "elapsed_ms": recorder.now(),
                    "attachment": {"kind": attachment.kind, "target": attachment.shown},
                    "status": status,
                    "data": data,
                }
            )

    probing: AbstractContextManager[list[AssertionResult]] = nullcontext([])
    if probes:
        from twintrace.workload.probes import running

        probing = running(probes, recorder, plan.expand, folder / "artifacts", plan.request.timeout, plan.cwd)
    with probing as verdicts:
        observe("before")
        yield verdicts
    observe("after")
    if observations:
        write_atomically(folder / "artifacts/trace-attachments.json", encode(observations))


@contextmanager
def experimenting(plan: Plan, environment: dict[str, str]) -> Iterator[None]:
    def perform(phase: str, steps: list[RigStep]) -> Iterator[str]:
        for step in steps:
            ours = {"HOMEBOY_TRACE_EXPERIMENT": str(plan.request.experiment), "HOMEBOY_TRACE_EXPERIMENT_PHASE": phase}
            variables = environment | ours | {name: plan.expand(value) for name, value in step.env.items()}
            cwd = Path(plan.cwd or "", plan.expand(step.cwd)) if step.cwd else plan.cwd
            code, output = shell(plan.expand(step.command), cwd, variables)
            if code:
                yield plan.secrets.text(f"the experiment's {phase} step `{step.command}` exited with {code}: {output}")

    with ExitStack() as stack:
        if plan.experiment.setup:
            # If we are killed, no teardown runs to end the servers that the set-up started.
            environment |= stack.enter_context(Guard()).mark
        try:
            for failure in perform("setup", plan.experiment.setup):
                raise InvalidError(failure)
            yield
        finally:
            failures = list(perform("teardown", plan.experiment.teardown))
    if failures:
        raise InvalidError(failures[0])


@contextmanager
def private_folders(plan: Plan, folder: Path, environment: dict[str, str]) -> Iterator[None]:
    """Private folders for an extension. They are near the root, since a socket's path must be short."""
    if not plan.runner.script:
        yield
        return
    with scratch_folder("tt-") as private:
        context = {
            "id": folder.name,
            "state_dir": f"{private}/state",
            "tmp_dir": f"{private}/tmp",
            "artifact_dir": f"{folder}/artifacts",
        }
        for name in ("state", "tmp"):
            Path(private, name).mkdir()
        environment |= {f"HOMEBOY_INVOCATION_{name.upper()}": value for name, value in context.items()}
        environment |= {
            "HOMEBOY_INVOCATION_CONTEXT_JSON": msgspec.json.encode(context).decode(),
            "TMPDIR": context["tmp_dir"],
        }
        yield
