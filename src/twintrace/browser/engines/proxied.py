"""What Firefox and WebKit share: a proxy in front, and a browser that is started for the settings of a visit."""

import io
import json
import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from twintrace.browser.engines import LOAD_SECONDS, EndlessNavigationError, Image, PageError, Visit
from twintrace.browser.engines.proxy import PING_PATH, Proxy
from twintrace.browser.guard import origin_of
from twintrace.model.errors import InvalidError
from twintrace.model.runs import BrowserIdentity, BrowserName
from twintrace.system.cleanup import guarded_folder
from twintrace.system.processes import Child

START_SECONDS = 60

# These would lead a browser to the user's desktop, settings or proxy.
_DESKTOP = ("XDG_", "GTK_", "GDK_", "WAYLAND_", "MOZ_", "DISPLAY")
_NO_DESKTOP_SERVICES = {
    "DBUS_SESSION_BUS_ADDRESS": "disabled:",
    "DBUS_SYSTEM_BUS_ADDRESS": "disabled:",
    "NO_AT_BRIDGE": "1",
}


class NavigatedError(Exception):
    """The document went away before it answered."""


class Proxied(ABC):
    name: BrowserName

    def __init__(self, executable: str, agent: str) -> None:
        self.usable, self.crashed = True, False
        self._executable = executable
        self._agent = agent
        self._proxy = Proxy()
        self._open = ExitStack()
        self._lock = threading.Lock()
        self._closed = False
        self._started_for: object = None
        self._log = Path()
        self._documents = self._answering_document = 0
        self._version = self._url = self._origin = ""

    @abstractmethod
    def _start(self, visit: Visit, home: Path) -> None: ...

    @abstractmethod
    def _wipe(self, visit: Visit) -> None: ...

    @abstractmethod
    def _load(self, visit: Visit) -> None: ...

    @abstractmethod
    def _evaluate(self, script: str, *, isolated: bool = False) -> str:
        """An `isolated` script has globals of its own, which the page and the agent have not touched."""

    @abstractmethod
    def _png(self) -> bytes: ...

    @property
    def identity(self) -> BrowserIdentity:
        return BrowserIdentity(name=self.name, version=self._version)

    def _spawn(self, command: Sequence[str], home: Path, environment: Mapping[str, str], **streams: Any) -> Child:
        kept = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(_DESKTOP) and not name.lower().endswith("_proxy")
        }
        private = {"HOME": str(home), "TMPDIR": str(home), **_NO_DESKTOP_SERVICES}
        with self._lock:
            self._check_open()
            with self._log.open("ab") as log:
                variables = {**kept, **private, **environment}
                child = Child(command, environment=variables, stderr=log, guard=self._guard, **streams)
            self._open.callback(child.stop)
        return child

    def _check_open(self) -> None:
        if self._closed:
            raise InvalidError("the browser was closed")

    def _died(self) -> InvalidError:
        self.usable = False
        message = f"the browser {self._executable} ended unexpectedly"
        # Once it has started, its log is about pages and not about why it would not start.
        log = self._log.read_text(errors="replace").strip() if not self._version and self._log.is_file() else ""
        return InvalidError(f"{message}: {log.splitlines()[-1]}" if log else message)

    def _crash(self) -> PageError:
        self.usable, self.crashed = False, True
        return PageError("the page crashed")

    def _hung(self, seconds: float) -> PageError:
        self.usable = False
        return PageError(f"the page did not answer for {seconds:g} s; it may be in an endless loop")

    def _stop(self) -> None:
        with self._lock:
            self._open.close()

    def close(self) -> None:
        was_closed, self._closed, self.usable = self._closed, True, False
        self._stop()
        if not was_closed:
            self._proxy.stop()

    def visit(self, visit: Visit) -> None:
        self._proxy.visit = None
        self._proxy.loads.let_go()
        settings = (visit.preferences, visit.viewport.device_scale_factor)
        if settings != self._started_for:
            self._stop()
            with self._lock:
                self._check_open()
                home, self._guard = guarded_folder()
                self._open.callback(self._guard.act)
            self._log, self._version, self._started_for = home / "browser.log", "", None
            try:
                self._start(visit, home)
            except OSError as error:
                raise InvalidError(f"cannot start {self.name} in {home.parent}: {error}") from None
            self._started_for = settings
        self._wipe(visit)
        self._proxy.documents.clear()
        self._proxy.failures.clear()
        self._proxy.visit, self._origin = visit, ""
        self._load(visit)

    def _arrived_at(self, url: str) -> None:
        # This is all that Firefox says of a tab whose process has died.
        if url == "about:blank" and self._proxy.visit:
            self.usable, self.crashed = False, True
        self._url = url
        self._documents += 1
        self._proxy.loads.let_go()

    def _state(self, caveat: str) -> None:
        if visit := self._proxy.visit:
            visit.caveats.add(caveat)

    def _imitate(self, **imitation: bool) -> None:
        """Until the next call. web/agent/imitation.ts says what each name means."""
        self.evaluate(f"__trace.imitate({json.dumps(imitation)})")

    def _unreachable(self, url: str, cause: str) -> PageError:
        """The browser only knows that the proxy hung up."""
        return PageError(f"{url} could not be loaded: {next(iter(self._proxy.failures.values()), cause)}")

    def evaluate(self, script: str) -> str:
        deadline = time.monotonic() + LOAD_SECONDS
        while time.monotonic() < deadline:
            self._check_origin()
            try:
                text = self._evaluate(script)
            except NavigatedError:
                continue
            finally:
                self._check_origin()
            self._answering_document = self._documents
            self._origin = self._origin or origin_of(self._url)
            return text
        self.usable = False
        raise EndlessNavigationError

    def _check_origin(self) -> None:
        if self._origin and origin_of(self._url) != self._origin:
            raise PageError(f"the page left for {origin_of(self._url)}")

    @property
    def loads(self) -> int:
        return self._proxy.loads.count

    def hold_loads(self) -> None:
        # A document that has come since would never finish loading.
        if self._documents == self._answering_document:
            self._proxy.loads.hold()

    def await_loads(self) -> bool:
        """Only one goes through. The page catches up and asks again, so two can never race."""
        self._reach_proxy()
        if was_any := self._proxy.loads.finish_one():
            self._reach_proxy()
        return was_any

    def _reach_proxy(self) -> None:
        """Sends something after whatever the page has asked for, and waits for the answer.

        It is a WebSocket, which neither a service worker nor the page's own timings see.
        """
        script = f"""new Promise((done) => {{
          const socket = new WebSocket("ws://127.0.0.1:{self._proxy.port}{PING_PATH}");
          socket.onopen = socket.onclose = () => {{ socket.close(); done(""); }};
        }}).catch(() => "")"""
        with suppress(NavigatedError):
            self._evaluate(script, isolated=True)

    def close_picker(self) -> None:
        """Only Chromium's pickers take the keys."""
        return

    def work_done(self) -> dict[str, float]:
        """Only Chromium tells."""
        return {}

    def screenshot(self, *, compact: bool = False) -> Image:
        png = self._png()
        if not compact:
            return Image("png", png)
        import PIL.Image

        jpeg = io.BytesIO()
        PIL.Image.open(io.BytesIO(png)).convert("RGB").save(jpeg, "JPEG", quality=80)
        return Image("jpeg", jpeg.getvalue())
