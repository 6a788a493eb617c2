"""Asking a daemon's routes, which takes no Dask."""

import http.client
import ssl
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urlsplit

import msgspec

from twintrace.cluster.credentials import Credentials
from twintrace.core.credentials import mask_argument
from twintrace.model.cluster import Status, format_address
from twintrace.model.cluster_requests import MAX_ANSWER_BYTES
from twintrace.model.errors import InvalidError

Answer = TypeVar("Answer")


class UnreachableError(InvalidError):
    """A daemon did not answer, which says nothing about its jobs."""


class _Refusal(msgspec.Struct):
    message: str


def parse_address(text: str) -> tuple[str, int]:
    try:
        parts = urlsplit(text if "://" in text else f"https://{text}")
        if parts.scheme == "https" and parts.hostname and parts.port and parts.hostname.encode("idna"):
            return parts.hostname, parts.port
    except ValueError:
        pass
    shown = mask_argument(text)
    raise InvalidError(f"`{shown}` is not HOST:PORT; `twintrace daemon status` on that machine gives the address")


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int
    credentials: Credentials

    @property
    def address(self) -> str:
        return format_address(self.host, self.port)

    def get(self, route: str, shape: type[Answer], timeout_seconds: float) -> Answer:
        return self.exchange(route, msgspec.json.Decoder(shape).decode, timeout_seconds)

    def exchange(
        self,
        route: str,
        read: Callable[[bytes], Answer],
        timeout_seconds: float,
        posted: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Answer:
        context = self.credentials.context()
        try:
            with closing(
                http.client.HTTPSConnection(self.host, self.port, timeout=timeout_seconds, context=context)
            ) as connection:
                connection.request("GET" if posted is None else "POST", route, posted, headers or {})
                response = connection.getresponse()
                body = response.read(MAX_ANSWER_BYTES)
                if response.length and len(body) < MAX_ANSWER_BYTES:
                    raise http.client.IncompleteRead(body, response.length)
        except TimeoutError:
            raise UnreachableError(f"{self.address} did not answer within {timeout_seconds:g} s") from None
        except ssl.SSLEOFError:
            raise UnreachableError(f"{self.address} hung up") from None
        except ssl.SSLError as error:
            raise InvalidError(
                f"{self.address} and the certificates in {self.credentials.folder} do not belong together "
                f"({error.reason})"
            ) from None
        except (OSError, http.client.HTTPException) as error:
            raise UnreachableError(f"cannot reach {self.address}: {getattr(error, 'strerror', '') or error}") from None
        if response.status == http.client.BAD_REQUEST:
            with suppress(ValueError):
                raise InvalidError(msgspec.json.decode(body, type=_Refusal).message)
        if response.status != http.client.OK:
            raise InvalidError(f"{self.address} answered {response.status}: {body[:300].decode(errors='replace')}")
        try:
            return read(body)
        except ValueError as error:
            raise InvalidError(f"{self.address} gave an answer that this twintrace cannot read: {error}") from None

    def status(self, timeout_seconds: float = 15) -> Status:
        return self.get("/status", Status, timeout_seconds)
