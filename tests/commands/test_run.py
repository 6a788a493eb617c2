import json
import signal
import sys

import pytest
from support import act, free_port, stored_runs, wait_for, witness

GOOD = "<button>Go</button>"
BAD = "<button onclick='this.remove()'>Go</button>"
SCENARIO = {
    "actions": [act(0, "activate", {"role": "button", "name": "Go"})],
    "requirements": [{"kind": "expression", "js": "$('button')", "says": "the button stays"}],
}
RUN = ("run", "s.json", "--out", "out")


@pytest.fixture(autouse=True)
def project(twintrace):
    twintrace.write("s.json", SCENARIO)
    twintrace.page("good", GOOD)
    twintrace.page("bad", BAD)


def register(twintrace, **builds):
    manifest = {"schema": "trace.fixture/1", "id": "app", "version": "1", "source": "fixtures/app", "builds": builds}
    assert twintrace("fixtures", "add", twintrace.write("fixtures/app/fixture.json", manifest)).returncode == 0


def test_a_regression_is_one_sentence_a_report_and_a_record(twintrace):
    result = twintrace(*RUN, "--baseline", "good", "--candidate", "bad")
    assert result.returncode == 1
    assert result.out.splitlines() == [
        'REGRESSION: At 500 ms, after action 1 (activate button "Go"), "the button stays" did not hold.',
        "Report: out/report/index.html",
    ]
    pictures = twintrace.read("out/raw/original.film.json")["tracks"]
    report = (twintrace.folder / "out/report/index.html").read_text()
    failing = [pictures[side][-1]["path"] for side in ("baseline", "candidate")]
    assert failing[0] != failing[1]
    assert all(path in report and (twintrace.folder / "out/report" / path).exists() for path in failing)
    assert stored_runs() == [("run", "fail")]


@pytest.mark.parametrize(
    ("builds", "verdict", "code"),
    [
        (["--baseline", "bad", "--candidate", "good"], "fixed", 0),
        (["--baseline", "bad", "--candidate", "bad"], "shared-failure", 1),
        (["--candidate", "good", "--mode", "wall"], "pass", 0),
        (["--candidate", "bad", "--no-screenshots"], "fail", 1),
        (["--baseline", "good", "--candidate", "empty"], "diverged", 2),
        (["--baseline", "empty", "--candidate", "bad"], "invalid", 2),
        (["--candidate", "nowhere"], "invalid", 2),
    ],
)
def test_verdicts_as_json(twintrace, builds, verdict, code):
    twintrace.page("empty", "")
    result = twintrace(*RUN, *builds, "--json")
    printed = json.loads(result.out)
    assert (printed["verdict"], result.returncode) == (verdict, code)
    assert printed["sentence"]


def test_registered_folders_and_commands(twintrace):
    port = free_port()
    serve = [sys.executable, "-m", "http.server", "--bind", "127.0.0.1", str(port)]
    register(twintrace, old={"dir": "good"}, new={"command": serve, "cwd": "bad", "url": f"http://127.0.0.1:{port}/"})
    assert twintrace("fixtures", "list").out == "app (version 1): old, new\n"
    assert twintrace(*RUN, "--baseline", "app@old", "--candidate", "app@new").out.startswith("REGRESSION")
    (twintrace.folder / "trace.fixtures.json").unlink()
    assert 'no fixture "app"' in twintrace("reduce", "out").err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "none.json", "--candidate", "good"], "none.json: No such file"),
        (["run", "good/index.html", "--candidate", "good"], "good/index.html:1:1: not valid JSON"),
        (["run", "/dev/zero", "--candidate", "good"], "larger than the limit of 8 MB"),
        ([*RUN, "--candidate", "."], "has no index.html"),
        ([*RUN, "--candidate", "http://127.0.0.2/"], "not an http URL on this machine"),
        ([*RUN, "--candidate", "http://127.0.0.2\\@localhost/"], "not an http URL on this machine"),
        ([*RUN, "--candidate", "http://127.0.0.1:PORT/"], "nothing is listening at"),
        ([*RUN, "--candidate", "app@typo"], 'no build "typo" (known: dies, unknown)'),
        ([*RUN, "--candidate", "app@dies"], "exited with 3, and http://127.0.0.1:PORT never answered\n  no luck"),
        ([*RUN, "--candidate", "app@unknown"], "cannot start `no-such-program`"),
        (["run", "s.json", "--candidate", "good", "--out", "s.json"], "cannot use s.json as a run folder"),
        (["reduce", "good"], "good is not a run folder"),
    ],
)
def test_bad_input_gets_one_message(twintrace, arguments, message):
    port = str(free_port())
    url = f"http://127.0.0.1:{port}"
    dies = ["sh", "-c", "echo no luck; exit 3"]
    register(twintrace, dies={"command": dies, "url": url}, unknown={"command": ["no-such-program"], "url": url})
    result = twintrace(*(argument.replace("PORT", port) for argument in arguments))
    assert (result.returncode, result.out) == (2, "")
    assert result.err.startswith("INVALID: ")
    assert message.replace("PORT", port) in result.err


