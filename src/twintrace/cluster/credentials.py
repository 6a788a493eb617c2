"""The files with which each side of a connection proves itself."""

import os
import shlex
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from twintrace.model.errors import InvalidError
from twintrace.system.files import read_bytes


def write_privately(path: Path, content: bytes) -> None:
    """Nobody else can read it, even for a moment."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    path.unlink(missing_ok=True)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(content)


@dataclass(frozen=True)
class Credentials:
    folder: Path
    role: Literal["client", "daemon"] = "client"

    @property
    def authority(self) -> Path:
        return self.folder / "ca.pem"

    @property
    def certificate(self) -> Path:
        return self.folder / f"{self.role}.pem"

    @property
    def key(self) -> Path:
        return self.folder / f"{self.role}.key"

    @property
    def files(self) -> tuple[Path, ...]:
        return self.authority, self.certificate, self.key

    def check(self) -> None:
        for path in self.files:
            if not path.is_file():
                raise InvalidError(
                    f"{self.folder} has no {path.name}; `twintrace daemon certificates FOLDER` "
                    "on the daemon's machine writes what a caller needs"
                )
        if self.key.stat().st_mode & 0o077:
            raise InvalidError(f"others can read {self.key}; run `chmod 600 {shlex.quote(str(self.key))}`")

    def context(self) -> ssl.SSLContext:
        self.check()
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if self.role == "daemon" else ssl.PROTOCOL_TLS_CLIENT)
        # The authority signs for this one cluster, so its signature says more than a host's name would.
        context.check_hostname = False
        context.verify_mode = ssl.CERT_REQUIRED
        try:
            context.load_verify_locations(self.authority)
            context.load_cert_chain(self.certificate, self.key)
        except OSError as error:
            raise InvalidError(f"the certificates in {self.folder} cannot be used: {error}") from None
        return context

    def copy_to(self, folder: Path) -> None:
        for name, content in {path.name: read_bytes(path) for path in self.files}.items():
            write_privately(folder / name, content)
