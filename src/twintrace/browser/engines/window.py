"""A visible Chromium window, for a person to use."""

from collections.abc import Callable

from twintrace.browser.engines.chromium_flags import window_flags
from twintrace.browser.engines.chromium_setting import setting_cookies
from twintrace.browser.engines.devtools import DevTools, Parameters, ProtocolError
from twintrace.model.errors import InvalidError
from twintrace.model.scenario import Viewport
from twintrace.model.setting import Cookie

_TIMEOUT_SECONDS = 30


class Window:
    def __init__(self, executable: str, on_capture: Callable[[str], None], allowed_hosts: tuple[str, ...]) -> None:
        self._on_capture = on_capture
        self._session = ""
        self._is_closed = False
        self._devtools = DevTools(executable, window_flags(allowed_hosts), self._handle)

    def _handle(self, event: str, parameters: Parameters, session: str) -> None:
        if event == "Runtime.bindingCalled":
            self._on_capture(parameters["payload"])
        self._is_closed |= event == "Target.detachedFromTarget"

    def _call(self, method: str, **parameters: object) -> Parameters:
        command = self._devtools.send(
            method, parameters, "" if method.startswith(("Browser.", "Target.", "Storage.")) else self._session
        )
        if not self._devtools.listen(lambda: self._devtools.answered(command), _TIMEOUT_SECONDS):
            raise InvalidError(f"the browser did not answer in {_TIMEOUT_SECONDS} s")
        try:
            return self._devtools.result(command)
        except ProtocolError as error:
            raise InvalidError(f"the browser refused {method}: {error}") from None

    def _inner_size(self) -> tuple[int, int]:
        script = "new Promise((done) => setTimeout(() => done([innerWidth, innerHeight]), 200))"
        width, height = self._call("Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True)[
            "result"
        ]["value"]
        return width, height

    def open(self, url: str, scripts: list[str], viewport: Viewport, cookies: tuple[Cookie, ...]) -> tuple[int, int]:
        """Returns the size that the page got, which the screen may have limited."""
        target = self._call("Target.createTarget", url="about:blank", newWindow=True)["targetId"]
        self._session = self._call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
        window = self._call("Browser.getWindowForTarget", targetId=target)
        width, height = self._inner_size()
        outer = window["bounds"]
        bounds = {
            "width": outer["width"] + viewport.width - width,
            "height": outer["height"] + viewport.height - height,
        }
        self._call("Browser.setWindowBounds", windowId=window["windowId"], bounds=bounds)
        size = self._inner_size()
        self._call("Page.enable")
        self._call("Runtime.enable")
        self._call("Runtime.addBinding", name="__traceCapture")
        for method, parameters in setting_cookies(cookies):
            self._call(method, **parameters)
        for script in scripts:
            self._call("Page.addScriptToEvaluateOnNewDocument", source=script)
        if error := self._call("Page.navigate", url=url).get("errorText"):
            raise InvalidError(f"{url} could not be loaded: {error}")
        return size

    def watch(self, cancelled: Callable[[], bool]) -> None:
        """Returns when the window has been closed."""
        try:
            while not self._devtools.listen(lambda: self._is_closed, 0.1) and not cancelled():
                pass
        except InvalidError:
            # Closing the last window may end the browser before it says so.
            return

    def close(self) -> None:
        self._devtools.close()
