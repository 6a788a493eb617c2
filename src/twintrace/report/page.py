"""A view as one HTML page that holds the viewer, and that can reach nothing but the pictures beside it."""

import base64
import hashlib
from functools import cache
from html import escape
from pathlib import Path

import msgspec

from twintrace.model.errors import InvalidError
from twintrace.model.views import View

_OPENING = b'<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><meta name="generator" content="twintrace">\n'


@cache
def _bundled(name: str) -> str:
    try:
        return Path(__file__).parents[1].joinpath("bundled", name).read_text(encoding="utf-8")
    except FileNotFoundError:
        raise InvalidError("this copy of twintrace has no viewer; reinstall it, or run `make setup`") from None


def is_our_page(content: bytes) -> bool:
    return content.startswith(_OPENING)


def render_page(view: View) -> bytes:
    script, headline = _bundled("viewer.js"), view.headline
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src 'self' file: data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    head = f"""<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">
<title>{escape(headline.verdict)}: {escape(headline.subject)}</title>
<style>{_bundled("viewer.css")}</style></head>
<body><noscript>{escape(headline.verdict)}: {escape(headline.sentence)}</noscript><div id="viewer"></div>
<script type="application/json" id="view">"""
    # In JSON a "<" can only be within a string, and without one no text can end the element.
    data = msgspec.json.encode(view).replace(b"<", rb"\u003c")
    return b"".join([_OPENING, head.encode(), data, f"</script>\n<script>{script}</script></body></html>\n".encode()])
