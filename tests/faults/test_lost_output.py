"""A command whose result could not be written never exits as if it had been."""

import os
import resource
import subprocess
import sys

import pytest
from support import act

RUN = ("run", "s.json", "--candidate", "app", "--no-screenshots")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="/dev/full is Linux's")


def finish(twintrace, arguments, **options):
    options = {"stderr": subprocess.PIPE} | options
    command = [sys.executable, "-m", "twintrace", *arguments]
    result = subprocess.run(command, cwd=twintrace.folder, text=True, timeout=120, **options)
    return result.returncode, result.stderr


@pytest.fixture
def full_disk():
    with open("/dev/full", "wb") as file:  # noqa: PTH123
        yield file


@pytest.mark.parametrize("arguments", [(*RUN, "--json"), ("activity",), ("runs", "list", "--text"), ("--version",)])
def test_a_full_disk_is_exit_2_and_one_line(twintrace, full_disk, arguments):
    twintrace.page("app", "")
    twintrace.write("s.json", {"actions": [act(0, "press", key="a")]})
    said = "INVALID: cannot write to standard output: No space left on device\n"
    assert finish(twintrace, arguments, stdout=full_disk) == (2, said)


@pytest.mark.parametrize("arguments", [("activity",), ("--help",)])
def test_a_closed_pipe_is_not_taken_for_a_failure_of_the_build(twintrace, arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        assert finish(twintrace, arguments, stdout=pipe) == (
            2,
            "INVALID: cannot write to standard output: Broken pipe\n",
        )


def test_a_write_that_is_cut_short_is_noticed_when_python_is_unbuffered(twintrace):
    with (twintrace.folder / "out.json").open("wb") as file:
        code, said = finish(
            twintrace,
            ["activity"],
            stdout=file,
            env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        )
    assert (code, said) == (2, "INVALID: cannot write to standard output: File too large\n")


def test_a_message_that_is_lost_does_not_change_the_exit_code(twintrace, full_disk):
    assert finish(twintrace, ["validate", "missing.json"], stderr=full_disk)[0] == 2
