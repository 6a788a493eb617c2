"""WebKitGTK, in a small program of our own, on a screen that nobody sees."""

import io
import json
import os
import secrets
import select
import struct
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import psutil

from twintrace.browser.engines import LOAD_SECONDS, OUTSIDE, SILENCE_SECONDS, PageError, TouchPhase, Visit
from twintrace.browser.engines.pipes import is_ready, write_to_browser
from twintrace.browser.engines.proxied import START_SECONDS, NavigatedError, Proxied
from twintrace.model.errors import InvalidError
from twintrace.model.keys import Key
from twintrace.model.scenario import Mode
from twintrace.model.survey import Position

_ENVIRONMENT = {
    "GDK_BACKEND": "x11",
    "GDK_GL": "disable",
    "GIO_USE_VFS": "local",
    "GSETTINGS_BACKEND": "memory",
    "GTK_IM_MODULE": "gtk-im-context-simple",
    "WEBKIT_DISABLE_COMPOSITING_MODE": "1",
    "WEBKIT_DISABLE_DMABUF_RENDERER": "1",
}
_BINDINGS = """{
  const { frame, repoint, lacked } = webkit.messageHandlers;
  delete window.webkit;
  window.__traceFrame = () => frame.postMessage(0);
  window.__traceRepoint = () => repoint.postMessage(0);
  Document.prototype.startViewTransition = function startViewTransition(options) {
    lacked.postMessage("a view transition");
    const done = Promise.resolve().then(options?.update ?? options).then(() => {});
    return { updateCallbackDone: done, ready: done, finished: done, types: new Set(), skipTransition() {} };
  };
}"""
# A tab that the page opens gets the scripts of its opener. It is in no window, so it is hidden and has no size.
_NO_AGENT_IN_OPENED_TABS = "if (window === top && document.hidden && innerWidth < 2) window.__traceAgent = () => {};"


class _RefusedError(PageError):
    pass


def _authority() -> bytes:
    """An Xauthority file with one secret for any display. Without it, every user of the machine could watch."""
    fields = (b"", b"", b"MIT-MAGIC-COOKIE-1", secrets.token_bytes(16))
    return b"\xff\xff" + b"".join(struct.pack(">H", len(field)) + field for field in fields)


