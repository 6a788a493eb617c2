"""A run folder is replaced wholly or not at all, at whichever step its writer dies."""

import os
import shutil
import sys
from itertools import count

from msgspec.structs import replace

from twintrace.store.run_folder import RunFolder

OLD = {"raw/same.json": b"same", "raw/changed.json": b"old", "raw/gone.json": b"gone", "raw/edited.json": b"ours"}
NEW = {"raw/same.json": b"same", "raw/changed.json": b"new", "report/pictures/added.png": b"added"}
DIED = 9


def save(path, manifest, files):
    with RunFolder(path).locked(create=True) as folder:
        folder.begin(replace(manifest, files={}))
        folder.write(files)


def dies_saving(path, manifest, step):
    if not (child := os.fork()):
        steps = count()

        def die_in_time(event, _):
            if event in ("open", "os.rename", "os.remove", "os.mkdir", "os.rmdir") and next(steps) == step:
                os._exit(DIED)

        try:
            sys.addaudithook(die_in_time)
            save(path, manifest, NEW)
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, DIED)
    return code == DIED


def test_a_writer_may_die_at_any_step(place):
    place("run", "suite/passes.json", "--candidate", "good", "--no-screenshots", "--out", place.out)
    manifest, path, outcomes = RunFolder(place.out).manifest, place.root / "run", []
    before = OLD | {"raw/edited.json": b"mine", "raw/notes.txt": b"notes"}
    after = NEW | {"raw/edited.kept-1.json": b"mine", "raw/notes.txt": b"notes"}
    for step in count():
        shutil.rmtree(path, ignore_errors=True)
        save(path, manifest, OLD)
        for name, content in before.items():
            (path / name).write_bytes(content)
        has_died = dies_saving(path, manifest, step)
        differences = RunFolder(path).differences()
        files = (each for each in path.rglob("*") if each.is_file() and each.name != "manifest.json")
        found = {str(each.relative_to(path)): each.read_bytes() for each in files}
        assert (found, differences) in ((before, {"raw/edited.json": "changed"}), (after, {}))
        outcomes.append(found == after)
        if not has_died:
            break
    assert outcomes == sorted(outcomes)
    assert min(outcomes.count(False), outcomes.count(True)) > 5
