"""Giving a command's work to the cluster's workers, when the command is a daemon job. Otherwise Dask is not loaded."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from twintrace.cluster.connection import SCHEDULER_VARIABLE, client_from_environment
from twintrace.model.errors import InvalidError
from twintrace.system.pool import Job, Pool, Result, WorkerSpec


def has_cluster() -> bool:
    return bool(os.environ.get(SCHEDULER_VARIABLE))


@contextmanager
def spread(
    spec: WorkerSpec[Job, Result], local_width: int, most: int | None, log: Callable[[str], None]
) -> Iterator[Pool[Job, Result]]:
    if not (client := client_from_environment()):
        raise InvalidError(f"{SCHEDULER_VARIABLE} is set, but this is no daemon job; unset it")
    from twintrace.cluster.pool import ClusterPool

    with closing(client), closing(ClusterPool(client, spec, local_width=local_width, most=most, log=log)) as pool:
        yield pool
