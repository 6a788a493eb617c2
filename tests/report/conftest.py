from pathlib import Path
from urllib.parse import unquote

import pytest
from playwright.sync_api import sync_playwright

from twintrace.browser.engines.find import find_chromium


@pytest.fixture(scope="module")
def reader():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium())


@pytest.fixture
def viewer(reader):
    """Opens a report, from a path or a URL. It must log no error, and ask for nothing outside its folder."""
    contexts, faults = [], []

    def open_page(path, width=1440, scheme="light", hash="", touch=False, within=None):
        url = path.absolute().as_uri() if isinstance(path, Path) else path
        folder = within.absolute().as_uri() + "/" if within else url.rpartition("/")[0] + "/"
        size = {"width": width, "height": 900 if width > 600 else 640}
        contexts.append(reader.new_context(viewport=size, color_scheme=scheme, has_touch=touch))
        contexts[-1].grant_permissions(["clipboard-read", "clipboard-write"])
        page = contexts[-1].new_page()
        page.set_default_timeout(15_000)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        allowed = (unquote(folder), "data:", "blob:")
        page.on("request", lambda request: unquote(request.url).startswith(allowed) or faults.append(request.url))
        page.goto(url + (f"#{hash.lstrip('#')}" if hash else ""))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []
