"""Things that only one run may use at a time: a rig's resources, and blocks of ports."""

import hashlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from twintrace.model.errors import InvalidError
from twintrace.store.run_record import data_folder
from twintrace.system.locks import lock
from twintrace.workload.plan import Plan

_PORTS = range(20000, 61000, 1000)


def _lease(name: str) -> Path:
    return data_folder() / "leases" / hashlib.sha256(name.encode()).hexdigest()[:24]


@contextmanager
def leased(plan: Plan) -> Iterator[dict[str, str]]:
    """Gives the variables that tell the workload its ports."""
    resources = plan.rig.file.resources if plan.rig else {}
    names = {
        f"{kind} {plan.expand(str(each))}"
        for kind, listed in resources.items()
        if isinstance(listed, list)
        for each in listed
    }
    with ExitStack() as stack:
        for name in sorted(names | {f"lease {each}" for each in plan.workload.named_leases}):
            if not stack.enter_context(lock(_lease(name))):
                raise InvalidError(f"another run holds the resource {name}", "lease.held")
        ports = {}
        if size := plan.workload.port_range_size:
            base = next((base for base in _PORTS if stack.enter_context(lock(_lease(f"block {base}")))), None)
            if not base:
                raise InvalidError("other runs hold every block of ports", "lease.held")
            ports = {"HOMEBOY_INVOCATION_PORT_BASE": str(base), "HOMEBOY_INVOCATION_PORT_MAX": str(base + size - 1)}
        yield ports
