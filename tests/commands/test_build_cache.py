"""The cache gives a build only to a command that would have made the same one."""

import json
import os
from pathlib import Path

import pytest
from commands.test_git_builds import BUILD, build_of, manifest, page, repository  # noqa: F401

from twintrace.model.errors import InvalidError

pytestmark = pytest.mark.usefixtures("repository")


def differs(monkeypatch, reference="git:HEAD", **variables):
    before = build_of(reference).git.key
    with monkeypatch.context() as changed:
        for name, value in variables.items():
            changed.setenv(name, value)
        return build_of(reference).git.key != before


def with_program(folder, name, script):
    """A PATH on which it comes first."""
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return f"{folder}{os.pathsep}{os.environ['PATH']}"


def test_another_terminal_or_ci_job_finds_the_build(repository, monkeypatch, tmp_path_factory):  # noqa: F811
    repository.commit({".github/workflows/ci.yml": "echo $GITHUB_RUN_ID", "notes.md": "CI_JOB_ID", "a.js": "TERM"})
    path = with_program(tmp_path_factory.mktemp("bin"), "unused", "true")
    terminal = ("TERM", "SHLVL", "OLDPWD", "SSH_AUTH_SOCK", "TMUX_PANE", "VSCODE_IPC_HOOK_CLI", "WINDOWID", "_")
    job = ("GITHUB_RUN_ID", "GITHUB_SHA", "GITHUB_TOKEN", "RUNNER_NAME", "CI_JOB_ID", "BUILD_NUMBER", "HOSTNAME")
    assert not differs(monkeypatch, PATH=path, **dict.fromkeys(terminal + job, "77"))


def test_a_variable_counts_unless_it_is_known_not_to(repository, monkeypatch):  # noqa: F811
    assert [
        name
        for name in ("NODE_ENV", "NODE_OPTIONS", "MY_FLAG", "BUILD_PATH")
        if not differs(monkeypatch, **{name: "x"})
    ] == []
    repository.commit({"config.js": "process.env.GITHUB_REF"})
    repository.write({"new.js": "process.env.CI_COMMIT_TAG"})
    manifest(build=f"{BUILD}; echo $COLUMNS", env=["TERM"], ignoreEnv=["MY_*"])
    counted = ("GITHUB_REF", "CI_COMMIT_TAG", "COLUMNS", "TERM")
    assert [
        name for name in (*counted, "MY_FLAG", "GITHUB_REF_NAME") if differs(monkeypatch, "git:.", **{name: "7"})
    ] == [*counted]


def test_another_node_or_tool_makes_another_build(repository, monkeypatch, tmp_path_factory):  # noqa: F811
    repository.commit({"package.json": json.dumps({"scripts": {"build": "hugo --minify"}})})
    first, second = tmp_path_factory.mktemp("first"), tmp_path_factory.mktemp("second")
    # As a version manager's shim, which stays the same when the version changes.
    monkeypatch.setenv("PATH", with_program(first, "node", f"cat {first}/version"))
    keys = set()
    for version in ("v20.1.0", "v22.0.0"):
        (first / "version").write_text(version)
        keys.add(build_of("git:HEAD").git.key)
    assert len(keys) == 2
    assert not differs(monkeypatch, PATH=with_program(second, "node", "printf v22.0.0"))
    with_program(first, "hugo", "echo 1")
    assert differs(monkeypatch, PATH=with_program(second, "hugo", "echo 2"))


def test_no_variables_value_is_stored_or_shown(monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", secret := "s3cret-0f-the-job")
    page("git:HEAD")
    kept = [path for path in Path(os.environ["TWINTRACE_DATA_DIR"]).rglob("*") if path.is_file()]
    assert kept and not any(secret.encode() in path.read_bytes() for path in kept)
    with pytest.raises(InvalidError, match=r"refused <redacted>$"):
        page("git:HEAD", build_command="echo refused $DEPLOY_TOKEN; exit 1")
