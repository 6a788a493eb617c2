"""One tab of Chromium, used again and again."""

import base64
import time
from collections.abc import Callable
from typing import Literal, NoReturn

from twintrace.browser.engines import (
    LOAD_SECONDS,
    SILENCE_SECONDS,
    EndlessNavigationError,
    FailedLoad,
    Image,
    PageError,
    Visit,
)
from twintrace.browser.engines.chromium_flags import flags_for, frames_for, socket_flags
from twintrace.browser.engines.chromium_input import ChromiumInput
from twintrace.browser.engines.chromium_loads import Loads
from twintrace.browser.engines.chromium_setting import preferring, setting_cookies
from twintrace.browser.engines.chromium_tabs import prepare_opened_tab
from twintrace.browser.engines.devtools import DevTools, Parameters, ProtocolError
from twintrace.browser.engines.proxy import Proxy
from twintrace.browser.guard import origin_of
from twintrace.browser.restart import StartAgainError
from twintrace.model.runs import BrowserIdentity
from twintrace.model.scenario import Mode
from twintrace.model.setting import Preferences

_BLANK_PATH = "/__trace/blank"
_BLANK_HEADERS = [{"name": "Content-Type", "value": "text/html"}]
_BLANK_BODY = base64.b64encode(b'<link rel="icon" href="data:,"><script>sessionStorage.clear(); name = ""</script>')
_LOAD_KINDS: dict[str, Literal["document", "script", "style"]] = {
    "Document": "document",
    "Script": "script",
    "Stylesheet": "style",
}
# A browser lets a page write to the clipboard after a click, and read it once the user has agreed.
_PERMISSIONS = ["clipboardReadWrite", "clipboardSanitizedWrite"]
# A page that has nothing else to do asks for its frame again every 25 ms, so this is two seconds of waiting.
_MAX_REQUESTS_FOR_ONE_FRAME = 80

# With no limit on its frame rate, Chromium stops rendering for good in a view transition.
_ASK_FOR_PACING = "Document.prototype.startViewTransition &&= function startViewTransition() { __tracePace('') }"


