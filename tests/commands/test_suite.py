import json
import os
import signal
import subprocess
import sys
from functools import partial
from itertools import takewhile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import act, free_port, stored_runs, wait_for

from twintrace import api
from twintrace.scenarios.collect import select
from twintrace.scenarios.keywords import matcher

GOOD = "<button id=a>A</button><button id=b>B</button><script>publish({ one: 1, two: 2 })</script>"
BAD = GOOD.replace("id=b", "id=b onclick='this.remove()'")
BUILDS = ("--baseline", "good", "--candidate", "bad")


def clicks(button, **fields):
    stays = {"kind": "expression", "js": "$('#b')", "says": "B stays"}
    return {"actions": [act(0, "activate", button)], "requirements": [stays], "timing": {"settleMs": 20}, **fields}


@pytest.fixture(autouse=True)
def project(twintrace, monkeypatch):
    monkeypatch.chdir(twintrace.folder)
    # Being in the folder makes this process look like one that the command left behind.
    every = twintrace.processes
    monkeypatch.setattr(twintrace, "processes", lambda: [each for each in every() if each.pid != os.getpid()])
    twintrace.page("good", GOOD)
    twintrace.page("bad", BAD)
    twintrace.write("s/fine.json", clicks("#a"))


def names(*paths, **choice):
    return [member.name for member in select([Path(path) for path in paths], **choice).members]


