"""A program that shows one WebKit view, and obeys a line of JSON at a time.

WebKit's WebDriver cannot run a script ahead of the page's own, empty a profile, make a window narrower than
its browser's toolbar, or render on demand. The library under it can do all four.
"""

import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from ctypes import c_char_p, c_double, c_int, c_void_p
from typing import Any

from twintrace.browser.engines.webkit_input import GdkInput
from twintrace.browser.engines.webkit_library import Library, LibraryError, error_message

_COMMITTED = 2
_CUSTOM_PROXY = 2
_ACCEPT_ALL_COOKIES = 0
_ACCEPT_ANY_CERTIFICATE = 0
_ALL_BUT_CACHES = (1 << 14) - 1 & ~0b11
_READABLE_OR_CLOSED = 1 | 16
_SAME_SITE = {"None": 0, "Lax": 1, "Strict": 2}
# A scroll bar would take the presses at the edge of the window, and fade in real time.
_STYLE = "* { scrollbar-width: none !important }"
_DARK_CANVAS = 0x12 / 0xFF
_WANTS_DARK_CANVAS = """((scheme) =>
  scheme.includes("dark") && (!scheme.includes("light") || matchMedia("(prefers-color-scheme: dark)").matches)
)(getComputedStyle(document.documentElement).colorScheme + document.querySelector("meta[name=color-scheme]")?.content)
"""


