"""Installing, listing and checking rigs."""

from twintrace.core.credentials import mask_urls
from twintrace.model.errors import InvalidError
from twintrace.model.workload import Json
from twintrace.system.secrets import Secrets
from twintrace.workload import checks, rig_install
from twintrace.workload.rigs import load_rig, rig_ids


def install_rigs(source: str, *, identifier: str | None = None, every: bool = False, reinstall: bool = False) -> Json:
    sources = rig_install.install(source, identifier=identifier, every=every, reinstall=reinstall)
    installed = [{"id": name, "path": each.rig_path, "linked": each.linked} for name, each in sources.items()]
    return {"command": "rig.install", "source": mask_urls(source), "installed": installed}


def list_rigs() -> Json:
    """One that cannot be read is listed with its fault, and hides none of the others."""
    rows: list[Json] = []
    for name in rig_ids():
        try:
            file = load_rig(name).file
            rows.append({"id": name, "description": file.description, "components": list(file.components)})
        except InvalidError as error:
            rows.append({"id": name, "error": str(error)})
    return {"command": "rig.list", "count": len(rows), "rigs": rows}


def check_rig(identifier: str) -> Json:
    rig = load_rig(identifier)
    steps = checks.mask_failures(checks.check_rig(rig), Secrets(rig.secret_names()))
    passed = all(step.passed for step in steps)
    outcome = {"success": passed, "status": "pass" if passed else "fail", "exit_code": 0 if passed else 2}
    return {"command": "rig.check", "rig_id": identifier, **outcome, "steps": steps}
