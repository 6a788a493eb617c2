"""Reaching a Dask scheduler, always with mutual TLS."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from twintrace.cluster.credentials import Credentials
from twintrace.model.errors import InvalidError

if TYPE_CHECKING:
    from distributed import Client, Security

SCHEDULER_VARIABLE = "TWINTRACE_SCHEDULER"
CERTIFICATES_VARIABLE = "TWINTRACE_CERTIFICATES"


def require_extra() -> None:
    if missing := [name for name in ("distributed", "cryptography") if not find_spec(name)]:
        raise InvalidError(
            f"the daemon and runners need {' and '.join(missing)}; in twintrace's clone, run: pip install '.[cluster]'"
        )


def security(credentials: Credentials) -> "Security":
    from distributed import Security

    credentials.check()
    files = {"cert": credentials.certificate, "key": credentials.key}
    roles = {
        f"tls_{role}_{kind}": str(path) for role in ("scheduler", "worker", "client") for kind, path in files.items()
    }
    return Security(require_encryption=True, tls_ca_file=str(credentials.authority), **roles)  # type: ignore[no-untyped-call]


def client_from_environment() -> "Client | None":
    """A new client of the cluster that this job runs on, for the caller to close.

    There is none outside a job, nor for a job that has its machine to itself, whose work must stay in one place.
    """
    address, folder = os.environ.get(SCHEDULER_VARIABLE), os.environ.get(CERTIFICATES_VARIABLE)
    if not address or not folder:
        return None
    require_extra()
    from distributed import Client

    try:
        return Client(address, security=security(Credentials(Path(folder))), set_as_default=False, timeout=30)  # type: ignore[no-untyped-call]
    except OSError as error:
        raise InvalidError(f"cannot reach this job's cluster at {address}: {error}") from None