class Chromium(ChromiumInput):
    _needs_pacing = False
    _loses_frames = False

    def __init__(self, executable: str, mode: Mode, agent: str, allowed_hosts: tuple[str, ...] = ()) -> None:
        super().__init__()
        frames = frames_for(executable, mode)
        frames = "unlimited" if frames == "on-demand" and Chromium._loses_frames else frames
        frames = "paced" if frames == "unlimited" and Chromium._needs_pacing else frames
        self._is_unlimited = frames == "unlimited"
        self.usable, self.crashed = True, False
        self._on_demand = frames == "on-demand"
        self._agent = agent
        self._visit: Visit | None = None
        self._context = self._session = self._target = self._version = ""
        self._scripts: list[str] = []
        self._url = self._loader = self._origin = ""
        self._loaded = False
        self._needs_new_tab = True
        self._real_time = frames == "real-time"
        self._frame_running = self._frame_requests = 0
        self._frame_wanted = ""
        self._loads, self._is_cache_off = Loads(self._continue), False
        self._preferences = Preferences()
        self._sockets = Proxy()
        flags = flags_for(frames, allowed_hosts, socket_flags(self._sockets.port))
        self._devtools = DevTools(executable, flags, self._handle)

    @property
    def identity(self) -> BrowserIdentity:
        return BrowserIdentity(name="chromium", version=self._version)

    def close(self) -> None:
        self.usable = False
        self._sockets.stop()
        self._devtools.close()

    def _send(self, method: str, *, answer: bool = True, **parameters: object) -> int:
        to_browser = method.startswith(("Browser.", "Target.", "Fetch.", "Storage.clearCookies", "Storage.setCookies"))
        return self._devtools.send(method, parameters, "" if to_browser else self._session, answer=answer)

    def _wait(self, until: Callable[[], object], seconds: float, *, give_up: bool = True) -> bool:
        """Waits for the browser, and meanwhile renders the frames that the page asks for."""
        deadline = time.monotonic() + seconds

        def something_to_do() -> object:
            return until() or not self.usable or (self._frame_wanted and self._frame_done())

        while self._devtools.listen(something_to_do, deadline - time.monotonic()):
            if not self.usable:
                raise PageError("the page crashed")
            if until():
                return True
            drawn, self._frame_wanted = self._frame_wanted == "draw", ""
            self._frame_running = self._send("HeadlessExperimental.beginFrame", noDisplayUpdates=not drawn)
            self._frame_requests = 0
        if give_up:
            if not self._frame_done() and self._page_answers():
                self._stop_framing_on_demand()
            self.usable = False
            raise PageError(f"the page did not answer for {seconds:g} s; it may be in an endless loop")
        return False

    def _page_answers(self) -> bool:
        command = self._send("Runtime.evaluate", expression="0")
        return self._devtools.listen(lambda: self._devtools.answered(command), 1)

    def _stop_framing_on_demand(self) -> NoReturn:
        """On some pages the compositor never finishes a frame that it was asked for, and then takes no other.

        A browser that renders by itself is slower, but gives the same recording.
        """
        Chromium._loses_frames, self.usable = True, False
        raise StartAgainError

    def _frame_done(self) -> bool:
        if self._frame_running and self._devtools.answered(self._frame_running):
            self._devtools.discard(self._frame_running)
            self._frame_running = 0
        return not self._frame_running

    def _result(self, command: int, seconds: float = SILENCE_SECONDS) -> Parameters:
        self._wait(lambda: self._devtools.answered(command), seconds)
        return self._devtools.result(command)

    def _call(self, method: str, **parameters: object) -> Parameters:
        return self._result(self._send(method, answer=True, **parameters), LOAD_SECONDS)

    def _handle(self, event: str, parameters: Parameters, session: str) -> None:
        """Takes the events that matter in any tab, and passes on those of the browser and of the page's own tab."""
        match event:
            case "Target.attachedToTarget" if parameters["waitingForDebugger"]:
                self._resume_tab(parameters["sessionId"])
            case "Network.responseReceived":
                response = parameters["response"]
                if self._visit and parameters["type"] == "Document":
                    headers = {name.lower(): value for name, value in response["headers"].items()}
                    self._visit.refreshes[response["url"]] = headers.get("refresh", "")
                if response["status"] >= 400:
                    self._note_failure(parameters["type"], response["url"], response["status"])
            case "Page.javascriptDialogOpening":
                self._devtools.send("Page.handleJavaScriptDialog", {"accept": True}, session, answer=False)
            case _ if session in ("", self._session):
                self._handle_own(event, parameters)

    def _resume_tab(self, session: str) -> None:
        """Every new tab waits for this. One that appears during a visit was opened by the page."""
        if self._visit:
            self._needs_new_tab = True
            prepare_opened_tab(self._devtools, session, self._visit.tab_script)
        self._devtools.send("Runtime.runIfWaitingForDebugger", {}, session, answer=False)

    def _note_failure(self, resource_type: str, url: str, status: int | None) -> None:
        if self._visit and resource_type in _LOAD_KINDS:
            self._visit.failed_loads.append(FailedLoad(_LOAD_KINDS[resource_type], url, status))

    def _handle_own(self, event: str, parameters: Parameters) -> None:
        match event:
            case "Runtime.bindingCalled" if parameters["name"] == "__tracePace":
                Chromium._needs_pacing, self.usable = True, False
                raise StartAgainError
            case "Runtime.bindingCalled":
                self._frame_wanted = "draw" if self._frame_wanted == "draw" else parameters["payload"]
                self._frame_requests += 1
                if self._frame_requests > _MAX_REQUESTS_FOR_ONE_FRAME and not self._frame_done():
                    self._stop_framing_on_demand()
            case "Fetch.requestPaused":
                self._route(parameters)
            case "Page.frameNavigated" if "parentId" not in parameters["frame"]:
                frame = parameters["frame"]
                self._url, self._loader = frame.get("unreachableUrl") or frame["url"], frame["loaderId"]
                self._loaded = False
                self._loads.begin_document()
            case "Network.requestWillBeSent" if not self._real_time:
                self._loads.asked(parameters, self._target)
            case "Network.loadingFinished" | "Network.loadingFailed":
                self._loads.ended(parameters)
            case "Target.targetCreated" if parameters["targetInfo"]["type"] == "service_worker":
                # It would answer for the blank page, from which the next visit is prepared.
                self._needs_new_tab = True
            case "Page.loadEventFired":
                self._loaded = True
            case "Inspector.targetCrashed":
                self.usable, self.crashed = False, True

    def _route(self, paused: Parameters) -> None:
        url, request = paused["request"]["url"], paused["requestId"]
        if url.endswith(_BLANK_PATH):
            response = {"responseCode": 200, "responseHeaders": _BLANK_HEADERS, "body": _BLANK_BODY.decode()}
            self._send("Fetch.fulfillRequest", answer=False, requestId=request, **response)
        elif self._visit and self._visit.guard.allows(paused["request"]["method"], url):
            # Only the storage of the page's own origin is cleared between visits.
            self._needs_new_tab |= paused["resourceType"] == "Document" and origin_of(url) != origin_of(self._visit.url)
            if not self._loads.holds(paused):
                self._continue(request)
        else:
            self._note_failure(paused["resourceType"], url, None)
            self._send("Fetch.failRequest", answer=False, requestId=request, errorReason="BlockedByClient")

    def _open_tab(self) -> None:
        if self._context:
            self._call("Target.disposeBrowserContext", browserContextId=self._context)
        else:
            self._version = self._call("Browser.getVersion")["product"].partition("/")[2]
            # On the browser and not on the tab, so that workers, frames and popups are covered too.
            self._call("Fetch.enable")
            self._send("Target.setDiscoverTargets", answer=False, discover=True, filter=[{"type": "service_worker"}])
            attaching = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True}
            self._call("Target.setAutoAttach", filter=[{"type": "page"}], **attaching)
        self._context = self._call("Target.createBrowserContext")["browserContextId"]
        self._send("Browser.setDownloadBehavior", answer=False, behavior="deny", browserContextId=self._context)
        self._send("Browser.grantPermissions", answer=False, permissions=_PERMISSIONS, browserContextId=self._context)
        options = {"browserContextId": self._context, "enableBeginFrameControl": self._on_demand}
        self._target = self._call("Target.createTarget", url="about:blank", **options)["targetId"]
        self._session = self._call("Target.attachToTarget", targetId=self._target, flatten=True)["sessionId"]
        self._scripts, self._frame_running, self._frame_wanted = [], 0, ""
        self._send("Page.enable", answer=False)
        self._send("Network.enable", answer=False, maxTotalBufferSize=0, maxResourceBufferSize=0)
        self._send("Emulation.setFocusEmulationEnabled", answer=False, enabled=True)
        if self._on_demand:
            self._send("Runtime.enable", answer=False)
            self._send("Runtime.addBinding", answer=False, name="__traceFrame")
        elif self._is_unlimited:
            self._send("Runtime.enable", answer=False)
            self._send("Runtime.addBinding", answer=False, name="__tracePace")
            self._send("Page.addScriptToEvaluateOnNewDocument", answer=False, source=_ASK_FOR_PACING)
        self._call("Page.addScriptToEvaluateOnNewDocument", source=self._agent)

    def _navigate(self, url: str) -> None:
        loader = self._loader
        command = self._send("Page.navigate", url=url)
        if not self._wait(lambda: self._devtools.answered(command), LOAD_SECONDS, give_up=False):
            self.usable = False
            raise PageError(f"{url} did not answer in {LOAD_SECONDS} s")
        started = self._devtools.result(command)
        if error := started.get("errorText"):
            self._needs_new_tab = True
            raise PageError(f"{url} could not be loaded: {error}")
        self._await_new_document(loader)

    def _await_new_document(self, old_loader: str) -> None:
        self._wait(lambda: self._loader != old_loader, SILENCE_SECONDS)

    def visit(self, visit: Visit) -> None:
        """A new tab costs several times what a navigation does, so the old one is wiped when that is enough."""
        origin = origin_of(visit.url)
        self._visit, self._sockets.visit, self._origin = None, None, ""
        if self._needs_new_tab or self._real_time or visit.preferences != self._preferences:
            self._open_tab()
            self._preferences = visit.preferences
            self._arrange("the scenario's preferences", preferring(visit.preferences))
            self._forget_input()
        self._wait(self._frame_done, SILENCE_SECONDS)
        self._needs_new_tab, self._frame_wanted = False, ""
        for script in self._scripts:
            self._send("Page.removeScriptToEvaluateOnNewDocument", answer=False, identifier=script)
        self._scripts = []
        # Wiped from a blank page, because a page can still write to storage while it unloads.
        self._navigate(origin + _BLANK_PATH)
        self._wait(lambda: self._loaded, SILENCE_SECONDS)
        self._release_input()
        self._visit = self._sockets.visit = visit
        self.resize(visit.viewport.width, visit.viewport.height)
        wiping = [
            self._send("Storage.clearDataForOrigin", origin=origin, storageTypes="all"),
            self._send("Storage.clearCookies", browserContextId=self._context),
            self._send("Page.resetNavigationHistory"),
            self._send("Emulation.setTouchEmulationEnabled", enabled=visit.touch),
        ]
        wiping += [self._send("Network.setCacheDisabled", cacheDisabled=False)] if self._is_cache_off else []
        self._is_cache_off = False
        adding = [self._send("Page.addScriptToEvaluateOnNewDocument", source=script) for script in visit.scripts]
        for command in wiping:
            self._result(command)
        self._scripts = [self._result(command)["identifier"] for command in adding]
        self._arrange("the login's cookies", setting_cookies(visit.cookies, browserContextId=self._context))
        self._navigate(visit.url)

    def _arrange(self, what: str, commands: list[tuple[str, Parameters]]) -> None:
        try:
            for method, parameters in commands:
                self._call(method, **parameters)
        except ProtocolError as error:
            raise PageError(f"the browser refused {what}: {error}") from None

    def evaluate(self, script: str) -> str:
        deadline = time.monotonic() + LOAD_SECONDS
        while time.monotonic() < deadline:
            self._check_origin()
            loader = self._loader
            command = self._send("Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True)
            try:
                answer = self._result(command)
            except ProtocolError:
                self._await_new_document(loader)
                continue
            self._check_origin()
            if "exceptionDetails" in answer:
                cause = answer["result"].get("description", "").partition("\n")[0]
                raise PageError(f"the recorder failed in {self._url}: {cause}")
            self._origin = self._origin or origin_of(self._url)
            return str(answer["result"]["value"])
        self.usable = False
        raise EndlessNavigationError

    @property
    def loads(self) -> int:
        return self._loads.count

    def hold_loads(self) -> None:
        if not self._loads.is_holding:
            self._loads.is_holding = self._is_cache_off = True
            self._call("Network.setCacheDisabled", cacheDisabled=True)

    def await_loads(self) -> bool:
        return self._loads.finish(lambda until: self._wait(until, 0.05, give_up=False), LOAD_SECONDS)

    def _continue(self, request: str) -> None:
        self._send("Fetch.continueRequest", answer=False, requestId=request)

    def _check_origin(self) -> None:
        if self._origin and origin_of(self._url) != self._origin:
            self._needs_new_tab = True
            raise PageError(f"the page left for {origin_of(self._url)}")

    def _dispatch(self, method: str, events: list[Parameters], *, with_frames: str = "") -> None:
        """Sends input and waits until the page has handled it. Moves are only handled at the start of a frame."""
        for command in [self._send(method, answer=True, **event) for event in events]:
            deadline = time.monotonic() + SILENCE_SECONDS

            def handled(command: int = command) -> bool:
                return self._devtools.answered(command)

            self._wait(handled, 0 if with_frames else 0.05, give_up=False)
            while self._on_demand and not handled() and time.monotonic() < deadline:
                self._frame_wanted = with_frames or "draw"
                self._wait(lambda: handled() or (not self._frame_wanted and self._frame_done()), SILENCE_SECONDS)
            self._frame_wanted = ""
            try:
                self._result(command)
            except ProtocolError as error:
                raise PageError(f"the browser did not take the input: {error}") from None

    def resize(self, width: int, height: int) -> None:
        assert self._visit
        scale = self._visit.viewport.device_scale_factor
        self._call(
            "Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=scale, mobile=False
        )

    def work_done(self) -> dict[str, float]:
        self._call("Performance.enable", timeDomain="threadTicks")
        seconds = {each["name"]: each["value"] for each in self._call("Performance.getMetrics")["metrics"]}
        return {"task-ms": seconds["TaskDuration"] * 1000, "script-ms": seconds["ScriptDuration"] * 1000}

    def screenshot(self, *, compact: bool = False) -> Image:
        return (
            Image("jpeg", self._capture(format="jpeg", quality=80))
            if compact
            else Image("png", self._capture(format="png"))
        )

    def _capture(self, **options: object) -> bytes:
        if not self._on_demand:
            return base64.b64decode(self._call("Page.captureScreenshot", **options)["data"])
        self._wait(self._frame_done, SILENCE_SECONDS)
        for _ in range(20):
            if picture := self._call("HeadlessExperimental.beginFrame", screenshot=options).get("screenshotData"):
                return base64.b64decode(picture)
        raise PageError("the browser gave no picture of the page")
