"""What is sent to a runner, and what may come back."""

import hashlib
import io
import os
import tarfile
import threading
from contextlib import ExitStack

import pytest
from repository import Repository

from twintrace.cluster import job_files
from twintrace.cluster.download import take_results
from twintrace.cluster.upload import Upload
from twintrace.model.cluster_requests import Delivery
from twintrace.model.errors import InvalidError
from twintrace.remote.needs import Invocation, Needs
from twintrace.system import machine_locks


def results(files, kind=tarfile.REGTYPE):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(str(name).lstrip("/"))
            member.size, member.type = len(content), kind
            archive.addfile(member, io.BytesIO(content))
    file.seek(0)
    return file


@pytest.mark.parametrize("name", ["beside", "out/../beside", "outer/file", "out/link/file"])
def test_nothing_is_written_if_a_result_lies_outside_the_output_folder(tmp_path, name):
    (out := tmp_path / "out").mkdir()
    (out / "link").symlink_to(tmp_path)
    with pytest.raises(InvalidError, match="no file of the output folder"):
        take_results(
            results({out / "fine": b"1", f"{tmp_path}/{name}": b"2"}), Delivery(root="/r", outputs=[str(out)], sent={})
        )
    assert sorted(path.name for path in (*tmp_path.iterdir(), *out.iterdir())) == ["link", "out"]


def test_a_link_does_not_come_back(tmp_path):
    with pytest.raises(InvalidError, match="no file of the output folder"):
        take_results(
            results({tmp_path / "link": b""}, tarfile.SYMTYPE), Delivery(root="/r", outputs=[str(tmp_path)], sent={})
        )


def test_what_the_user_changed_meanwhile_is_kept(tmp_path):
    now = {"replaced": "old", "edited": "mine", "dropped": "old", "edited-and-dropped": "mine", "left": "mine"}
    for name, content in now.items():
        (tmp_path / name).write_text(content)
    sent = {str(tmp_path / name): hashlib.sha256(b"old").hexdigest() for name in now}
    back = {tmp_path / "replaced": b"new", tmp_path / "edited": b"new", tmp_path / "left": b"old"}
    (note,) = take_results(results(back), Delivery(root="/r", outputs=[str(tmp_path)], sent=sent))
    assert "edited.kept-1" in note
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "replaced": "new",
        "edited": "new",
        "edited.kept-1": "mine",
        "edited-and-dropped": "mine",
        "left": "mine",
    }


def arrived(upload, folder):
    folder.mkdir()
    with (folder / job_files.INPUTS).open("wb") as file:
        upload.write(file)
    job_files.lay_out(folder)
    return lambda path: folder / job_files.TREE / path.relative_to("/")


def test_a_linked_worktree_arrives_as_a_repository_without_its_credentials(tmp_path):
    (main := tmp_path / "main").mkdir()
    repository = Repository(main)
    (main / "link").symlink_to("file")
    repository.commit({"file": "one", ".gitignore": ".env"})
    repository.git("remote", "add", "origin", "https://ann:token@127.0.0.1/shop")
    repository.git("worktree", "add", "-b", "side", str(side := tmp_path / "side"))
    repository.folder = side
    repository.commit({"file": "two"})
    repository.write({"file": "three", "new": "", ".env": "token"})
    questions = [("status", "--porcelain", "--branch"), ("show", "main:file"), ("log", "--format=%H")]
    answers = [repository.git(*each) for each in questions]
    (upload := Upload()).add_checkout(side, history=True)
    repository.folder = arrived(upload, tmp_path / "job")(side)
    assert [repository.git(*each) for each in questions] == answers
    assert not [path for path in job_files.regular_files(repository.folder) if b"token" in path.read_bytes()]


def test_a_checkout_arrives_with_its_names_links_modes_and_dates(tmp_path):
    (top := tmp_path / "top").mkdir()
    names = ["é ü/naïve.txt", os.fsdecode(b"latin-\xe9"), "long/" * 60 + "file", "-dash", "tool", "deleted"]
    Repository(top).commit(dict.fromkeys(names, "text"))
    (top / names.pop()).unlink()
    (top / "tool").chmod(0o4755)
    os.utime(top / "tool", (10**9, 10**9))
    links = {"near": "tool", "far": str(tmp_path / "elsewhere"), "passage": "é ü"}
    for name, target in links.items():
        (top / name).symlink_to(target)
    (upload := Upload()).add_checkout(top, history=False)
    upload.add(top / "passage/naïve.txt")
    there = arrived(upload, tmp_path / "job")(top)
    assert {name: (there / name).read_text() for name in names} == dict.fromkeys(names, "text")
    assert {path.name: str(path.readlink()) for path in there.iterdir() if path.is_symlink()} == {
        name: links[name] for name in ("near", "far")
    }
    assert (there / "passage/naïve.txt").read_text() == "text"
    assert not (there / "deleted").exists()
    assert ((there / "tool").stat().st_mode & 0o4100, (there / "tool").stat().st_mtime) == (0o100, 10**9)


def test_a_damaged_parcel_is_refused(tmp_path):
    (tmp_path / job_files.INPUTS).write_bytes(b"half a parcel")
    with pytest.raises(InvalidError, match="cannot be unpacked"):
        job_files.lay_out(tmp_path)


def test_bench_takes_the_files_that_its_commands_name(tmp_path, monkeypatch):
    (here := tmp_path / "here").mkdir()
    monkeypatch.chdir(here)
    for name in ("big log", "tool", "private"):
        (here / name).touch(0o755)
    needs = Needs(Invocation("bench", ["bench"], {"baseline": "./tool<'big log'", "candidate": "ls . /bin/sh"}), "/r")
    there = arrived(needs.upload, tmp_path / "job")(here)
    assert sorted(path.name for path in there.iterdir()) == ["big log", "tool"]
    assert (there / "tool").stat().st_mode & 0o100


@pytest.mark.parametrize(
    ("kind", "options", "cause"),
    [
        ("explore", {"candidate": "http://127.0.0.1:1", "out": "out", "registry": None}, "a runner cannot reach it"),
        ("explore", {"candidate": "dist", "out": "."}, "a folder of its own"),
        ("run", {"watch": True}, "--watch"),
        ("trace", {"ratchet": True}, "--ratchet changes the checkout"),
        ("bench", {"send_env": ("NOT_SET_ANYWHERE",)}, "is not set"),
    ],
)
def test_what_cannot_travel_is_refused(tmp_path, monkeypatch, kind, options, cause):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InvalidError, match=cause):
        Needs(Invocation(kind, [kind], options), "/r")


def test_work_that_waits_to_be_alone_keeps_new_sharers_out():
    order, is_waiting = [], threading.Event()

    def timed():
        with machine_locks.alone(is_waiting.set):
            order.append("alone")

    def give_up():
        raise TimeoutError

    with machine_locks.sharing(), machine_locks.sharing(give_up):
        (thread := threading.Thread(target=timed)).start()
        is_waiting.wait()
        with pytest.raises(TimeoutError), ExitStack() as stack:
            stack.enter_context(machine_locks.sharing(give_up))
        with machine_locks.turn("cores", shared=True, check=give_up, overtakes=True):
            order.append("shared")
    thread.join()
    assert order == ["shared", "alone"]
