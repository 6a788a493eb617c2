"""A full disk gives a clear message and no verdict, and costs nothing that was stored. TWINTRACE_FILLS tries more."""

import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

FILLS = int(os.environ.get("TWINTRACE_FILLS", "0"))
APART = ["unshare", "--user", "--map-root-user", "--mount"]
ALWAYS = ["out run", "data trace", "tmp run", "shop baseline", "shop overlay"]
MORE = [
    *("out reduce", "out suite", "out explore", "out refs", "data run", "data build", "data refs", "data overlay"),
    *("data task", "tmp bench", "tmp firefox", "tmp build", "shop refs", "shop task"),
]


@pytest.mark.parametrize("case", ALWAYS + MORE * bool(FILLS))
def test_a_full_disk(tmp_path_factory, case):
    root = tmp_path_factory.mktemp("at")
    trial = [*APART, "mount", "-t", "tmpfs", "tmpfs", root]
    if not shutil.which("unshare") or subprocess.run(trial, capture_output=True).returncode:
        pytest.skip("this system lets no user mount a tmpfs in a namespace of their own")
    chance = random.Random(case)
    # With no room at all, Python would take another temporary folder.
    rooms = [4096 * case.startswith("tmp"), *(4096 * int(2 ** chance.uniform(0, 9)) for _ in range(FILLS))]
    command = [*APART, sys.executable, "-m", "faults.filling", root, *case.split(), *map(str, rooms)]
    result = subprocess.run(command, cwd=Path(__file__).parents[1], stderr=subprocess.PIPE, text=True)
    assert result.returncode == 0, result.stderr
