"""The scenarios that a runner has."""

import shutil

import msgspec

from twintrace.model.base import decode
from twintrace.model.errors import InvalidError
from twintrace.model.workload import Json
from twintrace.system.event_recorder import Recorder
from twintrace.system.files import read_bytes
from twintrace.workload.plan import Plan
from twintrace.workload.rigs import scenario_of
from twintrace.workload.run import execute_runner, run_folder
from twintrace.workload.surroundings import private_folders


class _Listed(msgspec.Struct, omit_defaults=True):
    id: str
    source: str | None = None
    summary: str | None = None


class _Listing(msgspec.Struct):
    scenarios: list[_Listed]


def list_scenarios(plan: Plan) -> list[Json]:
    if not plan.runner.script:
        firsts = {scenario_of(file.name): file for file in reversed(plan.runner.files)}
        return [{"id": name, "source": str(file)} for name, file in reversed(firsts.items())]
    with run_folder(plan) as folder:
        environment, results = plan.environment(folder, listing=True), folder / "trace.json"
        with private_folders(plan, folder, environment):
            execution = execute_runner(plan, folder, environment, Recorder())
        content = read_bytes(results) if results.exists() else execution.stdout.encode()
        shutil.rmtree(folder)
    if execution.exit_code:
        raise InvalidError(
            plan.secrets.text(
                f"listing scenarios failed with {execution.exit_code}: {execution.stderr[-2000:].strip()}"
            )
        )
    listed: list[Json] = plan.secrets.value(
        msgspec.to_builtins(decode(content, _Listing, "the runner's list").scenarios)
    )
    return listed
