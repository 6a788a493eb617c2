"""Run in a mount namespace of its own: puts one folder on a small disk, and runs commands while that is full."""

import errno
import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from faults.workplace import Workplace, judgement

FOLDERS = "--baseline good --candidate broken --out ../out --json"
COMMANDS = {
    "run": f"run suite/fails.json {FOLDERS}",
    "firefox": f"run suite/fails.json {FOLDERS} --browser firefox --workers 1 --no-screenshots",
    "reduce": "reduce ../out --json",
    "suite": f"run suite {FOLDERS}",
    "explore": f"explore {FOLDERS} --sessions 2",
    "trace": "trace shop boot --repeat 2",
    "baseline": "trace shop boot --baseline",
    "overlay": "trace shop boot --overlay ../long.patch",
    "build": "run suite/fails.json --baseline git:HEAD~ --candidate git:HEAD --out ../out --json",
    "refs": "trace compare shop boot --baseline-target HEAD --candidate HEAD --repeat 1 --output-dir ../out",
    "bench": "bench true true --runs 2 --regression-threshold 90000",
    "task": "agent-task run -- touch new",
}


@contextmanager
def full(folder, room):
    ballast = folder / "ballast"
    with ballast.open("wb", buffering=0) as file:
        try:
            while True:
                file.write(bytes(1 << 20))
        except OSError as error:
            assert error.errno == errno.ENOSPC
        file.truncate(max(0, file.tell() - room))
    yield
    ballast.unlink()


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != "ballast"}


def main(root, where, name, *rooms):
    disk, arguments = Path(root, where), COMMANDS[name].split()
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", disk], check=True)
    assert os.path.ismount(disk)
    place = Workplace(Path(root))
    try:
        try_without_room(place, disk, name, arguments, map(int, rooms))
    finally:
        place.close()


def try_without_room(place, disk, name, arguments, rooms):
    project = {"schema": "twintrace.project/1", "build": "mkdir dist; cp page.html dist/index.html", "dir": "dist"}
    place.write({"twintrace.json": json.dumps(project), "ms": (place.folder / "ms").read_text() + "#\n" * 9000})
    (place.root / "long.patch").write_text(place.git("diff", "ms"))
    place.git("checkout", "ms")
    if name == "reduce":
        place(*COMMANDS["run"].split())
    undisturbed = judgement(place(*arguments))
    assert undisturbed["code"] != 2
    for room in rooms:
        if name == "baseline":
            place.write({"ms": f"{room + 1}\n"})
        states = place.activity()
        # A command that writes is the last to close the store, and takes its log with it.
        place("runs", "prune", "--apply")
        checkout, earlier = place.checkout(), files_in(place.out)
        runs, repeats = place.whole_runs(), place.finished_repeats()
        with full(disk, room):
            assert place.activity() == states
            result = place(*arguments)
            said = result.stdout + result.stderr
            print(
                f"{disk.name} {name} {room}: exit {result.returncode}: {' '.join(said.split())[-300:] * (result.returncode >= 2)}"
            )
            if result.returncode >= 2 or judgement(result) != undisturbed:
                assert result.returncode >= 2 or "invalid" in judgement(result)["entries"], said
                assert "No space left on device" in said or "is full" in said, said
                assert room or disk != place.out or files_in(place.out) == earlier
            place.check_no_process()
            assert place.activity().items() >= states.items()
        assert (result.returncode == 0 and name == "baseline") or place.checkout() == checkout
        assert set(place.whole_runs()) >= set(runs)
        assert place.finished_repeats().items() >= repeats.items()
    assert judgement(place(*arguments)) == undisturbed
    assert place.litter() == [], place.litter()


if __name__ == "__main__":
    main(*sys.argv[1:])
