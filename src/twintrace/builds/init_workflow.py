"""The GitHub Actions workflow that `init` writes."""

import json
import shlex
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

from twintrace.model.errors import InvalidError

SOURCE_VARIABLE = "TWINTRACE_SOURCE"
_MANAGER_STEPS = {
    "npm": "",
    "pnpm": "      - run: npm install --global corepack && corepack enable\n",
    "yarn": "      - run: npm install --global --force corepack && corepack enable\n",
    "bun": "      - uses: oven-sh/setup-bun@v2\n",
}
_WORKFLOW = """\
name: twintrace
on: pull_request
permissions:
  contents: read
jobs:
  twintrace:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          submodules: recursive
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          {node}
          package-manager-cache: false
{manager}\
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install twintrace
        env:
          # The URL of its repository, as git+https://..., or of a wheel. It is not on PyPI.
          SOURCE: {source}
        run: pip install "${{SOURCE:?Set the repository variable {variable}}}"
      - name: Compare with the base branch
        working-directory: {folder}
        env:
          BASE: ${{{{ github.event.pull_request.base.sha }}}}
        run: |
          if [ -d scenarios ]; then job=(run scenarios); else job=({explore}); fi
          twintrace "${{job[@]}}" --baseline "git:$BASE" --candidate git:HEAD \\
            --report markdown >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: twintrace
          path: {runs}
          include-hidden-files: true
"""


def installed_from() -> str | None:
    """What pip was given for this very twintrace, if another machine could use it. A password stays behind."""
    try:
        origin = json.loads(metadata.distribution("twintrace").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        return None
    url = urlsplit(origin.get("url", ""))
    if url.scheme != "https" or url.query:
        return None
    public = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
    return f"{vcs['vcs']}+{public}@{vcs['commit_id']}" if (vcs := origin.get("vcs_info")) else public


def _scalar(value: object) -> str:
    """YAML reads JSON's strings as plain text, but GitHub would still work out an expression in one."""
    if "${{" in (text := str(value)) or not text.isprintable():
        raise InvalidError(f"a GitHub workflow cannot hold {text!r} as plain text")
    return json.dumps(text, ensure_ascii=False)


def workflow(top: Path, folder: Path, manager: str, source: str | None, start: list[str]) -> str:
    versions = (place / name for place in (folder, top) for name in (".nvmrc", ".node-version"))
    version = next(filter(Path.exists, versions), None)
    return _WORKFLOW.format(
        node=f"node-version-file: {_scalar(version.relative_to(top))}" if version else "node-version: lts/*",
        manager=_MANAGER_STEPS[manager],
        source=_scalar(source) if source else f"${{{{ vars.{SOURCE_VARIABLE} }}}}",
        explore=shlex.join(["explore", *start]),
        variable=SOURCE_VARIABLE,
        folder=_scalar(folder.relative_to(top)),
        runs=_scalar(folder.relative_to(top) / ".trace"),
    )
