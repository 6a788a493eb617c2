"""`reduce`, `replay` and a cook judge the builds of the project that they are in, and no stranger's commit."""

import json
import shutil
from pathlib import Path

import pytest
from commands.test_git_builds import BROKEN, GOOD, RUN, builds_made, repository  # noqa: F401
from repository import Repository
from support import Command, act, slow_server

from twintrace.model.errors import InvalidError
from twintrace.scenarios.config import Access
from twintrace.scenarios.saved_builds import find_builds
from twintrace.store.run_folder import RunFolder
from twintrace.tasks.paths import task_path
from twintrace.tasks.replay_gate import keep_replay

SIDES = {"baseline": None, "candidate": None}
QUICK = ("--confirm-runs", 1, "--reproduction-runs", 1)
RUNS = (".trace/s", ".trace/suite/runs/s", "found/findings/1-no-errors", "../outside")


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A project with every kind of run folder."""
    twintrace = Command(tmp_path_factory.mktemp("made") / "one")
    twintrace.write("good/index.html", GOOD)
    twintrace.write("app/dist/index.html", BROKEN)
    twintrace.write("s.json", {"actions": [act(0, "activate", "#b")]})
    store = {"TWINTRACE_DATA_DIR": str(tmp_path_factory.mktemp("store"))}
    sides = ("--baseline", "good", "--candidate", "app/dist")
    for options in ((), ("-k", "s"), ("--out", "../outside")):
        assert twintrace("run", "s.json", *sides, "--no-screenshots", *options, **store).returncode == 1
    assert twintrace("explore", *sides, "--sessions", 2, "--out=found", **store).returncode == 1
    assert twintrace("reduce", ".trace/s", *QUICK, **store).returncode == 0
    return twintrace.folder


@pytest.fixture(params=["with relative paths", "as first released"])
def copy(request, made, tmp_path):
    shutil.copytree(made.parent, tmp_path / "elsewhere")
    if request.param == "as first released":
        for path in tmp_path.rglob("manifest.json"):
            manifest = json.loads(path.read_text())
            for side in SIDES:
                del manifest[side]["relative"]
            path.write_text(json.dumps(manifest))
    return (tmp_path / "elsewhere/one").rename(tmp_path / "elsewhere/two")


def folders(run, **options):
    return [build.folder for build in find_builds(RunFolder(Path(run)), Access(), SIDES, **options).values()]


def test_a_run_that_has_not_moved_finds_its_builds_from_anywhere(made, copy, monkeypatch):
    monkeypatch.chdir(copy)
    for run in RUNS:
        assert folders(made / run, latest=True) == [made / "good", made / "app/dist"]


def test_a_copied_project_is_judged_on_its_own_builds(made, copy, monkeypatch):
    for working_folder in (copy, copy / "app", made):
        monkeypatch.chdir(working_folder)
        for run in RUNS[: None if working_folder == copy else -1]:
            assert folders(copy / run, latest=True) == [copy / "good", copy / "app/dist"]


def test_a_run_that_moved_alone_is_judged_on_the_builds_of_the_working_folder(copy, tmp_path, monkeypatch):
    monkeypatch.chdir(copy)
    # Where the path from the run would lead, if it were followed from the top of the project.
    shutil.copytree(copy / "good", copy.parent / "good")
    for place in (tmp_path / "downloads/artifact", copy / "kept"):
        shutil.copytree(copy / ".trace/s", place)
        assert folders(place, latest=True) == [copy / "good", copy / "app/dist"]


def test_a_copy_that_is_not_built_never_borrows_the_first_copys_build(made, copy, monkeypatch):
    shutil.rmtree(copy / "app/dist")
    Repository(copy)
    for working_folder in (copy, made):
        monkeypatch.chdir(working_folder)
        with pytest.raises(InvalidError, match="build it there, or give --candidate"):
            folders(copy / ".trace/s", latest=True)
    # For a reduction, it is enough that the files are those of the run.
    assert folders(copy / ".trace/s")[1] == made / "app/dist"


def test_the_commands_and_a_gate_follow_the_copy(made, tmp_path, monkeypatch):
    twintrace = Command(shutil.copytree(made, tmp_path / "two"))
    twintrace.write("app/dist/index.html", GOOD)
    fixed = twintrace("replay", ".trace/s")
    assert (fixed.returncode, f"the candidate is {twintrace.folder}/app/dist." in fixed.out) == (0, True)
    assert "reproduced 0 of" in twintrace("reduce", ".trace/suite/runs/s", *QUICK).out
    assert twintrace("replay", ".trace/s", "--candidate", made / "app/dist").returncode == 1
    monkeypatch.chdir(tmp_path)
    keep_replay("cook", twintrace.folder / ".trace/s", Access(), None)
    assert json.loads(task_path("cook.gate.json").read_text())["manifest"]["baseline"]["ref"] == str(
        twintrace.folder / "good"
    )


def test_a_url_with_a_secret_must_be_given_again(repository, twintrace):  # noqa: F811
    repository.commit({"page.html": BROKEN})
    with slow_server({"index.html": GOOD}, lambda: 0) as server:
        again = ("--baseline", f"{server}/?token=hunter22")
        assert twintrace(*RUN, *again, "--candidate", "git:.").returncode == 1
        assert "token=<redacted>, whose secret is never saved" in twintrace("reduce", ".trace/run").err
        assert twintrace("reduce", ".trace/run", *QUICK, *again).returncode == 0
        script = f"[ $TWINTRACE_TASK_ATTEMPT = 1 ] || echo '{GOOD}' > page.html"
        cook = twintrace(
            "agent-task", "cook", "--gate", ".trace/run", "--attempts", 1, *again, "--", "sh", "-c", script
        )
        retry = ("agent-task", "retry", "--run", json.loads(cook.out)["data"]["cook_id"])
        assert "--baseline must give that URL" in twintrace(*retry).out
        assert twintrace(*retry, *again).returncode == 0
    data = task_path("cook").parents[1]
    assert [path for path in data.rglob("*") if path.is_file() and b"hunter22" in path.read_bytes()] == []


def test_a_commit_from_outside_the_history_is_built_only_when_the_user_names_it(repository, twintrace):  # noqa: F811
    def commit_on(branch, content):
        repository.git("checkout", "-q", "-B", branch, "first")
        repository.write({"page.html": content})
        repository.git("commit", "-am", "Change")
        return repository.git("rev-parse", "HEAD").strip()

    def find(baseline, candidate, **options):
        manifest = twintrace.read(".trace/run/manifest.json")
        for side, (called, commit) in zip(SIDES, (baseline, candidate), strict=True):
            manifest[side] |= {"called": f"git:{called}", "ref": f"git:{commit}"}
        twintrace.write(".trace/theirs/manifest.json", manifest)
        return find_builds(RunFolder(Path(".trace/theirs")), Access(), SIDES, **options)

    repository.git("tag", "first")
    main, release, stranger, mine = (
        commit_on(name, page)
        for name, page in (("main", GOOD + "."), ("release", GOOD + ".."), ("pr-7", BROKEN), ("mine", GOOD + "..."))
    )
    repository.git("update-ref", "refs/remotes/origin/release", release)
    assert twintrace(*RUN, "--baseline", "git:main", "--candidate", "git:pr-7").returncode == 1
    assert twintrace("reduce", ".trace/run", *QUICK).returncode == 0
    assert twintrace("replay", ".trace/run").returncode == 1

    shutil.copytree(".trace/run", ".trace/theirs")
    built = builds_made()
    for command in ("reduce", "replay"):
        refused = twintrace(command, ".trace/theirs", "--install-command", "true")
        assert (refused.returncode, f"give --candidate git:{stranger}" in refused.err, builds_made()) == (
            2,
            True,
            built,
        )
    find(("main", main), ("HEAD", mine))
    find(("origin/release~0", release), (".", mine), latest=True)
    for baseline, candidate, latest in [
        (("pr-7", stranger), ("HEAD", mine), False),
        (("main", main), ("pr-7", mine), True),
        (("main", main), (".", f"{stranger}+{'0' * 16}"), False),
    ]:
        with pytest.raises(InvalidError, match="history of neither HEAD nor the baseline's branch"):
            find(baseline, candidate, latest=latest)
    find(("main", main), ("pr-7", mine))
    assert twintrace("replay", ".trace/theirs", "--candidate", f"git:{stranger}").returncode == 1
