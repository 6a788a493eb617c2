"""What the server of a folder gives, and to whom."""

import http.client
from contextlib import closing

import pytest

from twintrace.system.file_server import FolderServer

GIVEN = ["index.html", "a b.js", ".well-known/x", ".trace/run/report/index.html", "node_modules/.pnpm/x/index.js"]
PRIVATE = ["../outside", ".env", ".git/config", "deep/.env.local", ".notes.html"]
WAYS_IN = [
    *("/../outside", "/%2e%2e/outside", "/..%2foutside", "/%252e%252e/outside", "/..\\outside", "/a%00b"),
    *("/.env", "/%2eenv", "/.env?x", "//.env", "/.git/config", "/.git/", "/deep/.env.local", "/.notes"),
    *("/node_modules/../.env", "/.well-known/%2e%2e/.env", "/base/.env", "/base/../../outside"),
]


@pytest.fixture(params=[False, True], ids=["serve", "build"])
def server(request, tmp_path):
    for name in GIVEN + PRIVATE:
        (path := tmp_path / "site" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("secret" if name in PRIVATE else "given")
    started = FolderServer(tmp_path / "site", application=request.param, base="/base/")
    started.start()
    yield started
    started.stop()


def get(server, path, **headers):
    with closing(http.client.HTTPConnection(*server.server_address)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read()


def test_no_path_leads_outside_or_to_a_hidden_file(server):
    assert {get(server, f"/{name}".replace(" ", "%20")) for name in GIVEN} == {(200, b"given")}
    assert [path for path in [*WAYS_IN, f"/{server.folder.parent}/outside"] if get(server, path)[0] != 404] == []


def test_only_a_build_may_link_to_files_elsewhere(server):
    for name, target in {"out": "../outside", "in": "index.html", "hidden": ".env", "loop": "loop"}.items():
        (server.folder / name).symlink_to(target)
    linked = 200 if server.application else 404
    assert [get(server, f"/{name}")[0] for name in ("out", "hidden", "in", "loop")] == [linked, linked, 200, 404]


def test_only_a_name_of_this_machine_is_answered(server):
    foreign = ["example.test", "localhost.example.test", "127.0.0.1.example.test:80", "example.test@localhost", "[", ""]
    assert {get(server, "/", Host=host)[0] for host in foreign} == {403}
    assert {get(server, "/", Host=host)[0] for host in ("localhost:1", "LOCALHOST", "[::1]:1")} == {200}
