import hashlib
import io
import json
import os
import re
from pathlib import Path

import pytest
from capped import capped
from PIL import Image
from support import act

from twintrace.core import limits

PRESS = act(0, "press", key="a")


def scenario(**fields):
    return lambda path: path.write_text(json.dumps({"actions": [PRESS], **fields}))


def sparse(path):
    with path.open("wb") as file:
        file.truncate(10**10)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (sparse, "larger than the limit of 8 MB"),
        (os.mkfifo, "a pipe to which nothing was written"),
        (lambda path: path.write_bytes(b"[" * 4_000_000 + b"]" * 4_000_000), "the limit is 200 levels"),
        (scenario(actions=[PRESS] * 10_001), 'actions: expected "array" of length <= 10000'),
        (scenario(targets={f"a{number}": {"css": "a"} for number in range(1001)}), "length <= 1000"),
        (scenario(timing={"stepMs": 1, "settleMs": 3_600_000}), "the limit of 1,000,000 steps"),
        (scenario(viewport={"width": 100_000}), 'viewport.width: expected "int" <= 4000'),
    ],
    ids=["size", "pipe", "nesting", "actions", "targets", "steps", "viewport"],
)
def test_a_scenario_past_a_limit_is_refused(tmp_path, make, message):
    make(tmp_path / "a.json")
    code, said = capped(tmp_path, "validate", "a.json")
    assert (code, message in said) == (2, True), said


def test_a_scenario_may_come_through_a_pipe(tmp_path):
    assert capped(tmp_path, "validate", "/dev/stdin", given=json.dumps({"actions": [PRESS]}))[0] == 0


def test_a_page_that_makes_events_without_end_is_stopped(twintrace):
    """With no cap on memory, since a browser reserves more addresses than any machine has."""
    flood = "setInterval(() => { for (let count = 0; count < 1000; count++) publish({ n: state.n + 1 }) }, 1)"
    twintrace.page("page", f'<script>state.n = 0</script><button onclick="{flood}">Go</button>')
    fields = {"initialState": {"n": 0}, "timing": {"settleMs": 3_600_000}, "actions": [act(0, "activate", "button")]}
    result = twintrace("run", twintrace.write("a.json", fields), "--candidate", "page")
    assert (result.returncode, "more events than the limit of 500000" in result.out + result.err) == (2, True)


def test_a_run_folder_with_a_bomb_in_it_is_refused(twintrace):
    twintrace.page("page", "<button>Go</button>")
    twintrace.write("a.json", {"actions": [PRESS]})
    assert twintrace("run", "a.json", "--candidate", "page", "--out", "out").returncode == 0
    folder, manifest = twintrace.folder / "out", twintrace.read("out/manifest.json")

    def replace(name, content):
        (folder / name).write_bytes(content)
        manifest["files"][name] = hashlib.sha256(content).hexdigest()
        twintrace.write("out/manifest.json", manifest)

    def refusal():
        code, said = capped(twintrace.folder, "export", "out", "--to", "gif")
        assert code == 2, said
        return said

    Image.new("1", (20_000, 20_000)).save(bomb := io.BytesIO(), "png", compress_level=1)
    for name in [name for name in manifest["files"] if name.startswith("report/pictures/")]:
        replace(name, bomb.getvalue())
    assert "the limit of 64,000,000 pixels" in refusal()
    recording = "raw/original.candidate.json"
    replace(recording, b"[" + b"[]," * limits.MOST_CONTAINERS + b"[]]")
    assert "more objects and lists than the limit of 10,000,000" in refusal()
    sparse(folder / recording)
    assert "larger than the limit of 512 MB" in refusal()


def test_the_page_of_limits_states_each_one_as_the_code_has_it():
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text()
    units = {"": 1, " MB": limits.MEGABYTE, " hours": 3_600_000}
    stated = {
        name: float(figure.replace(",", "")) * units[unit]
        for figure, unit, name in re.findall(r"^\|.*\| ([\d,e]+)( MB| hours|)[^|]*\| `(\w+)` \|$", page, re.MULTILINE)
    }
    assert stated == {name: value for name, value in vars(limits).items() if name.isupper() and name != "MEGABYTE"}
