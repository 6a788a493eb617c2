"""Lazy chunks, styles, images and fonts: they arrive when the page has nothing else to do, and take no time.

That costs a question after every step, which most pages do not need. So a build is first replayed without, and
again from the start if it turns out to load anything late. The recording is the same either way.
"""

from twintrace.browser.engines import Engine
from twintrace.browser.restart import StartAgainError
from twintrace.model.scenario import Mode

_LOADING_LATE: set[str] = set()


class SubresourceGate:
    def __init__(self, engine: Engine, build_url: str, mode: Mode) -> None:
        self.is_careful = mode == "controlled" and build_url in _LOADING_LATE
        self._engine = engine
        self._url = build_url
        self._when_loaded: int | None = None

    def finish(self) -> bool:
        """Waits for what is on its way, and says whether anything was."""
        were_any = self._engine.await_loads()
        if self.is_careful and not were_any:
            self._engine.hold_loads()
        self._when_loaded = self._engine.loads
        return were_any

    def check(self) -> None:
        if not self.is_careful and self._when_loaded not in (None, self._engine.loads):
            _LOADING_LATE.add(self._url)
            raise StartAgainError
