"""Making a command line a job: of the local daemon, or of a runner."""

import os
import shlex
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

from twintrace.cluster import daemon, runners
from twintrace.cluster.client import DaemonClient
from twintrace.cluster.connection import require_extra
from twintrace.cluster.endpoint import UnreachableError
from twintrace.model.cluster_requests import CHUNK_BYTES, Delivery, Discard, Open, Opened, Submit, Upload, pack
from twintrace.model.errors import InvalidError
from twintrace.remote.needs import Invocation as Invocation
from twintrace.remote.needs import Needs
from twintrace.remote.runners import delivery_path
from twintrace.system.files import write_atomically
from twintrace.system.secrets import Secrets


def _shown(invocation: Invocation) -> str:
    # Word by word, since quoting for the shell can split a secret.
    secrets = Secrets(invocation.options.get("secret_env", ()))
    return shlex.join(["twintrace", *map(secrets.text, invocation.words)])


def detach(invocation: Invocation) -> str:
    """Gives the id of a job that runs in this folder and this environment."""
    require_extra()
    line, shown, share = DaemonClient(daemon.endpoint()), _shown(invocation), invocation.share
    job = Submit(
        id=line.ask(Open(), Opened).id,
        kind=invocation.kind,
        command=["twintrace", *invocation.words],
        shown=shown,
        cwd=str(Path.cwd()),
        environment=dict(os.environ),
        is_local=True,
        share=share,
    )
    line.log(job)
    return job.id


def _prepared(line: DaemonClient, runner: str, invocation: Invocation, opened: Opened) -> Submit:
    needs = Needs(invocation, opened.root)
    job = Submit(
        id=opened.id,
        kind=invocation.kind,
        command=["twintrace", *needs.argv],
        shown=_shown(invocation),
        cwd=f"{opened.root}{Path.cwd()}",
        environment=needs.environment,
        share=invocation.share,
        outputs=needs.outputs,
    )
    with tempfile.TemporaryFile() as file:
        needs.upload.write(file)
        file.seek(0)
        for chunk in iter(partial(file.read, CHUNK_BYTES), b""):
            line.log(Upload(job.id, chunk))
    delivery = Delivery(root=opened.root, outputs=needs.outputs, sent=needs.sent)
    write_atomically(delivery_path(runner, job.id), pack(delivery))
    return job


def send(runner: str, invocation: Invocation) -> str:
    """Gives the id of a job on the runner, which has the files that it needs. `runners.fetch` brings the results."""
    line = DaemonClient(runners.endpoint_of(runners.load(runner)))
    opened = line.ask(Open(), Opened)
    try:
        job = _prepared(line, runner, invocation, opened)
    except UnreachableError:
        raise
    except BaseException:
        with suppress(InvalidError):
            line.log(Discard(opened.id))
        raise
    line.log(job)
    return job.id