def listing(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def verdicts(result):
    return {entry["name"]: entry["verdict"] for entry in result["entries"]}


def test_a_folder_gives_one_verdict_and_a_run_folder_for_each(twintrace):
    twintrace.write("s/deep/fine.json", clicks("#b"))
    twintrace.write("s/torn.json", '{"actions": [')
    twintrace.write("s/package.json", {"name": "app"})
    result = twintrace("run", "s", *BUILDS, "--junit", "junit.xml", "--single-file", "all.html")
    assert result.returncode == 1
    assert "REGRESSION: Of 3 scenarios, 1 failed, 1 had no verdict and 1 passed." in result.out
    assert "INVALID: torn: s/torn.json:1:14: not valid JSON" in result.out
    saved = twintrace.read(".trace/suite/suite.json")
    assert list(verdicts(saved).items()) == [("deep/fine", "regression"), ("torn", "invalid"), ("fine", "pass")]
    assert (saved["schema"], saved["passedOver"]) == ("twintrace.suite/1", ["s/package.json"])

    runs = Path(".trace/suite/runs")
    filmed = {run.name: any(run.glob("report/pictures/*")) for run in runs.iterdir()}
    assert filmed == {"deep--fine": True, "fine": False}
    index, single = Path(".trace/suite/index.html").read_text(), Path("all.html").read_text()
    assert index.index("runs/deep--fine/report/index.html") < index.index("runs/fine/report/index.html")
    assert '"data:image/' in single and "runs/fine/report" not in single
    junit = {
        each.get("name"): (each.get("failures"), each.get("errors"))
        for each in ElementTree.parse("junit.xml").getroot()
    }
    assert junit == {"deep/fine": ("1", "0"), "torn": ("0", "1"), "fine": ("0", "0")}
    assert stored_runs() == [("suite", "fail")]

    assert twintrace("reduce", runs / "deep--fine", "--reproduction-runs", 1, "--confirm-runs", 1).returncode == 0
    assert twintrace("report", ".trace/suite").returncode == 0
    (runs / "fine/raw/original.film.json").unlink()
    assert "missing: runs/fine/raw/original.film.json" in twintrace("verify", ".trace/suite").out


def test_no_verdict_is_exit_2_and_markdown_names_it(twintrace):
    twintrace.write("s/lost.json", clicks("#nowhere"))
    result = twintrace("run", "s/fine.json", "s/lost.json", "--candidate", "good", "--report", "markdown")
    assert result.returncode == 2
    assert "| `lost` | **invalid** | The candidate stopped at action 1" in result.out
    assert "- `fine`" in result.out and "twintrace run s/lost.json --candidate good" in result.out


def test_each_scenario_has_its_own_allowlist_and_mode_on_one_server(twintrace):
    for key, value, mode in (("one", 1, "controlled"), ("two", 2, "wall")):
        action = act(0, "activate", "#a", requires={key: value})
        twintrace.write(f"keyed/{key}.json", {"actions": [action], "timing": {"mode": mode, "settleMs": 20}})
    port = free_port()
    serve = ["sh", "-c", f"echo >> ../starts; exec {sys.executable} -m http.server -b 127.0.0.1 {port}"]
    build = {"command": serve, "cwd": "good", "url": f"http://127.0.0.1:{port}"}
    twintrace.write("app.json", {"schema": "trace.fixture/1", "id": "app", "version": "1", "builds": {"dev": build}})
    twintrace.write(
        "trace.fixtures.json", {"schema": "trace.registry/1", "fixtures": [{"id": "app", "manifest": "app.json"}]}
    )
    result = api.run_suite([Path("keyed")], candidate="app@dev")
    assert (result.verdict, result.counts, Path("starts").read_text()) == ("pass", {"pass": 2}, "\n")
    manifests = [twintrace.read(f"{entry.folder}/manifest.json") for entry in result.entries]
    assert [(each["mode"], each["fixture"]["stateAllowlist"]) for each in manifests] == [
        ("controlled", ["one"]),
        ("wall", ["two"]),
    ]


def test_a_later_suite_removes_the_earlier_runs_and_nothing_of_the_users(twintrace):
    for name in ("gone", "noted"):
        twintrace.write(f"s/{name}.json", clicks("#a"))
    api.run_suite([Path("s")], candidate="good", out=Path("s/out"))
    twintrace.write("s/out/runs/noted/notes.txt", "mine")
    assert names("s") == ["fine", "gone", "noted"]
    api.run_suite([Path("s")], candidate="good", out=Path("s/out"), keyword="fine")
    assert listing("s/out/runs") == ["fine", "noted"]
    assert listing("s/out/runs/noted") == ["notes.txt"]
    assert "runs/noted" not in Path("s/out/index.html").read_text()
    api.run(Path("s/fine.json"), candidate="good", out=Path("s/out"), screenshots=False)
    assert listing("s/out") == ["manifest.json", "raw", "report", "runs"]


@pytest.mark.parametrize("name", ["suite.json", "index.html"])
def test_a_file_of_the_users_is_not_replaced(twintrace, name):
    twintrace.write(f"out/{name}", "{}")
    with pytest.raises(api.InvalidError, match=name):
        api.run_suite([Path("s")], candidate="good", out=Path("out"))
    assert Path("out", name).read_text() == "{}"


def test_only_what_is_plainly_something_else_is_passed_over(twintrace):
    others = {
        "tsconfig.app.json": "// a comment\n{}",
        "fixture.json": {"schema": "trace.fixture/1"},
        "login.json": {"cookies": [], "origins": []},
        "users.json": [{"id": 1}],
        "options.json": {"options": [], "sections": []},
        ".trace/x/s.json": clicks("#a"),
        "node_modules/x/s.json": clicks("#a"),
    }
    broken = {
        "blank": "",
        "empty": {},
        "bare": [act(0, "back")],
        "misspelt": {"actoins": []},
        "newer": {"schema": "trace.scenario/2"},
    }
    for name, content in (others | {f"{name}.json": content for name, content in broken.items()}).items():
        twintrace.write(f"s/{name}", content)
    Path("s/loop").symlink_to(".")
    assert names("s") == names("s", "s/fine.json") == sorted([*broken, "fine"])
    assert names("s", keyword="nothing") == sorted(broken)
    assert names("s/login.json", "s/fine.json") == ["fine", "login"]


def test_places_that_look_alike_get_different_folders(twintrace):
    for name in ("a/b", "a--b", "a-b", "A-b", "a b", "é", "ü", "x" * 200):
        twintrace.write(f"s/{name}.json", clicks("#a"))
    members = select([Path("s")]).members
    assert len({member.folder_name.lower() for member in members}) == len(members) == 9


@pytest.mark.parametrize(
    ("expression", "holds"),
    [
        ("MENU", True),
        ("menus/phone-width", True),
        ("not menu", False),
        ("x or menu and not(slow)", True),
        ("(x or menu) and slow", False),
        ("", True),
        ("if", False),
    ],
)
def test_keywords(expression, holds):
    assert matcher(expression)("menus/Phone-width.json") is holds


def test_shards_are_even_disjoint_and_complete_in_any_order(twintrace):
    files = [twintrace.write(f"many/{number}.json", clicks("#a")) for number in range(10)]
    shards = [names("many", shard=f"{number}/3") for number in (1, 2, 3)]
    assert sorted(name for shard in shards for name in shard) == names("many")
    assert list(map(len, shards)) == [4, 3, 3]
    assert names(*reversed(files), shard="2/3") == shards[1]


def test_an_empty_shard_passes_and_says_so(twintrace):
    result = twintrace("run", "s", *BUILDS, "--shard", "2/2", "--json")
    assert (result.returncode, json.loads(result.out)["sentence"]) == (
        0,
        "Shard 2/2 is empty: the suite has 1 scenario.",
    )


@pytest.mark.parametrize(
    ("choice", "says"),
    [
        ({"keyword": "absent", "shard": "2/2"}, "matches none of 1 scenario"),
        ({"keyword": "a b"}, "must be words joined by"),
        ({"keyword": "fine or a (b)"}, "must be words joined by"),
        ({"shard": "0/2"}, "must be i/n"),
        ({"shard": "3/2"}, "must be i/n"),
        ({"browsers": ["chromium,edge"]}, 'unknown browser "edge"'),
        ({"paths": [Path("good")]}, "there is no scenario in good"),
        ({"paths": [Path("s"), Path("typo")]}, "typo: No such file"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(choice, says):
    with pytest.raises(api.InvalidError, match=says):
        api.run_suite(**{"paths": [Path("s")], "candidate": "good", **choice})
    assert not Path(".trace").exists()


def test_each_scenario_runs_on_each_engine(twintrace):
    result = twintrace(
        "run", "s/fine.json", *BUILDS, "--browser", "chromium,firefox", "--browser", "chromium", "--json"
    )
    if "was found" in result.err:
        pytest.skip(result.err)
    saved = json.loads(result.out)
    assert verdicts(saved) == {"fine[chromium]": "pass", "fine[firefox]": "pass"}
    manifests = [twintrace.read(f"{entry['folder']}/manifest.json") for entry in saved["entries"]]
    assert [each["environment"]["browser"]["name"] for each in manifests] == ["chromium", "firefox"]


def test_ctrl_c_leaves_no_process_and_no_pass(twintrace):
    for number in range(60):
        twintrace.write(f"s/{number}.json", clicks("#a"))
    process = twintrace.start("run", "s", *BUILDS)
    wait_for(lambda: any(Path(".trace/suite/runs").glob("*/manifest.json")))
    process.send_signal(signal.SIGINT)
    assert twintrace.finish(process).returncode == 130
    assert twintrace.read(".trace/suite/suite.json")["verdict"] == "invalid"


def await_round(twintrace, process, out):
    errors = "".join(takewhile(lambda line: not line.startswith("Watching"), process.stderr))
    return verdicts(twintrace.read(f"{out}/suite.json")), errors


def test_watching_runs_what_a_change_affects(twintrace):
    """The build holds the scenarios and the output, neither of which may count as a change to it."""
    twintrace.write("good/s/fine.json", clicks("#a"))
    process = twintrace.start(
        "run", "good/s", "--candidate", "good", "--out", "good/out", "--junit", "good/junit.xml", "--watch"
    )

    next_round = partial(await_round, twintrace, process, "good/out")

    def written():
        return Path("good/out/runs/fine/manifest.json").stat().st_mtime_ns

    assert next_round()[0] == {"fine": "pass"}
    first = written()
    twintrace.write("good/s/new.json", clicks("#b"))
    assert (next_round()[0], written()) == ({"fine": "pass", "new": "pass"}, first)
    Path("good/index.html").unlink()
    assert "good has no index.html" in next_round()[1]
    twintrace.page("good", BAD)
    assert next_round()[0] == {"fine": "pass", "new": "fail"}
    assert written() != first
    process.send_signal(signal.SIGINT)
    assert twintrace.finish(process).returncode == 1


def test_watching_follows_the_working_tree(twintrace):
    twintrace.write("s/fine.json", clicks("#b"))
    script = "git init -q && git add . && git -c user.name=A -c user.email=a@example.com commit -qm first"
    subprocess.run(script, shell=True, check=True)
    process = twintrace.start(
        "run", "s", "--baseline", "git:HEAD", "--candidate", "git:.", "--output-dir", "good", "--watch"
    )
    assert await_round(twintrace, process, ".trace/suite")[0] == {"fine": "pass"}
    twintrace.page("good", BAD)
    assert await_round(twintrace, process, ".trace/suite")[0] == {"fine": "regression"}
    process.send_signal(signal.SIGINT)
    assert twintrace.finish(process).returncode == 1


def test_recording_traffic_comes_before_the_run_that_uses_it(twintrace):
    twintrace.page("asking", GOOD + "<script>fetch('data.txt')</script>")
    twintrace.write("asking/data.txt", "answer")
    recording = ("--candidate", "asking", "--record-har", "traffic.har", "--no-screenshots")
    assert "records one scenario" in twintrace("run", "s", *recording).err
    assert twintrace("run", "s/fine.json", *recording).returncode == 0
    assert "data.txt" in Path("traffic.har").read_text()
    assert twintrace.read(".trace/fine/manifest.json")["har"]
