"""Git refs as builds, with shell commands for build tools."""

import json
import os
import socket
import sys
import threading
from pathlib import Path

import pytest
from repository import Repository
from support import act, wait_for

from twintrace.builds.resolve import serve_build, serve_builds
from twintrace.model.errors import InvalidError
from twintrace.scenarios.config import Access, resolve_builds
from twintrace.scenarios.setup import open_runner, reopen_runner
from twintrace.store.run_folder import RunFolder
from twintrace.system.file_server import FolderServer
from twintrace.system.http_client import fetch, open_socket

GOOD = "<!doctype html><button id=a>A</button><button id=b>B</button>"
BROKEN = GOOD.replace("id=b", "id=b onclick=missing()")
BUILD = 'echo "$PWD" >> "$BUILDS"; mkdir dist; cp page.html dist/index.html'
RUN = ("run", "s.json", "--no-screenshots", "--out", ".trace/run")
SERVE = f"{sys.executable} -m http.server --bind 127.0.0.1"


@pytest.fixture
def repository(tmp_path, tmp_path_factory, monkeypatch, twintrace):
    monkeypatch.chdir(tmp_path)
    # We are now in the command's folder ourselves, but are not something that it left running.
    in_folder = twintrace.processes
    twintrace.processes = lambda: [process for process in in_folder() if process.pid != os.getpid()]
    monkeypatch.setenv("BUILDS", str(tmp_path_factory.mktemp("log") / "builds"))
    made = Repository(tmp_path)
    scenario = json.dumps({"actions": [act(0, "activate", "#a"), act(100, "activate", "#b")]})
    made.commit({"page.html": GOOD, "s.json": scenario, ".gitignore": "*.local\n/twintrace.json\n"})
    manifest()
    return made


def manifest(folder=".", **fields):
    project = {"schema": "twintrace.project/1", "build": BUILD, "dir": "dist"} | fields
    Path(folder, "twintrace.json").write_text(json.dumps(project))


def build_of(reference, **options):
    return resolve_builds(None, reference, Access(**options))["candidate"]


def page(reference, path="", **options):
    with serve_build(build_of(reference, **options)) as url:
        return fetch(url + path, 5, "text/html")[1]


def builds_made():
    log = Path(os.environ["BUILDS"])
    return len(log.read_text().splitlines()) if log.exists() else 0


def cache():
    return list(Path(os.environ["TWINTRACE_DATA_DIR"]).glob("builds/*"))


def test_reduce_keeps_to_the_commits_of_the_run_and_replay_sees_the_fix(repository, twintrace):
    repository.commit({"page.html": BROKEN})
    twintrace.write("page.html", GOOD)
    run = twintrace(*RUN, "--baseline", "git:HEAD~1", "--candidate", "git:HEAD")
    assert run.out.startswith("REGRESSION"), run.err
    assert "git:HEAD leaves out uncommitted edits to 1 file (page.html)" in run.out
    assert "cp page.html" in run.err
    repository.commit({"page.html": GOOD + "fixed"})
    assert "From 2 actions to 1" in twintrace("reduce", ".trace/run").out
    assert builds_made() == 2
    replay = twintrace("replay", ".trace/run")
    assert replay.out.startswith("PASS")
    assert "has changed since the run" in replay.out


def test_a_run_folder_supplies_no_command(repository, twintrace):
    Path("twintrace.json").unlink()
    repository.commit({"page.html": BROKEN})
    options = ("--build-command", BUILD, "--output-dir", "dist")
    assert twintrace(*RUN, "--candidate", "git:.", *options).returncode == 1
    assert "nothing says how to serve git:." in twintrace("reduce", ".trace/run").err
    assert twintrace("reduce", ".trace/run", *options).returncode == 0


