import json
import shutil
import subprocess

import pytest
from repository import Repository

from twintrace.builds.init import init
from twintrace.model.errors import InvalidError
from twintrace.scenarios.inputs import validate


def package(*dependencies, **scripts):
    return json.dumps({"devDependencies": dict.fromkeys(dependencies, "1"), "scripts": scripts})


VITE = {"package.json": package("vite", build="vite build"), "index.html": ""}
NEXT = {"package.json": package("next")}
CONFIG = "// outDir: 'old'\n{ base: '/shop', build: { outDir: 'www' }, server: { proxy: { '/graphql': 'http://x' } } }"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (VITE, {"install": "npm install", "build": "npm run build", "dir": "dist", "api": None}),
        (VITE | {"pnpm-lock.yaml": ""}, {"install": "pnpm install --frozen-lockfile", "build": "pnpm run build"}),
        (VITE | {"yarn.lock": "", ".yarnrc.yml": ""}, {"install": "yarn install --immutable"}),
        (VITE | {"bun.lock": ""}, {"build": "bun run build"}),
        (
            VITE | {"package.json": package("vite", server="node ."), "vite.config.ts": CONFIG},
            {"dir": "www", "base": "/shop/", "api": {"command": "npm run server", "paths": ["/graphql"]}},
        ),
        (NEXT, {"build": "next build", "serve": "next start --hostname 127.0.0.1 --port $PORT", "dir": None}),
        (NEXT | {"next.config.mjs": '{ output: "export" }'}, {"dir": "out", "serve": None}),
        ({"package.json": package("vite"), ".storybook/main.js": ""}, {"dir": "storybook-static"}),
    ],
)
def test_the_manifest_fits_the_project(tmp_path, files, expected):
    Repository(tmp_path).commit(files)
    init(tmp_path)
    written = json.loads((tmp_path / "twintrace.json").read_text())
    assert {name: written.get(name) for name in expected} == expected
    assert validate(tmp_path / "twintrace.json").schema == "twintrace.project/1"


def test_an_app_with_a_storybook_in_a_monorepo(tmp_path):
    stories = {".storybook/main.js": "", "a.stories.js": "{ title: 'Site/Top Bar' }; export const LoggedIn = {}"}
    files = {f"apps/web/{name}": content for name, content in (VITE | stories).items()}
    Repository(tmp_path).commit(files | {"pnpm-lock.yaml": ""})
    result = init(tmp_path / "apps/web")
    assert validate(tmp_path / "apps/web/twintrace.json").install == "cd ../.. && pnpm install --frozen-lockfile"
    assert validate(tmp_path / "apps/web/twintrace.storybook.json").dir == "storybook-static"
    assert "--project twintrace.storybook.json --story site-top-bar--logged-in" in result.commands[1]
    assert 'working-directory: "apps/web"' in (tmp_path / ".github/workflows/twintrace-apps-web.yml").read_text()


def test_nothing_is_overwritten(tmp_path, twintrace):
    mine = {"twintrace.json": "mine", ".github/workflows/twintrace.yml": "mine"}
    Repository(tmp_path).commit(VITE | mine | {".gitignore": "dist"})
    for _ in range(2):
        out = twintrace("init").out
        assert "Kept twintrace.json" in out
        assert out.endswith("twintrace explore --baseline git:main --candidate git:.\n")
    assert {name: (tmp_path / name).read_text() for name in mine} == mine
    assert (tmp_path / ".gitignore").read_text() == "dist\n.trace/\n"


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
@pytest.mark.parametrize("lock", ["package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"])
def test_the_workflow_is_valid(tmp_path, lock):
    Repository(tmp_path).commit(VITE | {lock: "", ".nvmrc": "22"})
    init(tmp_path)
    linted = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert (linted.returncode, linted.stdout) == (0, "")


def test_the_workflow_never_installs_by_a_bare_name(tmp_path):
    Repository(tmp_path).commit(VITE)
    with pytest.raises(InvalidError, match="not on PyPI"):
        init(tmp_path, source="twintrace")
    init(tmp_path, source="git+https://example.com/twintrace")
    assert 'SOURCE: "git+https://example.com/twintrace"' in (tmp_path / ".github/workflows/twintrace.yml").read_text()


def test_what_cannot_be_set_up_is_named_and_left_alone(tmp_path):
    with pytest.raises(InvalidError, match="not in a git repository"):
        init(tmp_path)
    repository = Repository(tmp_path)
    with pytest.raises(InvalidError, match=r"has no package\.json"):
        init(tmp_path)
    repository.commit(VITE)
    with pytest.raises(InvalidError, match=r"has no Storybook project \(found: vite\)"):
        init(tmp_path, kind="storybook")
    assert repository.git("status", "--porcelain") == ""
