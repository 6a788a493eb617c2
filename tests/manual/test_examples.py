"""The manual's examples do what their pages say."""

import os
import re
import shlex
import shutil
import subprocess
import sysconfig
from functools import cache

import pytest
from manual.home import furnish
from manual.pages import MANUAL, File
from support import free_port

from twintrace.browser.engines.find import find_chromium
from twintrace.scenarios.inputs import load_accepted, validate
from twintrace.workload.envelope import Envelope
from twintrace.workload.rigs import read_rig

# `test_reference.py` still parses the twintrace commands among these.
NOT_RUN = {
    r"python3 -m venv |pip install |apt-get install ": "It installs packages",
    r"--serve-command 'vite ": "It installs Vite. commands/test_real_app.py runs it on the shop",
    r"npx playwright open |twintrace record ": "It waits for a person at a window. commands/test_record.py records",
}
START_IN_THE_CLONE = ("README.md", "docs/comparing.md")
PROGRAMS = {
    "docs/activity.md": ("curl", "jq"),
    "docs/browser.md": ("firefox-esr",),
    "docs/comparing.md": ("redis-server",),
    "docs/workloads.md": ("curl",),
}


def is_run(step):
    return isinstance(step, File) or not any(re.search(pattern, step.text) for pattern in NOT_RUN)


def adapter():
    """What differs from the page: the other machine is this one, ports are free ones, and a search is short."""
    port_for = cache(lambda _: str(free_port()))

    def adapt(text):
        text = re.sub(r"\b\d+\.\d+\.\d+\.\d+\b", "127.0.0.1", text)
        text = re.sub(r"\b(6399|707\d|8080)\b", lambda match: port_for(match[0]), text)
        return text.replace("twintrace explore ", "twintrace explore --sessions 6 ")

    return adapt


def script_of(steps, logs, adapt):
    """It stops at the first command that exits with another code than the page's."""
    for number, step in enumerate(steps):
        if isinstance(step, File):
            path = shlex.quote(step.path)
            yield f'mkdir -p "$(dirname {path})"; printf %s {shlex.quote(adapt(step.content))} > {path}'
        else:
            log = shlex.quote(str(logs / str(number)))
            yield f"{{ {adapt(step.text)}\n}} > {log} 2>&1; code=$?; echo $code > {log}.code"
            yield f"[ $code = {step.exit_code} ] || exit"


@pytest.mark.parametrize(
    "page", [page for page in MANUAL if any(map(is_run, page.commands))], ids=lambda page: page.name
)
def test_a_page_can_be_followed(page, tmp_path, tmp_path_factory):
    if missing := [name for name in PROGRAMS.get(page.name, ()) if not shutil.which(name)]:
        pytest.skip(f"{page.name} needs {' and '.join(missing)}")
    steps, logs, adapt = list(filter(is_run, page.steps)), tmp_path_factory.mktemp("logs"), adapter()
    furnish(tmp_path, initialised=all(command.text != "twintrace init" for command in page.commands))
    workload = tmp_path / "twintrace/examples/redis/traces/boot.trace.sh"
    workload.write_text(adapt(workload.read_text()))
    environment = os.environ | {
        "HOME": str(tmp_path),
        "PATH": os.pathsep.join([str(tmp_path / "bin"), sysconfig.get_path("scripts"), os.environ["PATH"]]),
        # It may be in the real home.
        "TWINTRACE_CHROMIUM": find_chromium(),
        "GITHUB_STEP_SUMMARY": str(logs / "summary.md"),
        "no_proxy": "*",
    }
    script = "\n".join(["trap 'twintrace daemon stop --force' EXIT", *script_of(steps, logs, adapt)])
    folder = tmp_path / ("twintrace" if page.name in START_IN_THE_CLONE else "your-app")
    subprocess.run(["bash", "-o", "pipefail", "-c", script], cwd=folder, env=environment, timeout=600, check=False)

    for number, step in enumerate(steps):
        if not isinstance(step, File):
            printed = (logs / str(number)).read_text()
            story = f"$ {step.text}\n{printed}"
            assert int((logs / f"{number}.code").read_text()) == step.exit_code, story
            assert "Traceback" not in printed, story
            assert step.missing_from(printed) is None, story


@pytest.mark.parametrize("pattern", NOT_RUN)
def test_nothing_is_excused_that_the_manual_does_not_show(pattern):
    assert any(re.search(pattern, command.text) for page in MANUAL for command in page.commands)


READERS = {
    "rig.json": lambda path: read_rig(path, path.parent, "rig"),
    "trace.accepted.json": load_accepted,
    "trace.json": Envelope.read,
}
JSON_FILES = [
    pytest.param(step, id=f"{page.name}:{step.path}")
    for page in MANUAL
    for step in page.steps
    if isinstance(step, File) and step.path.endswith(".json")
]


@pytest.mark.parametrize("example", JSON_FILES)
def test_a_json_example_is_read_by_the_product(example, tmp_path):
    path = tmp_path / example.path.rpartition("/")[2]
    path.write_text(example.content)
    assert READERS.get(path.name, validate)(path)
