"""A working tree is taken as it is on disk, whatever git has been told to pass over."""

import subprocess
import tarfile
from pathlib import Path

import pytest
from commands.test_git_builds import manifest, page, repository  # noqa: F401
from repository import Repository

from twintrace.cluster.upload import Upload
from twintrace.system.git import checkout_state
from twintrace.tasks import commits

SHOW = "mkdir dist; grep -r . page.html lib far | LC_ALL=C sort | xargs > dist/index.html"


@pytest.fixture
def project(repository):  # noqa: F811
    repository.commit({"page.html": "old", "lib/gone": "old", "lib/same": "old", "far/file": "old"})
    manifest(build=SHOW)
    return repository


def snapshot_changes(project):
    commit = commits.snapshot(project.folder, [project.git("rev-parse", "HEAD").strip()], "Snapshot")
    return project.git("diff", "--name-status", "HEAD", commit).split()


@pytest.mark.parametrize("marks", ["--assume-unchanged", "--skip-worktree", "--assume-unchanged --skip-worktree"])
def test_a_marked_file_counts_once_it_is_edited(project, marks):
    for mark in marks.split():
        project.git("update-index", mark, "page.html", "lib/gone", "lib/same")
    assert (checkout_state(Path())["dirty"], snapshot_changes(project)) == (False, [])
    project.write({"page.html": "new"})
    Path("lib/gone").unlink()
    index = Path(".git/index").read_bytes()
    assert page("git:.") == "far/file:old lib/same:old page.html:new\n"
    assert (checkout_state(Path())["dirty"], commits.uncommitted(project.folder)) == (True, ["lib/gone", "page.html"])
    assert snapshot_changes(project) == ["D", "lib/gone", "M", "page.html"]
    assert Path(".git/index").read_bytes() == index


@pytest.mark.parametrize("kind", ["--sparse-index", "--no-sparse-index"])
def test_what_a_sparse_checkout_leaves_out_is_built_as_committed(project, kind, tmp_path_factory, monkeypatch):
    project.git("sparse-checkout", "set", "--cone", kind, "lib")
    assert (Path("far").exists(), checkout_state(Path())["dirty"]) == (False, False)
    project.write({"page.html": "new"})
    built = "far/file:old lib/gone:old lib/same:old page.html:new\n"
    assert (page("git:."), snapshot_changes(project)) == (built, ["M", "page.html"])

    upload, runner = Upload(), tmp_path_factory.mktemp("runner")
    upload.add_checkout(project.folder, history=True)
    with (runner / "parcel").open("w+b") as file:
        upload.write(file)
    with tarfile.open(runner / "parcel") as archive:
        archive.extractall(runner, filter="tar")
    manifest(copy := runner / project.folder.relative_to("/"), build=SHOW)
    assert page("git:.", project=copy) == built

    project.write({"far/file": "new", "far/added": "new"})
    assert page("git:.").startswith("far/added:new far/file:new ")
    assert snapshot_changes(project) == ["A", "far/added", "M", "far/file", "M", "page.html"]


def test_a_marked_file_of_a_submodule_counts_too(project, tmp_path_factory):
    library = Repository(tmp_path_factory.mktemp("library"))
    library.commit({"word": "old"})
    project.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.folder), "lib/inner")
    project.commit({})
    subprocess.run(["git", "-C", "lib/inner", "update-index", "--assume-unchanged", "word"], check=True)
    project.write({"lib/inner/word": "new"})
    assert "lib/inner/word:new" in page("git:.")