def test_a_server_that_never_comes_up_is_stopped(twintrace):
    register(twintrace, mute={"command": ["sh", "-c", "sleep 300 & wait"], "url": f"http://127.0.0.1:{free_port()}"})
    result = twintrace(*RUN, "--candidate", "app@mute")
    assert result.returncode == 2
    assert "ran for 30 s" in result.err


def test_a_command_is_not_mistaken_for_a_server_that_was_already_there(twintrace):
    with witness() as (url, _):
        register(twintrace, new={"command": ["sleep", "9"], "url": url})
        assert "something else already listens" in twintrace(*RUN, "--candidate", "app@new").err


@pytest.mark.parametrize("html", ["<button onclick='for (;;);'>Go</button>", "<script>for (;;);</script>"])
def test_a_page_that_loops_for_ever(twintrace, html):
    result = twintrace(*RUN, "--baseline", "good", "--candidate", twintrace.page("loop", html))
    assert result.returncode == 2
    assert "endless loop" in result.out
    assert ("stopped at action 1" in result.out) == ("onclick" in html)


def start_slow_run(twintrace, url, seen):
    twintrace.page("slow", f"<button onclick=\"fetch('{url}')\">Go</button>")
    process = twintrace.start(*RUN, "--candidate", "slow", TMPDIR=str(twintrace.folder))
    wait_for(lambda: seen)
    return process


@pytest.mark.parametrize(
    ("victim", "times", "code", "message"),
    [
        ("--remote-debugging-pipe", 1, 2, "ended unexpectedly"),
        ("--type=renderer", 1, 0, "PASS"),
        ("--type=renderer", 2, 2, "crashed"),
    ],
)
def test_a_browser_that_dies(twintrace, victim, times, code, message):
    with witness(delay=lambda: 1.5) as (url, seen):
        process = start_slow_run(twintrace, url, seen)
        for _ in range(times):
            wait_for(lambda: seen).clear()
            for each in [each for each in twintrace.processes() if victim in " ".join(each.cmdline())]:
                each.kill()
        result = twintrace.finish(process)
    assert result.returncode == code
    assert message in result.err + result.out


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_nothing_behind(twintrace, number):
    with witness(delay=lambda: 1.5) as (url, seen):
        process = start_slow_run(twintrace, url, seen)
        process.send_signal(number)
        assert twintrace.finish(process).returncode in (128 + number, -number)
    assert not list(twintrace.folder.glob("twintrace-*"))
    assert twintrace(*RUN, "--candidate", "good").returncode == 0


def test_a_write_by_the_candidate_alone_is_invalid_and_not_a_divergence(twintrace):
    with witness() as (url, seen):
        twintrace.page("writer", f"<button onclick=\"fetch('{url}', {{ method: 'POST' }})\">Go</button>")
        assert twintrace(*RUN, "--baseline", "good", "--candidate", "writer").out.startswith("INVALID")
        assert not seen
        assert twintrace(*RUN, "--candidate", "writer", "--allow-writes").out.startswith("PASS")
        assert seen


def test_text_from_a_page_stays_text(twintrace):
    twintrace.page("odd", "<button>&lt;script&gt;alert(1)&lt;/script&gt; &#27;[2J</button>")
    result = twintrace(*RUN, "--candidate", "odd")
    assert "alert(1)</script> \\x1b[2J" in result.out
    assert "<script>alert" not in (twintrace.folder / "out/report/index.html").read_text()


def test_doctor(twintrace):
    assert twintrace("doctor").returncode == 0
    sick = twintrace("doctor", PATH="/nowhere", PLAYWRIGHT_BROWSERS_PATH="/nowhere", TWINTRACE_CHROMIUM="")
    assert sick.returncode == 2
    assert "apt-get install chromium-headless-shell" in sick.out
