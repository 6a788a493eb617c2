"""How Chromium is started."""

import os
import sys
from collections.abc import Sequence
from typing import Literal

from twintrace.browser.engines.find import is_headless_shell
from twintrace.browser.engines.proxy_certificate import fingerprint
from twintrace.model.scenario import Mode
from twintrace.system.file_server import LOOPBACK_HOSTS

Frames = Literal["on-demand", "unlimited", "paced", "real-time"]

_QUIET = [
    "--no-first-run",
    "--no-startup-window",
    "--no-default-browser-check",
    "--disable-background-networking",
    "--disable-breakpad",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-dev-shm-usage",
    "--disable-extensions",
    "--disable-field-trial-config",
    "--disable-sync",
    "--mute-audio",
    "--password-store=basic",
    "--use-mock-keychain",
]
# Requests are checked one by one as well. These, with the resolver's rules, close what never becomes a request.
_THIS_MACHINE_ONLY = [
    "--disable-quic",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
]
_NO_PROXY = ("--no-proxy-server",)
_REPEATABLE = [
    "--allow-pre-commit-input",
    "--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4",
    "--disable-back-forward-cache",
    "--disable-background-timer-throttling",
    "--disable-backgrounding-occluded-windows",
    "--disable-gpu",
    "--disable-hang-monitor",
    "--disable-ipc-flooding-protection",
    "--disable-renderer-backgrounding",
    "--force-color-profile=srgb",
    "--hide-scrollbars",
    # RenderDocument builds a new compositor for each navigation, which makes a page load half as long again.
    # With ScriptStreaming, a script that has loaded may still be compiling on another thread.
    "--disable-features=RenderDocument,PaintHolding,HttpsUpgrades,MediaRouter,Translate,OptimizationHints,"
    "OverscrollHistoryNavigation,SpareRendererForSitePerProcess,DeferRendererTasksAfterInput,ScriptStreaming",
]
_HELD = [
    "--disable-checker-imaging",
    "--disable-new-content-rendering-timeout",
    "--disable-smooth-scrolling",
    "--disable-threaded-animation",
    # Optimised code is thrown away with each visit, so only what is very hot repays its compiling.
    "--js-flags=--invocation-count-for-maglev=10000 --invocation-count-for-turbofan=100000",
]
_FRAMES: dict[Frames, list[str]] = {
    "on-demand": [*_HELD, "--enable-begin-frame-control", "--run-all-compositor-stages-before-draw"],
    "unlimited": [*_HELD, "--disable-frame-rate-limit"],
    "paced": _HELD,
    "real-time": [],
}


def frames_for(executable: str, mode: Mode) -> Frames:
    """Only the headless shell can render on demand, and not on macOS. The others wait 17 ms after an idle frame."""
    if mode == "wall":
        return "real-time"
    return "on-demand" if is_headless_shell(executable) and sys.platform != "darwin" else "unlimited"


def _always(allowed_hosts: tuple[str, ...]) -> list[str]:
    # Chromium's sandbox cannot start as root. Some systems deny it to everyone.
    unsandboxed = os.geteuid() == 0 or os.environ.get("TWINTRACE_NO_SANDBOX")
    rules = ", ".join(["MAP * ~NOTFOUND", *(f"EXCLUDE {host}" for host in (*LOOPBACK_HOSTS, *allowed_hosts))])
    return [*_QUIET, *_THIS_MACHINE_ONLY, f"--host-resolver-rules={rules}", *(["--no-sandbox"] if unsandboxed else [])]


def socket_flags(proxy_port: int) -> list[str]:
    """DevTools cannot pause a WebSocket. Those alone go to the proxy that is named for `socks`, whatever its kind."""
    return [
        f"--proxy-server=http=direct://;https=direct://;socks=http://127.0.0.1:{proxy_port}",
        "--proxy-bypass-list=<-loopback>",
        f"--ignore-certificate-errors-spki-list={fingerprint()}",
    ]


def flags_for(frames: Frames, allowed_hosts: tuple[str, ...] = (), proxy: Sequence[str] = _NO_PROXY) -> list[str]:
    return ["--headless", *proxy, *_always(allowed_hosts), *_REPEATABLE, *_FRAMES[frames]]


def window_flags(allowed_hosts: tuple[str, ...] = ()) -> list[str]:
    # A scroll bar or a warning bar would take room that the page has in a replay.
    return [
        *_NO_PROXY,
        *_always(allowed_hosts),
        "--hide-scrollbars",
        "--test-type",
        "--disable-features=Translate,OptimizationHints",
    ]
