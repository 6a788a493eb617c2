"""How Firefox is set up. Its remote agent adds the preferences that Mozilla recommends for automation."""

import json
from pathlib import Path

from twintrace.model.scenario import Mode
from twintrace.model.setting import Preferences

_QUIET = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.aboutwelcome.enabled": False,
    "browser.newtab.preload": False,
    "browser.newtabpage.enabled": False,
    "browser.region.network.url": "",
    "browser.region.update.enabled": False,
    "browser.safebrowsing.downloads.enabled": False,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "browser.safebrowsing.provider.mozilla.updateURL": "",
    "browser.search.update": False,
    "browser.shell.checkDefaultBrowser": False,
    "browser.startup.homepage_override.mstone": "ignore",
    "browser.startup.page": 0,
    "browser.topsites.contile.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.getAddons.cache.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "extensions.update.enabled": False,
    "geo.provider.network.url": "",
    "media.gmp-manager.updateEnabled": False,
    "media.volume_scale": "0.0",
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "telemetry.fog.test.localhost_port": -1,
    "toolkit.telemetry.server": "",
}
# With a proxy that has no exceptions, these close what never becomes a request.
_THIS_MACHINE_ONLY = {
    "media.peerconnection.ice.proxy_only": True,
    "network.dns.disabled": True,
    "network.dns.disablePrefetch": True,
    "network.http.http3.enable": False,
    "network.http.speculative-parallel-limit": 0,
    "network.proxy.allow_bypass": False,
    "network.proxy.allow_hijacking_localhost": True,
    "network.proxy.failover_direct": False,
    "network.proxy.no_proxies_on": "",
    "network.proxy.testing_localhost_is_secure_when_hijacked": True,
    "network.proxy.type": 1,
    "network.trr.mode": 5,
    "network.webtransport.enabled": False,
}
_REPEATABLE = {
    "browser.cache.disk.enable": False,
    "browser.chrome.site_icons": False,
    "browser.sessionhistory.max_total_viewers": 0,
    "dom.disable_beforeunload": True,
    # Else reading the clipboard opens a menu that asks the user.
    "dom.events.testing.asyncClipboard": True,
    "dom.security.https_first": False,
    "dom.w3c_touch_events.enabled": 1,
    "javascript.options.parallel_parsing": False,
    "network.websocket.delay-failed-reconnects": False,
    # Loads that are held must not use up the connections.
    "network.http.max-persistent-connections-per-proxy": 256,
    "ui.allPointerCapabilities": 6,
    "ui.caretBlinkTime": 0,
    "ui.primaryPointerCapabilities": 6,
    "ui.useOverlayScrollbars": 1,
}
_FAST = {
    "browser.sessionstore.max_tabs_undo": 0,
    "browser.translations.enable": False,
    "dom.ipc.keepProcessesAlive.web": 1,
    "dom.ipc.processCount": 1,
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.webContentIsolationStrategy": 0,
    "places.history.enabled": False,
    "toolkit.legacyUserProfileCustomizations.stylesheets": True,
}
_HELD = {"general.smoothScroll": False, "layout.frame_rate": 1000, "privacy.reduceTimerPrecision": False}
# Even a headless Firefox draws its window, in software and for every frame. Pictures of the page are made apart.
_UNDRAWN = "#navigator-toolbox, #statuspanel { display: none !important } body { opacity: 0 !important }"


def write_profile(folder: Path, mode: Mode, wishes: Preferences, proxy_port: int) -> None:
    chosen: dict[str, object] = {
        **_QUIET,
        **_THIS_MACHINE_ONLY,
        **_REPEATABLE,
        **_FAST,
        **(_HELD if mode == "controlled" else {}),
        "layout.css.prefers-color-scheme.content-override": int(wishes.color_scheme == "light"),
        "ui.prefersReducedMotion": int(wishes.reduced_motion),
    }
    for scheme in ("http", "ssl"):
        chosen |= {f"network.proxy.{scheme}": "127.0.0.1", f"network.proxy.{scheme}_port": proxy_port}
    if wishes.locale:
        chosen["intl.accept_languages"] = wishes.locale
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in chosen.items())
    (folder / "user.js").write_text("".join(lines))
    (folder / "chrome").mkdir()
    (folder / "chrome" / "userChrome.css").write_text(_UNDRAWN)
