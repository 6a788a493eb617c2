"""Preferences and cookies as Chromium's commands."""

import msgspec

from twintrace.browser.engines.devtools import Parameters
from twintrace.model.setting import Cookie, Preferences


def preferring(preferences: Preferences) -> list[tuple[str, Parameters]]:
    """For a new tab, which has none yet."""
    motion = "reduce" if preferences.reduced_motion else "no-preference"
    features = {"prefers-reduced-motion": motion, "prefers-color-scheme": preferences.color_scheme}
    media = [{"name": name, "value": value} for name, value in features.items()]
    commands: list[tuple[str, Parameters]] = [("Emulation.setEmulatedMedia", {"features": media})]
    if preferences.time_zone:
        commands.append(("Emulation.setTimezoneOverride", {"timezoneId": preferences.time_zone}))
    if preferences.locale:
        commands.append(("Emulation.setLocaleOverride", {"locale": preferences.locale}))
        commands.append(("Emulation.setUserAgentOverride", {"userAgent": "", "acceptLanguage": preferences.locale}))
    return commands


def setting_cookies(cookies: tuple[Cookie, ...], **context: str) -> list[tuple[str, Parameters]]:
    fields = [
        {name: value for name, value in msgspec.to_builtins(cookie).items() if name != "expires" or value >= 0}
        for cookie in cookies
    ]
    return [("Storage.setCookies", {"cookies": fields, **context})] if cookies else []
