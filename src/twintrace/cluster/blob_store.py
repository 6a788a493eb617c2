"""The scheduler's part in spreading: it holds a command's archives, and says when the command is over."""

import asyncio
from dataclasses import dataclass, field

from distributed import Scheduler, SchedulerPlugin


@dataclass
class _Command:
    client: str
    archives: dict[str, bytes] = field(default_factory=dict)
    ended: asyncio.Event = field(default_factory=asyncio.Event)


class BlobStore(SchedulerPlugin):
    """Archives are not Dask's data: that is lost with its worker, and draws every task to whoever has it first."""

    name = "twintrace-depot"
    idempotent = True

    def __init__(self) -> None:
        self._commands: dict[str, _Command] = {}

    async def start(self, scheduler: Scheduler) -> None:
        handlers = (self.begin, self.put, self.get, self.until_ended, self.end)
        scheduler.handlers.update({f"twintrace_{handler.__name__}": handler for handler in handlers})

    def begin(self, command: str, client: str) -> None:
        self._commands[command] = _Command(client)

    def put(self, command: str, digest: str, packed: bytes) -> None:
        self._commands[command].archives[digest] = packed

    def get(self, command: str, digest: str) -> bytes:
        return self._commands[command].archives[digest]

    async def until_ended(self, command: str) -> None:
        if found := self._commands.get(command):
            await found.ended.wait()

    def end(self, command: str) -> None:
        if found := self._commands.pop(command, None):
            found.ended.set()

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        """That is all that is heard of a command that was killed."""
        for command in [name for name, each in self._commands.items() if each.client == client]:
            self.end(command)
