import signal
from functools import partial

import pytest
from hypothesis import settings
from support import Browser, Command, require_engine

from twintrace.browser.agent import agent_source
from twintrace.browser.engines.chromium import Chromium
from twintrace.browser.engines.find import find_chromium
from twintrace.browser.engines.launch import launcher

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=150)
settings.load_profile("seeded")
# A shell starts background jobs with Ctrl-C ignored, which the commands under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def private_store(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TWINTRACE_DATA_DIR", str(tmp_path_factory.mktemp("store")))


@pytest.fixture(scope="session", params=["as-found", "frames-unlimited"])
def browser(request, tmp_path_factory):
    """Each test runs twice, since a browser that cannot render on demand slips in frames of its own."""
    executable = find_chromium()
    if request.param == "frames-unlimited":
        # Under another name, the headless shell is driven as a full browser is.
        disguised = tmp_path_factory.mktemp("bin") / "browser"
        disguised.write_text(f'#!/bin/sh\nexec "{executable}" "$@"\n')
        disguised.chmod(0o755)
        executable = str(disguised)
    with Browser(
        lambda mode: partial(Chromium, executable, mode, agent_source()), tmp_path_factory.mktemp("pages")
    ) as opened:
        yield opened


@pytest.fixture(scope="module", params=["chromium", "firefox", "webkit"])
def each_browser(request, tmp_path_factory):
    require_engine(request.param)
    with Browser(partial(launcher, request.param), tmp_path_factory.mktemp("pages")) as opened:
        opened.name = request.param
        yield opened


@pytest.fixture
def twintrace(tmp_path):
    command = Command(tmp_path)
    yield command
    for process in command.started:
        process.kill()