class Shell:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._view = 0
        self._opened_tabs: list[int] = []
        self.failure = ""
        self.arrivals: list[str] = []
        """The documents that have come since the last answer."""
        self.crashed = False
        self.lacked: list[str] = []
        self._signals = {
            "load-changed": library.callback(2, self._load_changed),
            "load-failed": library.callback(4, self._load_failed),
            "script-dialog": library.callback(2, self._accept_dialog),
            "web-process-terminated": library.callback(1, lambda _: setattr(self, "crashed", True)),
            "create": library.callback(1, self._open_tab, gives=c_void_p),
            "permission-request": library.callback(2, self._answer_permission),
            # Each of these would open a window of GTK's, which takes the keyboard.
            **dict.fromkeys(
                ("context-menu", "run-file-chooser", "run-color-chooser", "show-option-menu", "print", "authenticate"),
                library.callback(1, lambda _: True),
            ),
        }

    def start(self, proxy: str, locale: str | None, dark: bool, reduced_motion: bool, smooth: bool) -> str:
        library = self._library
        library.set(
            library.gtk_settings_get_default(),
            gtk_enable_animations=not reduced_motion,
            gtk_application_prefer_dark_theme=dark,
            gtk_cursor_blink=False,
            gtk_xft_dpi=96 * 1024,
        )
        self._context = library.webkit_web_context_new_ephemeral()
        self._data = library.webkit_web_context_get_website_data_manager(self._context)
        proxies = library.webkit_network_proxy_settings_new(proxy, None)
        library.webkit_website_data_manager_set_network_proxy_settings(self._data, _CUSTOM_PROXY, proxies)
        # The only one that it ever sees is the proxy's, which checks those of the servers.
        library.webkit_website_data_manager_set_tls_errors_policy(self._data, _ACCEPT_ANY_CERTIFICATE)
        self._cookies = library.webkit_website_data_manager_get_cookie_manager(self._data)
        library.webkit_cookie_manager_set_accept_policy(self._cookies, _ACCEPT_ALL_COOKIES)
        if locale:
            library.webkit_web_context_set_preferred_languages(self._context, (c_char_p * 2)(locale.encode(), None))
        refuse = library.callback(2, lambda _, download: library.webkit_download_cancel(download))
        library.connect(self._context, "download-started", refuse)
        self._settings = library.new(
            "webkit_settings",
            enable_page_cache=False,
            enable_smooth_scrolling=smooth,
            enable_webrtc=False,
            javascript_can_access_clipboard=True,
            javascript_can_open_windows_automatically=True,
            hardware_acceleration_policy=2,
        )
        self._switch_off_view_transitions()
        self._content = library.webkit_user_content_manager_new()
        style = library.webkit_user_style_sheet_new(_STYLE, 0, 0, None, None)
        library.webkit_user_content_manager_add_style_sheet(self._content, style)
        handlers: dict[str, Callable[..., None]] = {
            "frame": self._render,
            "repoint": self._repoint,
            "lacked": self._note_lack,
        }
        for name, handler in handlers.items():
            library.connect(self._content, f"script-message-received::{name}", library.callback(2, handler))
            library.webkit_user_content_manager_register_script_message_handler(self._content, name)
        self._window = library.gtk_window_new(0)
        self._holder = library.gtk_fixed_new()
        library.gtk_container_add(self._window, self._holder)
        # The screen's own pointer is kept off the window.
        display = library.gdk_display_get_default()
        pointer = library.gdk_seat_get_pointer(library.gdk_display_get_default_seat(display))
        library.gdk_device_warp(pointer, library.gdk_screen_get_default(), 0, 0)
        library.gtk_window_move(self._window, 1, 1)
        library.gtk_widget_show_all(self._window)
        library.gtk_window_present(self._window)
        library.run_until(lambda: library.gtk_window_is_active(self._window, gives=c_int))
        parts = (getattr(library, f"webkit_get_{part}_version")(gives=c_int) for part in ("major", "minor", "micro"))
        return ".".join(map(str, parts))

    def _render(self, *_: int) -> None:
        """WebKit renders 60 times a second, but at once when its background has been changed, even if back again."""
        self._set_background(0.99)
        self._set_background(1)

    def _set_background(self, grey: float) -> None:
        self._library.webkit_web_view_set_background_color(self._view, (c_double * 4)(grey, grey, grey, 1))

    def _repoint(self, *_: int) -> None:
        self.input.repoint()

    def _note_lack(self, manager: int, message: int) -> None:
        self.lacked.append(self._library.text_of(self._library.webkit_javascript_result_get_js_value(message)))

    def _switch_off_view_transitions(self) -> None:
        """They need a compositor, and end the browser where there is none."""
        library = self._library
        features = library.webkit_settings_get_all_features()
        for place in range(library.webkit_feature_list_get_length(features, gives=c_int)):
            feature = library.webkit_feature_list_get(features, place)
            if b"ViewTransition" in library.webkit_feature_get_identifier(feature, gives=c_char_p):
                library.webkit_settings_set_feature_enabled(self._settings, feature, False)

    def _load_changed(self, view: int, runner: int | None) -> None:
        if view == self._view and (runner or 0) & 0xFF == _COMMITTED:
            self.arrivals.append(self._library.webkit_web_view_get_uri(view, gives=c_char_p).decode())

    def _load_failed(self, view: int, runner: int, url: int, error: int) -> None:
        self.failure = error_message(error)

    def _accept_dialog(self, view: int, dialog: int) -> bool:
        alert, prompt = 0, 2
        kind = self._library.webkit_script_dialog_get_dialog_type(dialog, gives=c_int)
        if kind == prompt:
            self._library.webkit_script_dialog_prompt_set_text(dialog, "")
        elif kind != alert:
            self._library.webkit_script_dialog_confirm_set_confirmed(dialog, True)
        return True

    def _answer_permission(self, view: int, request: int) -> bool:
        """Reading the clipboard is allowed, as a user would. WebKit denies what is left unanswered."""
        library = self._library
        clipboard = library.webkit_clipboard_permission_request_get_type()
        is_for_clipboard = library.g_type_check_instance_is_a(request, clipboard, gives=c_int)
        if is_for_clipboard:
            library.webkit_permission_request_allow(request)
        return bool(is_for_clipboard)

    def _open_tab(self, opener: int) -> int:
        """A view for a tab that the page opens. It is in no window, so the page keeps the keyboard."""
        library = self._library
        tab = library.new(
            "webkit_web_view",
            related_view=opener,
            settings=self._settings,
            user_content_manager=self._content,
            is_muted=True,
        )
        library.g_object_ref_sink(tab)
        for signal in ("script-dialog", "print", "authenticate"):
            library.connect(tab, signal, self._signals[signal])
        self._opened_tabs.append(tab)
        return tab

    def wipe(self, width: int, height: int) -> None:
        """A new view has no history, session storage or mouse. One that is related to the last shares its process."""
        library, old = self._library, self._view
        while self._opened_tabs:
            tab = self._opened_tabs.pop()
            library.gtk_widget_destroy(tab)
            library.g_object_unref(tab)
        if old:
            # A page can still write to storage while it unloads.
            self._navigate("about:blank")
        origin = {"related_view": old} if old else {"web_context": self._context}
        self._view = library.new(
            "webkit_web_view", **origin, settings=self._settings, user_content_manager=self._content, is_muted=True
        )
        for signal, callback in self._signals.items():
            library.connect(self._view, signal, callback)
        library.gtk_container_add(self._holder, self._view)
        library.gtk_widget_show(self._view)
        self.resize(width, height)
        library.gtk_widget_grab_focus(self._view)
        if old:
            library.gtk_widget_destroy(old)
            library.wait("webkit_website_data_manager_clear", self._data, _ALL_BUT_CACHES, 0)
        self.input = GdkInput(library, self._view, self._await_page)

    def load(self, url: str, scripts: list[str], cookies: list[dict[str, Any]]) -> None:
        library = self._library
        library.webkit_user_content_manager_remove_all_scripts(self._content)
        for source in scripts:
            script = library.webkit_user_script_new(source, 0, 0, None, None)
            library.webkit_user_content_manager_add_script(self._content, script)
            library.webkit_user_script_unref(script)
        for each in cookies:
            cookie = library.soup_cookie_new(each["name"], each["value"], each["domain"], each["path"], -1)
            library.soup_cookie_set_http_only(cookie, each["httpOnly"])
            library.soup_cookie_set_secure(cookie, each["secure"])
            library.soup_cookie_set_same_site_policy(cookie, _SAME_SITE[each["sameSite"]])
            library.wait("webkit_cookie_manager_add_cookie", self._cookies, cookie)
            library.soup_cookie_free(cookie)
        self._navigate(url, or_fail=True)

    def _navigate(self, url: str, *, or_fail: bool = False) -> None:
        before, self.failure = len(self.arrivals), ""
        self._library.webkit_web_view_load_uri(self._view, url)
        self._library.run_until(lambda: len(self.arrivals) != before or self.crashed or (or_fail and self.failure))
        if or_fail and self.failure:
            raise LibraryError(self.failure)

    def evaluate(self, script: str, world: str | None = None) -> str | None:
        """None if the document went away first."""
        library, before = self._library, len(self.arrivals)
        value = library.wait(
            "webkit_web_view_call_async_javascript_function",
            self._view,
            *(f"return {script}", -1, None, world, None),
            unless=lambda: len(self.arrivals) != before or self.crashed,
        )
        if not value:
            return None
        text = library.text_of(value)
        library.g_object_unref(value)
        return text

    def _await_page(self) -> None:
        with suppress(LibraryError):
            self.evaluate("0")

    def resize(self, width: int, height: int) -> None:
        library = self._library
        library.gtk_widget_set_size_request(self._view, width, height)
        # GTK would get to it with its next frame.
        library.gtk_widget_get_preferred_size(self._view, None, None)
        library.gtk_widget_size_allocate(self._view, (c_int * 4)(0, 0, width, height))

    def screenshot(self, path: str) -> None:
        # WebKitGTK leaves the canvas white even under a page that has asked for a dark one.
        self._set_background(_DARK_CANVAS if self.evaluate(_WANTS_DARK_CANVAS, "twintrace") == "true" else 1)
        surface = self._library.wait("webkit_web_view_get_snapshot", self._view, 0, 0)
        self._library.cairo_surface_write_to_png(surface, path)
        self._library.cairo_surface_destroy(surface)


def main(path: str) -> None:
    # Whatever the libraries print must not be taken for an answer.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    library = Library(path)
    if not library.gtk_init_check(None, None, gives=c_int):
        sys.exit("GTK could not open the display")
    shell = Shell(library)
    asked: list[bool] = []
    on_readable = library.callback(1, lambda _: asked.append(True))
    while True:
        library.g_unix_fd_add(0, _READABLE_OR_CLOSED, on_readable, None)
        library.run_until(lambda: asked)
        asked.clear()
        if not (line := sys.stdin.buffer.readline()):
            return
        name, arguments = json.loads(line)
        answer: dict[str, object] = {}
        try:
            answer["value"] = getattr(shell if hasattr(shell, name) else shell.input, name)(*arguments)
        except LibraryError as error:
            answer["error"] = str(error)
        state = {each: getattr(shell, each) for each in ("arrivals", "crashed", "lacked")}
        print(json.dumps(answer | state), file=answers, flush=True)
        shell.arrivals, shell.lacked = [], []


if __name__ == "__main__":
    main(sys.argv[1])
