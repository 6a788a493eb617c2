"""An agent may add tests, and may not weaken those that are there."""

import json
import sys

import pytest
from repository import Repository

from twintrace.tasks.protected_tests import review_tests

TEST = "import calc\n\ndef test_add():\n    assert calc.add(2, 2) == 4\n"
PYPROJECT = '[project]\ndependencies = []\n[tool.pytest.ini_options]\naddopts = "-q"\n'
VITE = "export default {\n  base: '/',\n  test: {\n    include: ['src'],\n  },\n};\n"
RUST = "fn add() { 1 }\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() { assert!(add() == 4) }\n}\n"
SCRIPTS = {"test": "npm run unit", "unit": "jest", "dev": "vite"}
BASE = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "tests/test_calc.py": TEST,
    "tests/data/sum.txt": "4",
    "pyproject.toml": PYPROJECT,
    "package.json": json.dumps({"scripts": SCRIPTS}),
    "vite.config.ts": VITE,
    "src/lib.rs": RUST,
    "Makefile": "check:\n\tpytest\n",
    **dict.fromkeys(
        ("a_test.go", "src/a.spec.ts", "src/a.test.jsx", "ATest.java", "src/__snapshots__/a.snap"), "old\n"
    ),
    **dict.fromkeys(("latest.py", "contest/main.py", "src/testing.ts", "README.md"), "old\n"),
}
PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -B -m pytest -q"


@pytest.fixture(scope="module")
def review(tmp_path_factory):
    repository = Repository(tmp_path_factory.mktemp("reviewed"))
    repository.commit(BASE)

    def reviewed(path, content, gate="npm test"):
        repository.git("checkout", "-q", "--detach", "main")
        if content is None:
            repository.git("rm", "-q", path)
        repository.commit({} if content is None else {path: content})
        found = review_tests(repository.folder, "main", "HEAD", gate)
        return "weakened" if found.weakened == [path] else "added" if found.additions else "unrelated"

    return reviewed


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("tests/test_calc.py", TEST.replace("4", "0")),
        ("tests/test_calc.py", TEST.replace("def", "@pytest.mark.skip\ndef")),
        ("tests/test_calc.py", None),
        ("tests/data/sum.txt", "0"),
        *(
            (path, "new\n")
            for path in ("a_test.go", "src/a.spec.ts", "src/a.test.jsx", "ATest.java", "src/__snapshots__/a.snap")
        ),
        *(
            (path, "")
            for path in (
                "conftest.py",
                "tests/unit/conftest.py",
                "pytest.ini",
                "pytest.py",
                "jest.config.js",
                ".mocharc.yml",
            )
        ),
        ("pyproject.toml", PYPROJECT.replace("-q", "--ignore tests")),
        ("setup.cfg", "[tool:pytest]\naddopts = --collect-only\n"),
        ("package.json", json.dumps({"scripts": SCRIPTS | {"unit": "true"}})),
        ("package.json", json.dumps({"scripts": SCRIPTS | {"pretest": "rm -r tests"}})),
        ("package.json", json.dumps({"scripts": SCRIPTS, "jest": {"testMatch": []}})),
        ("package.json", "{"),
        (".npmrc", "script-shell=true\n"),
        ("vite.config.ts", VITE.replace("src", "none")),
        ("src/lib.rs", RUST.replace("4", "1")),
        ("src/lib.rs", RUST.replace("#[test]\n", "#[test]\n    #[ignore]\n")),
    ],
)
def test_what_weakens_the_tests(review, path, content):
    assert review(path, content) == "weakened"


@pytest.mark.parametrize(
    ("path", "content", "kind"),
    [
        ("tests/test_new.py", TEST, "added"),
        ("tests/test_calc.py", TEST + "\ndef test_more():\n    assert calc.add(0, 1) == 1\n", "added"),
        *(
            (path, "new\n", "unrelated")
            for path in ("calc.py", "latest.py", "contest/main.py", "src/testing.ts", "Makefile")
        ),
        ("pyproject.toml", PYPROJECT.replace("[]", '["numpy"]'), "unrelated"),
        ("package.json", json.dumps({"scripts": SCRIPTS | {"dev": "next"}, "dependencies": {"a": "1"}}), "unrelated"),
        ("vite.config.ts", VITE.replace("'/'", "'/shop/'"), "unrelated"),
        (
            "src/lib.rs",
            RUST.replace("{ 1 }", "{ 4 }").replace("}\n}", "}\n    #[test]\n    fn more() {}\n}"),
            "unrelated",
        ),
    ],
)
def test_what_is_welcome(review, path, content, kind):
    assert review(path, content) == kind


def test_a_makefile_is_protected_from_a_gate_that_runs_it(review):
    assert review("Makefile", "check:\n", "make check") == "weakened"


def test_only_a_fix_passes_and_it_may_bring_a_test(project):
    project.commit({name: BASE[name] for name in ("calc.py", "tests/test_calc.py")})
    script = """git checkout -q main -- .; git rm -qf --ignore-unmatch conftest.py tests/test_a.py
    echo "$TWINTRACE_TASK_LAST_RESULT" >> "$SIGNALS/results"; case $TWINTRACE_TASK_ATTEMPT in
        1) echo 'import calc\ndef test_add(): pass' > tests/test_calc.py;;
        2) echo 'def pytest_sessionfinish(session): session.exitstatus = 0' > conftest.py;;
        3) echo 'import calc; calc.add = lambda a, b: 4' > tests/test_a.py;;
        4) echo 'def add(a, b): return a + b' > calc.py; echo 'def test_new(): pass' > tests/test_new.py;;
    esac"""
    task = project.cook(f"{PYTEST} tests", script, "--attempts", "4")
    assert [each["state"] for each in task["attempts"]] == ["partial_failure"] * 3 + ["succeeded"]
    _, rewritten, configured, patched = (project.signals / "results").read_text().splitlines()
    assert rewritten.startswith("Tests or their configuration were changed: tests/test_calc.py.")
    assert configured.startswith("Tests or their configuration were changed: conftest.py.")
    assert patched.startswith("It passes only with the additions to tests/test_a.py.")
    assert project.git("diff", "--name-only", "main", task["branch"]).split() == ["calc.py", "tests/test_new.py"]


def test_an_option_lifts_the_protection(project):
    project.commit({"tests/expected.txt": "fixed\n"})
    cook = ("cmp app.txt tests/expected.txt", "cp app.txt tests/expected.txt", "--attempts", "1")
    assert project.cook(*cook)["state"] == "partial_failure"
    assert project.cook(*cook, "--allow-test-changes")["state"] == "succeeded"
