"""Daemons on other machines, and the jobs that they hold."""

import shlex
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from twintrace.cluster import download, jobs, runners
from twintrace.cluster.client import DaemonClient, Sink, relay
from twintrace.cluster.credentials import Credentials
from twintrace.cluster.daemon import credentials as local_credentials
from twintrace.cluster.endpoint import Endpoint, UnreachableError, parse_address
from twintrace.core.limits import SAVED_LIMIT
from twintrace.model.cluster import Runner, Status
from twintrace.model.cluster_requests import Cancel, Delivery, Discard, Download, Open, Opened, Stream, Submit, unpack
from twintrace.model.errors import InvalidError
from twintrace.model.records import Record
from twintrace.system.files import read_bytes


def connect(name: str, address: str | None = None, certificates: Path | None = None) -> tuple[Runner, Status]:
    """A runner that is known needs only its name. Nothing is saved unless it answers."""
    folder, is_known = runners.folder_of(name), name in runners.names()
    if address:
        host, port = parse_address(address)
    elif is_known:
        host, port = (earlier := runners.load(name)).host, earlier.port
    else:
        raise InvalidError(f"{name} is a new runner, so give its address: twintrace runner connect {name} HOST:PORT")
    if not certificates and not is_known and not local_credentials().authority.exists():
        raise InvalidError("give --certificates, the folder that `twintrace daemon certificates FOLDER` wrote there")
    credentials = Credentials(certificates or (folder if is_known else local_credentials().folder))
    status, runner = Endpoint(host, port, credentials).status(), Runner(name=name, host=host, port=port)
    credentials.copy_to(folder)
    runners.save(runner)
    return runner, status


def disconnect(name: str, *, forget: bool = False) -> None:
    """Its jobs go on. With `forget`, its address and our credentials for it are deleted."""
    runners.require_known(name)
    if forget:
        shutil.rmtree(runners.folder_of(name))
        return
    runner = runners.load(name)
    runner.connected = False
    runners.save(runner)


def list_runners() -> list[Runner]:
    return [runners.load(name) for name in runners.names()]


@contextmanager
def _calling(name: str, then: Sequence[str] = ()) -> Iterator[DaemonClient]:
    """`then` is the command that takes up the thread if the runner is lost."""
    try:
        yield DaemonClient(runners.endpoint_of(runners.load(name)))
    except UnreachableError as error:
        advice = f". The job may still be running; later, run `twintrace runner job {shlex.join(then)}`" if then else ""
        raise UnreachableError(f"runner {name}: {error}{advice}") from None


def start_command(name: str, command: Sequence[str], cwd: str | None = None) -> str:
    """Gives the id of a job that runs in the runner's own environment, with no shell."""
    with _calling(name) as line:
        job = line.ask(Open(), Opened).id
        line.log(Submit(id=job, kind="exec", command=list(command), shown=shlex.join(command), cwd=cwd))
    return job


def logs(name: str, job: str, sinks: dict[Stream, Sink], *, follow: bool = False) -> Record:
    with _calling(name, ["logs", name, job]) as line:
        return relay(line.follow, job, sinks, to_the_end=follow).job


def cancel(name: str, job: str) -> Record:
    with _calling(name, ["cancel", name, job]) as line:
        return line.ask(Cancel(job), Record)


def delivery_path(name: str, job: str) -> Path:
    return runners.folder_of(name) / "deliveries" / f"{jobs.folder_of(job).name}.json"


def fetch(name: str, job: str, sinks: dict[Stream, Sink]) -> Record:
    """Waits for a job that was sent from here, and brings back its files and its record. Then passes on its result."""
    runners.require_known(name)
    if not (path := delivery_path(name, job)).exists():
        raise InvalidError(f"no results of {job} are awaited here: it was not sent from here, or they have arrived")
    delivery = unpack(read_bytes(path, SAVED_LIMIT), Delivery)
    printed: list[bytes] = []

    def log(content: bytes) -> None:
        sinks["stderr"](download.localised(content, delivery))

    with _calling(name, ["fetch", name, job]) as line:
        ended = relay(line.follow, job, {"stderr": log}, to_the_end=True)
        if ended.job.details.get("has_results"):
            with tempfile.TemporaryFile() as file:
                while chunk := line.ask(Download(job, file.tell()), bytes):
                    file.write(chunk)
                file.seek(0)
                for note in download.take_results(file, delivery):
                    log(f"{note}\n".encode(errors="replace"))
        if ended.run:
            download.take_record(ended.run, name, job, delivery)
        relay(line.follow, job, {"stdout": printed.append}, to_the_end=False)
        line.log(Discard(job))
    path.unlink()
    sinks["stdout"](download.localised(b"".join(printed), delivery))
    return ended.job