class WebKit(Proxied):
    name = "webkit"

    def __init__(self, library: str, xvfb: str, mode: Mode, agent: str) -> None:
        super().__init__(library, agent)
        self._xvfb = xvfb
        self._mode = mode

    def _open_screen(self, home: Path) -> dict[str, str]:
        authority = home / "Xauthority"
        authority.write_bytes(_authority())
        # It then has only an abstract socket, which leaves no file behind.
        options = [
            "-displayfd",
            "1",
            "-nolisten",
            "tcp",
            "-nolisten",
            "unix",
            "-extension",
            "GLX",
            "-auth",
            str(authority),
        ]
        screen = self._spawn([self._xvfb, *options, "-screen", "0", "1920x1080x24"], home, {}, stdout=subprocess.PIPE)
        assert screen.process.stdout
        if not is_ready(screen.process.stdout.fileno(), select.POLLIN, START_SECONDS):
            raise InvalidError(f"{self._xvfb} did not start in {START_SECONDS} s")
        if not (number := screen.process.stdout.readline().strip()):
            raise self._died()
        return {"DISPLAY": f":{number.decode()}", "XAUTHORITY": str(authority)}

    def _start(self, visit: Visit, home: Path) -> None:
        wishes = visit.preferences
        environment = _ENVIRONMENT | self._open_screen(home) | ({"TZ": wishes.time_zone} if wishes.time_zone else {})
        environment["GDK_SCALE"] = str(round(visit.viewport.device_scale_factor))
        command = [sys.executable, "-P", "-m", f"{__package__}.webkit_shell", self._executable]
        process = self._spawn(command, home, environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE).process
        assert isinstance(process.stdin, io.FileIO) and isinstance(process.stdout, io.FileIO)
        self._commands, self._answers = process.stdin, io.BufferedReader(process.stdout)
        os.set_blocking(self._commands.fileno(), False)
        self._shell, self._network = psutil.Process(process.pid), list[psutil.Process]()
        self._picture = home / "picture.png"
        self._version = self._call(
            "start",
            f"http://127.0.0.1:{self._proxy.port}",
            wishes.locale,
            wishes.color_scheme == "dark",
            wishes.reduced_motion,
            self._mode == "wall",
            seconds=START_SECONDS,
        )

    def _call(self, name: str, *arguments: object, seconds: float = SILENCE_SECONDS) -> Any:
        try:
            write_to_browser(self._commands.fileno(), msgspec.json.encode([name, arguments]) + b"\n")
        except BrokenPipeError:
            raise self._died() from None
        if not is_ready(self._answers.fileno(), select.POLLIN, seconds):
            raise self._hung(seconds)
        if not (line := self._answers.readline()):
            raise self._died()
        answer = json.loads(line)
        # WebKit does not tell of the death of its network process, after which a page may load for ever.
        if answer["crashed"] or not all(each.is_running() for each in self._network):
            raise self._crash()
        for url in answer["arrivals"]:
            self._arrived_at(url)
        for feature in answer["lacked"]:
            self._state(f"The page asked for {feature}, which WebKit does not show here.")
        if "error" in answer:
            raise _RefusedError(answer["error"])
        return answer["value"]

    def visit(self, visit: Visit) -> None:
        if self._proxy.saw_service_worker:
            # A private session forgets one only when it ends.
            self._started_for, self._proxy.saw_service_worker = None, False
        super().visit(visit)

    def _wipe(self, visit: Visit) -> None:
        self._call("wipe", visit.viewport.width, visit.viewport.height, seconds=LOAD_SECONDS)

    def _load(self, visit: Visit) -> None:
        with suppress(psutil.Error):
            self._network = self._network or [each for each in self._shell.children() if "Network" in each.name()]
        if (scale := visit.viewport.device_scale_factor) != round(scale):
            self._state(
                f"WebKit scales only by whole numbers, so deviceScaleFactor was {round(scale)} and not {scale}."
            )
        scripts = [_BINDINGS, self._agent, _NO_AGENT_IN_OPENED_TABS, *visit.scripts, visit.tab_script]
        try:
            self._call("load", visit.url, scripts, visit.cookies, seconds=LOAD_SECONDS)
        except _RefusedError as error:
            raise self._unreachable(visit.url, str(error)) from None

    def _evaluate(self, script: str, *, isolated: bool = False) -> str:
        try:
            text = self._call("evaluate", script, "twintrace" if isolated else None)
        except _RefusedError as error:
            raise PageError(f"the recorder failed in {self._url}: {error}") from None
        if text is None:
            raise NavigatedError
        return str(text)

    def move_mouse(self, position: Position) -> None:
        self._call("move_mouse", position.x, position.y)

    def press_mouse(self, clicks: int = 1) -> None:
        self._call("press_mouse", clicks)

    def release_mouse(self, clicks: int = 1) -> None:
        self._call("release_mouse")

    def wheel(self, delta_x: float, delta_y: float) -> None:
        self._call("wheel", delta_x, delta_y)

    def touch(self, phase: TouchPhase, position: Position | None = None) -> None:
        self._state("WebKit has no touch screen here, so the mouse imitated a finger, which scrolls nothing.")
        self._imitate(finger=True, cancel=phase == "cancel")
        if position:
            self.move_mouse(position)
        if phase == "start":
            self.press_mouse()
        elif not position:
            self.release_mouse()
            self.move_mouse(OUTSIDE)
            self._imitate()

    def press_keys(self, chord: list[Key]) -> None:
        self._call("press_keys", [(key.key, key.code) for key in chord])

    def resize(self, width: int, height: int) -> None:
        self._call("resize", width, height)

    def _png(self) -> bytes:
        self._call("screenshot", str(self._picture))
        return self._picture.read_bytes()
