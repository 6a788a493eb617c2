"""Getting a dev server through its first compile, so that no replay is the one that waits for it or is reloaded."""

import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urljoin

from twintrace.builds.commands import BuildMonitor
from twintrace.system.http_client import fetch

_COMPILE_SECONDS = 60
_NOT_YET = (502, 503, 504)
# Vite has rewritten each import to a path on its own server.
_MODULE = re.compile(r"""(?:\bsrc=|\bfrom\s*|\bimport\s*\(?\s*)["'](/[\w@.][^"'\s]*)["']""")
_AT_ONCE = 6


def warm_up(url: str, watch: BuildMonitor) -> bool:
    """Whether the server is ready. An error page counts, since that is for the scenario to judge."""
    try:
        status, page = fetch(url, _COMPILE_SECONDS, "text/html")
        if status in _NOT_YET:
            return False
        if "/@vite/client" not in page:
            return True
        # A dependency that Vite meets late changes the names of the others, and open pages are then reloaded.
        first = _modules(url, page, watch)
        return first == _modules(url, page, watch) and not set(_NOT_YET) & set(first.values())
    except OSError:
        return False


def _modules(url: str, page: str, watch: BuildMonitor) -> dict[str, int]:
    """Asks for every module that the page can import, lazy ones too, and gives the status of each."""
    statuses: dict[str, int] = {}
    texts = [page]
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        while paths := sorted({path for text in texts for path in _MODULE.findall(text)} - statuses.keys()):
            watch.pause()
            answers = list(threads.map(lambda path: fetch(urljoin(url, path), _COMPILE_SECONDS), paths))
            statuses |= {path: status for path, (status, _) in zip(paths, answers, strict=True)}
            texts = [text for _, text in answers]
    return statuses
