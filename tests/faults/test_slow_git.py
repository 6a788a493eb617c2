"""Git LFS, and waits for git, a build or a server that would never end by themselves."""

import os
import shutil
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest
from commands.test_git_builds import BROKEN, RUN, cache, manifest, page, repository  # noqa: F401
from support import wait_for

from twintrace.model.errors import InvalidError
from twintrace.system.git import worktree
from twintrace.system.http_client import fetch

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 5\n"
TRACKED = {".gitattributes": "page.html filter=lfs -text\n"}
# Far beyond the tests' own patience, so a command that ends has not waited it out.
STALL = 'touch "$BUILDS.ready"; sleep 600'
needs_lfs = pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")


@pytest.fixture
def project(repository, monkeypatch):  # noqa: F811
    """Whether LFS is set up is for each test to say."""
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    return repository


def stop_once_stalled(twintrace, process, number):
    wait_for(Path(os.environ["BUILDS"] + ".ready").exists, 60)
    process.send_signal(number)
    process.wait(30)
    assert twintrace.finish(process).returncode == 128 + number


def test_nothing_is_built_or_cached_from_a_pointer(project, monkeypatch):
    project.commit({"page.html": POINTER} | TRACKED)
    monkeypatch.setattr("twintrace.system.lfs.is_installed", lambda: False)
    for reference in ("git:HEAD", "git:."):
        with pytest.raises(InvalidError, match=r"page.html is a Git LFS pointer.*install git-lfs"):
            page(reference)
    with pytest.raises(InvalidError, match="is a Git LFS pointer"), worktree(project.folder, "HEAD"):
        pass
    assert cache() == []
    project.write({"page.html": "content"})
    assert page("git:.") == "content"


@needs_lfs
@pytest.mark.parametrize("setup", ["whole", "skipping", "absent"])
def test_the_content_is_checked_out_however_lfs_is_set_up(project, monkeypatch, setup):
    project.git("lfs", "install", "--local")
    project.commit({"page.html": "content"} | TRACKED)
    assert project.git("show", "HEAD:page.html").startswith("version ")
    if setup == "skipping":
        monkeypatch.setenv("GIT_LFS_SKIP_SMUDGE", "1")
    elif setup == "absent":
        project.git("lfs", "uninstall", "--local")
    assert page("git:HEAD") == "content"
    with worktree(project.folder, "HEAD") as tree:
        assert (tree / "page.html").read_text() == "content"


@needs_lfs
def test_a_silent_lfs_server_is_given_up_at_the_deadline_or_on_request(project, twintrace):
    project.commit({"page.html": POINTER} | TRACKED)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        project.git("config", "lfs.url", f"http://127.0.0.1:{silent.getsockname()[1]}")
        project.git("config", "lfs.activitytimeout", "0")
        process = twintrace.start(*RUN, "--candidate", "git:HEAD")
        silent.settimeout(60)
        with silent.accept()[0]:
            process.terminate()
            assert process.wait(30) == 128 + signal.SIGTERM
        twintrace.finish(process)
        result = twintrace(*RUN, "--candidate", "git:HEAD", TWINTRACE_GIT_SECONDS="2")
    assert (result.returncode, "did not end within 2 s" in result.err, cache()) == (2, True, [])


@pytest.mark.parametrize(
    ("direction", "arguments", "number"),
    [
        ("smudge", ("explore", "--candidate", "git:HEAD"), signal.SIGINT),
        ("smudge", ("agent-task", "cook", "--gate", "false", "--", "true"), signal.SIGTERM),
        ("clean", ("explore", "--candidate", "git:."), signal.SIGINT),
    ],
)
def test_a_slow_filter_does_not_outlast_a_request_to_end(project, twintrace, direction, arguments, number):
    project.commit({".gitattributes": "page.html filter=slow\n"})
    project.git("config", f"filter.slow.{direction}", f"trap '' TERM; {STALL}")
    os.utime("page.html", (0, 0))
    stop_once_stalled(twintrace, twintrace.start(*arguments), number)
    assert (list(Path(".git").glob("*.lock")), len(project.git("worktree", "list").splitlines())) == ([], 1)


def test_a_kill_ends_a_checkout_too(project, twintrace):
    project.commit({".gitattributes": "page.html filter=slow\n"})
    project.git("config", "filter.slow.smudge", STALL)
    process = twintrace.start(*RUN, "--candidate", "git:HEAD")
    wait_for(Path(os.environ["BUILDS"] + ".ready").exists, 60)
    process.kill()
    assert twintrace.finish(process).returncode == -signal.SIGKILL


def test_ctrl_c_ends_a_reduction_that_is_still_building(project, twintrace):
    project.commit({"page.html": BROKEN})
    assert twintrace(*RUN, "--candidate", "git:HEAD").returncode == 1
    stop_once_stalled(twintrace, twintrace.start("reduce", ".trace/run", "--build-command", STALL), signal.SIGINT)


def test_a_server_that_accepts_and_never_answers_is_not_waited_for(project, twintrace):
    silent = """import os, socket, time
server = socket.create_server(("127.0.0.1", int(os.environ["PORT"])))
while not (connection := server.accept()[0]).recv(1): pass
open(os.environ["BUILDS"] + ".ready", "w"); time.sleep(600)"""
    project.commit({"silent.py": silent})
    manifest(dir=None, serve=f"{sys.executable} silent.py")
    stop_once_stalled(twintrace, twintrace.start(*RUN, "--candidate", "git:HEAD"), signal.SIGTERM)


def test_an_answer_that_trickles_has_a_deadline():
    def trickle():
        with server.accept()[0] as connection, suppress(OSError):
            connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
            while True:
                connection.sendall(b".")
                time.sleep(0.01)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=trickle, daemon=True).start()
        with pytest.raises(TimeoutError):
            fetch(f"http://127.0.0.1:{server.getsockname()[1]}/", 0.3)