def test_a_working_tree_that_has_moved_on_is_never_taken_for_that_of_the_run(repository, twintrace, monkeypatch):
    twintrace.write("page.html", BROKEN)
    assert twintrace(*RUN, "--candidate", "git:.").returncode == 1
    twintrace.write("page.html", GOOD + "fixed")
    saved = RunFolder(Path(".trace/run")).manifest
    monkeypatch.setenv("TWINTRACE_CACHE_MB", "0")
    with reopen_runner(saved, Access()) as runner:
        assert fetch(runner.sites["candidate"].url, 5)[1] == BROKEN
    with pytest.raises(InvalidError, match="working tree has changed"), reopen_runner(saved, Access()):
        pass


def test_the_working_tree_is_built_as_it_stands_and_nothing_in_the_repository_is_touched(repository, monkeypatch):
    repository.commit({"gone": "", "was-file": "", "was-folder/inner": ""})
    repository.write({".git/hooks/post-checkout": "#!/bin/sh\ntouch hooked", "page.html": "edited", "staged": ""})
    Path(".git/hooks/post-checkout").chmod(0o755)
    repository.git("add", "staged")
    repository.git("rm", "-rq", "gone", "was-file", "was-folder")
    repository.write({"a b/né": "", "secret.local": "", "was-file/inner": "", "was-folder": "", ".trace/x": ""})
    Path("link").symlink_to("page.html")
    listing = "find . -name .git -prune -o ! -type d -print | LC_ALL=C sort"
    manifest(build=f"git config core.hooksPath x; files=$({listing}); echo $files $(cat link) > index.html", dir=".")
    # As in a hook of the user's.
    monkeypatch.setenv("GIT_DIR", str(Path(".git").absolute()))
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    assert page("git:.") == (
        "./.gitignore ./a b/né ./link ./page.html ./s.json ./staged ./was-file/inner ./was-folder edited\n"
    )
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


def test_the_cache_knows_a_build_by_all_that_it_is_made_from(repository, monkeypatch):
    manifest(env=["APP_*"], copy=["keys.local"])
    changes = [
        (lambda: None, 1),
        (lambda: monkeypatch.setenv("UNDECLARED", "1"), 1),
        (lambda: monkeypatch.setenv("TERM_SESSION_ID", "another"), 0),
        (lambda: monkeypatch.setenv("APP_MODE", "1"), 1),
        (lambda: repository.write({"keys.local": "key"}), 1),
        (lambda: repository.commit({"page.html": BROKEN}), 1),
        (lambda: manifest(env=["APP_*"], copy=["keys.local"], install="test -f keys.local"), 1),
    ]
    for change, expected in changes:
        before = builds_made()
        change()
        assert page("git:HEAD") == page("git:.")
        assert builds_made() - before == expected


def test_the_cache_drops_what_was_used_longest_ago_but_nothing_in_use(repository, monkeypatch):
    manifest(build=f"{BUILD}; head -c 400000 /dev/urandom > dist/big")
    monkeypatch.setenv("TWINTRACE_CACHE_MB", "1")
    repository.commit({"page.html": "second"})
    repository.commit({"page.html": "third"})
    for reference in ("HEAD~2", "HEAD~1", "HEAD~2", "HEAD", "HEAD~2"):
        page(f"git:{reference}")
    assert (builds_made(), len(cache())) == (3, 2)
    monkeypatch.setenv("TWINTRACE_CACHE_MB", "0")
    with serve_build(build_of("git:HEAD")) as url:
        page("git:HEAD~1")
        assert fetch(url, 5)[1] == "third"
    assert cache() == []


def test_commands_share_a_build_and_one_takes_over_from_another_that_is_killed(repository, twintrace):
    manifest(build=f'{BUILD}; until [ -e "$BUILDS.go" ]; do sleep 0.05; done')
    first = twintrace.start(*RUN, "--candidate", "git:HEAD")
    wait_for(builds_made)
    others = [twintrace.start(*RUN, "--candidate", "git:HEAD", "--out", f".trace/{name}") for name in "ab"]
    for other in others:
        assert "waiting for the same build" in other.stderr.readline()
    first.kill()
    wait_for(lambda: builds_made() == 2)
    Path(os.environ["BUILDS"] + ".go").touch()
    assert [other.wait(60) for other in others] == [0, 0]
    twintrace.finish(first)
    assert (builds_made(), len(cache())) == (2, 1)


