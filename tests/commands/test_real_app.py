"""A new user's path through a Vite and React app with a router, a login and an API. It needs the npm registry."""

import os
import shutil

import pytest
from node import add_node
from repository import Repository
from support import EXAMPLES

SIDES = ("--baseline", "git:main", "--candidate", "git:HEAD")
LOGIN = ("--storage-state", "login.json")
FAULT = 'dialog "Teapot" closed and focus fell to the body'


@pytest.fixture
def shop(twintrace, tmp_path_factory, monkeypatch):
    """A branch on which the dialog no longer gives focus back."""
    tools = tmp_path_factory.mktemp("bin")
    add_node(tools)
    monkeypatch.setenv("PATH", str(tools), prepend=os.pathsep)
    shutil.copytree(
        EXAMPLES / "shop", twintrace.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("node_modules")
    )
    repository = Repository(twintrace.folder)
    repository.commit({})
    assert "Found Vite, with npm." in twintrace("init").out
    repository.git("switch", "--create", "change")
    source = (twintrace.folder / "src/Products.jsx").read_text()
    repository.commit({"src/Products.jsx": source.replace("opener.current.focus()", "")})
    return repository


def test_from_init_to_a_reduced_regression(shop, twintrace):
    run = twintrace("run", "scenarios/buy.json", *SIDES, *LOGIN)
    assert run.out.startswith("REGRESSION"), run.out + run.err
    assert FAULT in run.out
    assert twintrace("reduce", ".trace/buy", *LOGIN).returncode == 0
    kept = twintrace.read(".trace/buy/reduced.scenario.json")["actions"]
    assert [action["target"]["name"] for action in kept] == ["Teapot", "Add to cart"]
    assert twintrace("run", "scenarios/log-in.json", *SIDES, "--no-screenshots").out.startswith("PASS")
    assert shop.git("status", "--porcelain", "--ignored") == "!! .trace/\n"


def test_the_dev_server_shows_the_same(shop, twintrace):
    serving = ("--build-command", "", "--serve-command", "vite --host 127.0.0.1 --port $PORT")
    run = twintrace("run", "scenarios/buy.json", *SIDES, *LOGIN, *serving, "--no-screenshots")
    assert run.out.startswith("REGRESSION"), run.out + run.err
    assert FAULT in run.out
