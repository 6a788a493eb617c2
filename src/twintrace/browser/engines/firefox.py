"""Firefox, spoken to directly over WebDriver BiDi."""

import base64
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from twintrace.browser.engines import LOAD_SECONDS, OUTSIDE, SILENCE_SECONDS, PageError, Visit
from twintrace.browser.engines.bidi import Bidi, CommandError, Parameters
from twintrace.browser.engines.firefox_input import FirefoxInput
from twintrace.browser.engines.firefox_preferences import write_profile
from twintrace.browser.engines.proxied import START_SECONDS, NavigatedError
from twintrace.browser.engines.proxy import BLANK_PATH
from twintrace.browser.guard import origin_of
from twintrace.model.errors import InvalidError
from twintrace.model.scenario import Mode
from twintrace.model.setting import Cookie
from twintrace.system.processes import Child

# The first lets a profile switch off Mozilla's remote settings.
_ENVIRONMENT = {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1", "MOZ_CRASHREPORTER_DISABLE": "1"}
# The only certificate that it ever sees is the proxy's, which checks those of the servers.
_CAPABILITIES = {
    "alwaysMatch": {"acceptInsecureCerts": True, "unhandledPromptBehavior": {"default": "accept", "file": "dismiss"}}
}


def _cookie(cookie: Cookie) -> Parameters:
    fields = {"name": cookie.name, "domain": cookie.domain, "path": cookie.path, "sameSite": cookie.same_site.lower()}
    flags = {"httpOnly": cookie.http_only, "secure": cookie.secure}
    return {**fields, **flags, "value": {"type": "string", "value": cookie.value}}


class Firefox(FirefoxInput):
    name = "firefox"

    def __init__(self, executable: str, mode: Mode, agent: str) -> None:
        super().__init__(executable, agent)
        self._mode = mode
        self._tab = self._user_context = ""
        self._preloaded: list[str] = []
        self._scale: float = 1

    def _port(self, browser: Child, home: Path) -> int:
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            with suppress(OSError, ValueError):
                return int(json.loads((home / "WebDriverBiDiServer.json").read_text())["ws_port"])
            if browser.process.poll() is not None:
                raise self._died()
            time.sleep(0.02)
        raise InvalidError(f"{self._executable} did not start in {START_SECONDS} s; a Snap or a Flatpak cannot be used")

    def _start(self, visit: Visit, home: Path) -> None:
        wishes = visit.preferences
        write_profile(home, self._mode, wishes, self._proxy.port)
        command = [self._executable, "--headless", "--no-remote", "--profile", str(home), "--remote-debugging-port=0"]
        browser = self._spawn(command, home, _ENVIRONMENT | ({"TZ": wishes.time_zone} if wishes.time_zone else {}))
        self._bidi = Bidi(self._port(browser, home), self._handle)
        self._open.callback(self._bidi.close)
        self._tab = self._user_context = ""
        self._preloaded, self._scale = [], visit.viewport.device_scale_factor
        try:
            session = self._call("session.new", START_SECONDS, capabilities=_CAPABILITIES)
            self._version = session["capabilities"]["browserVersion"]
            self._call("session.subscribe", events=["browsingContext.navigationCommitted"])
            self._call("browser.setDownloadBehavior", downloadBehavior={"type": "denied"})
        except PageError as error:
            raise InvalidError(f"Firefox {self._version} cannot be driven, and may be too old: {error}") from None

    @contextmanager
    def _timeout(self, seconds: float) -> Iterator[float]:
        try:
            yield seconds
        except TimeoutError:
            raise self._hung(seconds) from None
        except ConnectionError:
            raise self._died() from None

    def _call(self, method: str, seconds: float = LOAD_SECONDS, **parameters: object) -> Parameters:
        with self._timeout(seconds):
            return self._bidi.result(self._bidi.send(method, parameters), seconds)

    def _handle(self, event: str, parameters: Parameters) -> None:
        if parameters["context"] == self._tab:
            self._arrived_at(parameters["url"])

    def _wipe(self, visit: Visit) -> None:
        """A new tab has no history, session storage or mouse. A new user context costs a process, so that is rare."""
        origin = origin_of(visit.url)
        # Only the storage of the page's own origin is cleared.
        if not self._tab or len(set(map(origin_of, self._proxy.documents))) > 1 or self._has_popup():
            if self._user_context:
                self._call("browser.removeUserContext", userContext=self._user_context)
            self._user_context = self._call("browser.createUserContext")["userContext"]
            self._tab = ""
            if locale := visit.preferences.locale:
                self._call("emulation.setLocaleOverride", locale=locale, userContexts=[self._user_context])
        old, self._mouse = self._tab, OUTSIDE
        self._tab = self._call("browsingContext.create", type="tab", userContext=self._user_context)["context"]
        self.resize(visit.viewport.width, visit.viewport.height)
        if old:
            self._call("browsingContext.close", context=old)
            self._call("storage.deleteCookies", partition=self._partition)
        # Its response clears the origin's storage.
        self._call("browsingContext.navigate", context=self._tab, url=origin + BLANK_PATH, wait="interactive")

    def _has_popup(self) -> bool:
        tabs = self._call("browsingContext.getTree", maxDepth=0)["contexts"]
        return sum(tab["userContext"] == self._user_context for tab in tabs) > 1

    @property
    def _partition(self) -> Parameters:
        return {"type": "storageKey", "userContext": self._user_context}

    def _load(self, visit: Visit) -> None:
        for cookie in visit.cookies:
            self._call("storage.setCookie", cookie=_cookie(cookie), partition=self._partition)
        for identifier in self._preloaded:
            self._call("script.removePreloadScript", script=identifier)
        self._preloaded = []
        for script in (self._agent, *visit.scripts):
            self._preload(script, contexts=[self._tab])
        # After the agent, by which it knows that this tab is not one for it.
        self._preload(visit.tab_script, userContexts=[self._user_context])
        before = self._documents
        try:
            self._call("browsingContext.navigate", context=self._tab, url=visit.url, wait="interactive")
        except CommandError as error:
            # A page may well leave for another before it has loaded.
            if self._proxy.failures or self._documents == before:
                raise self._unreachable(visit.url, str(error)) from None

    def _preload(self, script: str, **where: list[str]) -> None:
        added = self._call(
            "script.addPreloadScript", LOAD_SECONDS, functionDeclaration=f"() => {{{script}\n}}", **where
        )
        self._preloaded.append(added["script"])

    def _evaluate(self, script: str, *, isolated: bool = False) -> str:
        before, target = self._documents, {"context": self._tab, **({"sandbox": "twintrace"} if isolated else {})}
        try:
            answer = self._call("script.evaluate", SILENCE_SECONDS, expression=script, target=target, awaitPromise=True)
        except CommandError:
            with self._timeout(SILENCE_SECONDS) as seconds:
                self._bidi.listen(lambda: self._documents != before, seconds)
            raise NavigatedError from None
        if answer["type"] == "exception":
            raise PageError(f"the recorder failed in {self._url}: {answer['exceptionDetails']['text']}")
        return str(answer["result"]["value"])

    def _perform(self, source: Parameters) -> None:
        try:
            self._call("input.performActions", SILENCE_SECONDS, context=self._tab, actions=[source])
        except CommandError as error:
            raise PageError(f"the browser did not take the input: {error}") from None

    def resize(self, width: int, height: int) -> None:
        self._size = (width, height)
        size = {"width": width, "height": height}
        self._call("browsingContext.setViewport", context=self._tab, viewport=size, devicePixelRatio=self._scale)

    def _png(self) -> bytes:
        return base64.b64decode(self._call("browsingContext.captureScreenshot", context=self._tab)["data"])