def test_both_sides_build_at_once_and_each_gets_its_own_port(repository):
    repository.commit({"page.html": BROKEN})
    meet = 'for _ in $(seq 400); do [ $(wc -l < "$BUILDS") = 2 ] && exit; sleep 0.05; done; exit 1'
    manifest(build=f"{BUILD}; {meet}", dir=None, serve=f"cd dist && {SERVE} {{port}}")
    with serve_builds(list(resolve_builds("git:HEAD~1", "git:HEAD", Access()).values()), print) as urls:
        assert [fetch(url, 5)[1] for url, *_ in urls] == [GOOD, BROKEN]


def test_a_failed_build_shows_its_last_lines_ends_the_other_and_is_not_cached(repository, twintrace):
    repository.commit({"bad": ""})
    manifest(build="if [ -e bad ]; then seq 100; exit 7; else sleep 300; fi")
    result = twintrace(*RUN, "--baseline", "git:HEAD~1", "--candidate", "git:HEAD")
    assert result.returncode == 2
    assert "INVALID: git:HEAD: `if" in result.err
    assert result.err.endswith("exited with 7" + "".join(f"\n  {line}" for line in range(81, 101)) + "\n")
    assert cache() == []


def test_the_api_is_reached_through_the_app_and_starts_afresh(repository):
    manifest(api={"command": f"mkdir -p api && echo started >> api/log && {SERVE} $PORT"})
    assert [page("git:HEAD", "api/log") for _ in range(2)] == ["started\n"] * 2
    assert page("git:HEAD", "apiary") == GOOD


def test_the_pages_to_warm_are_asked_for_before_any_replay(repository):
    manifest(dir=None, serve=f'{SERVE} $PORT 2> "$BUILDS.requests"', warm=["/settings"])
    with serve_build(build_of("git:HEAD")):
        assert "GET /settings " in Path(os.environ["BUILDS"] + ".requests").read_text()


def test_a_folder_of_a_monorepo_with_a_submodule(repository, tmp_path_factory, monkeypatch):
    library = Repository(tmp_path_factory.mktemp("library"))
    library.commit({"word": "one"})
    repository.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.folder), "library")
    repository.commit({"apps/web/src/x": ""})
    Repository(Path("library")).commit({"word": "two"})
    repository.commit({})
    repository.git("tag", "v2")
    repository.write({"library/word": "three"})
    manifest("apps/web", build="mkdir dist; echo $(cat ../../library/word) $(git describe --tags) > dist/index.html")
    monkeypatch.chdir("apps/web/src")
    assert [page(f"git:{name}") for name in ("HEAD~1", "HEAD", ".")] == ["one\n", "two v2\n", "three v2\n"]


def test_a_change_to_a_submodule_that_is_not_there_has_no_verdict(repository, twintrace):
    repository.write({".gitmodules": '[submodule "library"]\npath = library\n'})
    repository.git("add", ".gitmodules")
    for digit in "122":
        repository.git("update-index", "--add", "--cacheinfo", f"160000,{digit * 40},library")
        repository.git("commit", "--allow-empty", "--message=Change")
    changed = twintrace(*RUN, "--baseline", "git:HEAD~2", "--candidate", "git:HEAD")
    assert (changed.returncode, "differ in the submodule library" in changed.err) == (2, True)
    same = twintrace(*RUN, "--baseline", "git:HEAD~1", "--candidate", "git:HEAD")
    assert (same.returncode, "Built without library" in same.out) == (0, True)


