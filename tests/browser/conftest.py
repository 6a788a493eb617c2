from functools import partial

import pytest
from support import Browser

from twintrace.browser.engines.launch import launcher
from twintrace.model.errors import InvalidError


@pytest.fixture(scope="module", params=["chromium", "firefox", "webkit"])
def each_browser(request, tmp_path_factory):
    try:
        launcher(request.param, "controlled")
    except InvalidError as error:
        pytest.skip(str(error))
    with Browser(partial(launcher, request.param), tmp_path_factory.mktemp("pages")) as opened:
        opened.name = request.param
        yield opened
