"""Builds the project page from real runs of the demo: a failure, the same after the fix, and a card to share.

python scripts/site/build.py FOLDER
"""

import shutil
import sys
import tempfile
from contextlib import chdir
from html import escape
from pathlib import Path
from string import Template

from playwright.sync_api import sync_playwright

from twintrace import api
from twintrace.browser.engines.find import find_chromium
from twintrace.doctor import DEMO

HERE = Path(__file__).absolute().parent
RUN = Path(".trace/session")


def run_demo(site: Path) -> dict[str, str]:
    """Gives the sentences. It works in a folder of its own, so that the reports name no path of this machine."""
    with tempfile.TemporaryDirectory() as work, chdir(work):
        shutil.copy(DEMO / "session.json", ".")
        shutil.copytree(DEMO / "baseline", "dist-main")
        shutil.copytree(DEMO / "candidate", "dist-branch")
        found = api.run(Path("session.json"), baseline="dist-main", candidate="dist-branch", out=RUN)
        reduced = api.reduce(RUN)
        shutil.copytree(RUN / "report", site / "failure")
        api.export(RUN, "gif", site / "failure.gif")
        shutil.copytree(DEMO / "baseline", "dist-branch", dirs_exist_ok=True)
        fixed = api.replay(RUN)
        shutil.copytree(RUN / "report", site / "fixed")
    if (found.comparison.verdict, reduced.exit_code, fixed.comparison.verdict) != ("regression", 0, "pass"):
        sys.exit(f"The demo did not go as the page says: {found.comparison.sentence} {fixed.comparison.sentence}")
    return {
        "found": found.comparison.sentence,
        "reduction": reduced.sentence,
        "reduced": reduced.case.comparison.sentence,
        "fixed": fixed.comparison.sentence,
    }


def photograph(site: Path) -> None:
    shots = [("failure/index.html", "report.png", 1200, 560), ("card.html", "card.png", 1200, 630)]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium())
        for source, picture, width, height in shots:
            page = browser.new_page(viewport={"width": width, "height": 900 if "/" in source else height})
            page.goto((site / source).as_uri())
            page.wait_for_function("() => !document.querySelector(`[data-painted=false], [data-cut='']`)")
            page.screenshot(path=site / picture, clip={"x": 0, "y": 0, "width": width, "height": height})


def build(site: Path) -> None:
    for name in ("failure", "fixed"):
        shutil.rmtree(site / name, ignore_errors=True)
    site.mkdir(parents=True, exist_ok=True)
    sentences = {name: escape(sentence) for name, sentence in run_demo(site).items()}
    shutil.copy(HERE / "site.css", site)
    for name in ("index.html", "card.html"):
        (site / name).write_text(Template((HERE / name).read_text("utf-8")).substitute(sentences), "utf-8")
    photograph(site)


if __name__ == "__main__":
    build(Path(sys.argv[1]).absolute())
    print(f"Site: {Path(sys.argv[1], 'index.html')}")