@pytest.mark.parametrize(
    ("line", "is_remote"),
    [
        ("DATABASE_URL='postgres://app:p@ss@db.example.com:5432/shop'", True),
        ("export DB_HOST=192.0.2.7", True),
        ("DATABASE_URL=postgres://app:a.b@localhost/shop", False),
        ("REDIS_URL=redis://redis:6379", False),
        ("# DATABASE_URL=mysql://db.example.com", False),
    ],
)
def test_a_server_with_a_database_elsewhere_is_not_written_to_unasked(repository, line, is_remote):
    """The server is a stand-in that opens no connection."""
    repository.write({".env.local": line})
    manifest(api={"command": f"{SERVE} $PORT"}, copy=[".env.local"])
    with open_runner({"candidate": build_of("git:HEAD")}, "controlled", [], Access()) as runner:
        assert bool(runner.sites["candidate"].network.own_servers) != is_remote


def test_a_shallow_clone_builds_what_it_has_and_says_how_to_get_more(repository, tmp_path_factory):
    repository.commit({"page.html": BROKEN})
    clone = tmp_path_factory.mktemp("clone")
    repository.git("clone", "--depth=1", repository.folder.as_uri(), str(clone))
    manifest(clone)
    assert page("git:HEAD", project=clone) == BROKEN
    with pytest.raises(InvalidError, match=r"shallow clone.*fetch-depth: 0"):
        build_of("git:HEAD~1", project=clone)


def test_the_manifest_gives_the_login(repository, twintrace):
    repository.commit({"page.html": GOOD + "<script>if (!localStorage.user) a.remove()</script>"})
    origin = {"origin": "http://localhost:3000", "localStorage": [{"name": "user", "value": "ada"}]}
    manifest(storageState=twintrace.write("login.local", {"origins": [origin]}))
    assert twintrace(*RUN, "--candidate", "git:HEAD").out.startswith("PASS")
    assert twintrace("validate", "twintrace.json").out == "twintrace.json: a project, served from dist\n"


@pytest.mark.parametrize(
    ("reference", "fields", "message"),
    [
        ("git:typo", {}, r"git:typo is not a commit .*recent branches: main"),
        ("", {}, "name is empty"),
        ("git:--help", {}, "is not a commit"),
        ("git:HEAD", {"dir": "out"}, "no page in out, but has one in dist"),
        ("git:HEAD", {"dir": "../.."}, "leads out of the repository"),
        ("git:HEAD", {"dir": "/tmp"}, "must be relative"),
        ("git:HEAD", {"serve": "true"}, "not both"),
        ("git:HEAD", {"biuld": "true"}, 'unknown field "biuld"'),
        ("git:HEAD", {"dir": None, "serve": "echo no luck"}, r"(?s)exited with 0, and nothing listened.*no luck"),
    ],
)
def test_bad_input_is_named(repository, reference, fields, message):
    manifest(**fields)
    with pytest.raises(InvalidError, match=message):
        page(reference)


def test_clean_urls_of_a_static_export_under_a_base(repository):
    pages = {"index.html": "home", "about.html": "about", "about/data.txt": "data", "docs/index.html": "docs"}
    repository.commit({f"out/{name}": content for name, content in pages.items()})
    manifest(build=None, dir="out", base="/shop/")
    with serve_build(build_of("git:HEAD")) as url:
        assert url.endswith("/shop/")
        found = [fetch(url + path, 5, "text/html")[1] for path in ("", "about?x=1", "about/data.txt", "docs/", "a/b")]
    assert found == ["home", "about", "data", "docs", "home"]


def test_a_socket_passes_through_to_the_server_behind(tmp_path):
    def echo():
        with behind.accept()[0] as connection, connection.makefile("rb") as lines:
            head = b"".join(iter(lines.readline, b"\r\n"))
            connection.sendall(b"upgraded\n" if b"Connection: Upgrade" in head else b"refused\n")
            connection.sendall(lines.readline())

    with socket.create_server(("127.0.0.1", 0)) as behind:
        threading.Thread(target=echo, daemon=True).start()
        front = FolderServer(tmp_path, routes={"/": f"http://127.0.0.1:{behind.getsockname()[1]}"})
        front.start()
        with open_socket(front.url, 20) as client, client.makefile("rb") as answers:
            client.sendall(b"GET /hot HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
            assert answers.readline() == b"upgraded\n"
            client.sendall(b"ping\n")
            assert answers.read() == b"ping\n"
        front.stop()
