"""What is asked of every page of the viewer."""

from pathlib import Path

AXE = Path(__file__).parents[1] / "node_modules/axe-core/axe.min.js"


def serious_faults(page):
    page.evaluate(AXE.read_text())
    violations = page.evaluate("axe.run({preload: false}).then(({violations}) => violations)")
    serious = [each for each in violations if each["impact"] in ("serious", "critical")]
    return [(each["id"], node["html"], node["failureSummary"]) for each in serious for node in each["nodes"]]


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")
