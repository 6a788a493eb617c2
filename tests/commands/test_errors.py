"""Errors of every kind, through the commands."""

from exported import run_exported
from support import act

from twintrace import api

GO = act(0, "activate", {"role": "button", "name": "Go"})


def on_click(script):
    return f'<button onclick="{script}">Go</button>'


def test_an_exported_test_tells_each_kind_of_error(twintrace):
    scenario = twintrace.folder / twintrace.write("s.json", {"actions": [GO]})
    scripts = {
        "logged": "console.error('Crash in', new Error('the cart'))",
        "request": "fetch('/api/cart')",
        "tab": "window.open('tab.html')",
    }
    good, sides = twintrace.folder / twintrace.page("good", on_click("console.error('Old')")), {}
    for name, script in scripts.items():
        broken = twintrace.folder / twintrace.page(name, on_click(script))
        twintrace.write(f"{name}/tab.html", "<script>missing()</script>")
        out = twintrace.folder / f"{name}-run"
        api.run(scenario, baseline=str(good), candidate=str(broken), out=out, screenshots=False)
        api.export(out, "playwright", twintrace.folder / "specs" / f"{name}.spec.ts")
        sides[f"{name}.spec.ts"] = {"good": good, "broken": broken}
    errors = run_exported(twintrace.folder / "specs", sides)
    assert {key: "expect(" in error if error else None for key, error in errors.items()} == {
        (spec, side): {"good": None, "broken": True}[side] for spec in sides for side in ("good", "broken")
    }
