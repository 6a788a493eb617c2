"""Errors of every kind, through the commands."""

import itertools

import pytest
from exported import run_exported
from support import act, witness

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


def run(twintrace, candidate, baseline=None, *options, **scenario):
    sides = ["--candidate", twintrace.page("candidate", candidate)]
    sides += ["--baseline", twintrace.page("baseline", baseline)] if baseline else []
    twintrace.write("s.json", {"actions": [GO], **scenario})
    return twintrace("run", "s.json", *sides, "--no-screenshots", *options)


def test_what_a_sound_page_may_do_counts_only_against_a_baseline(twintrace):
    noisy = on_click("console.error('Deprecated'); fetch('/api/me')")
    alone = run(twintrace, noisy)
    assert (alone.returncode, (alone.out + alone.err).count("With no baseline, this is no failure")) == (0, 2)
    assert run(twintrace, noisy, noisy, requirements=[{"kind": "no-errors"}]).returncode == 0
    assert run(twintrace, noisy, on_click("")).returncode == 1
    assert run(twintrace, on_click("console.error(new TypeError('Crash'))")).returncode == 1


@pytest.mark.parametrize(
    ("script", "subject"),
    [
        ("const Xea = {}; Xea.go()", "TypeError: Xea._ is not a function"),
        ("throw new Error('Minified React error #418')", "Error: Minified React error #_"),
    ],
)
def test_an_error_that_was_accepted_under_its_coarse_name_stays_accepted(twintrace, script, subject):
    assert run(twintrace, on_click(script)).returncode == 1
    twintrace("accept", ".trace/s")
    file = twintrace.read("trace.accepted.json")
    [entry] = file["accepted"]
    coarse = f'uncaught-error/no-errors/{subject} from button "Go"'
    assert entry["fingerprint"] != coarse
    twintrace.write("trace.accepted.json", file | {"accepted": [entry | {"fingerprint": coarse}]})
    assert run(twintrace, on_click(script)).returncode == 0


@pytest.mark.parametrize(("method", "exit_code"), [("GET", 0), ("POST", 1)])
def test_an_old_error_that_spared_the_baseline_once_is_not_new_unless_a_write_may_explain_it(
    twintrace, method, exit_code
):
    turns = itertools.count()
    with witness(answer=lambda: next(turns) > 0) as (url, _):
        start = "crypto.randomUUID();"
        sometimes = f"{start} fetch('{url}', {{method: '{method}'}}).then(r => r.json()).then(bad => bad && missing())"
        always = f"{start} Promise.resolve().then(() => missing())"
        assert run(twintrace, on_click(always), on_click(sometimes), "--allow-writes").returncode == exit_code


def test_a_malformed_span_is_no_pass(twintrace):
    result = run(twintrace, on_click(""), None, "--span", "it:action.start[index]:action.end")
    assert (result.returncode, "it: invalid span endpoint selector" in result.out + result.err) == (2, True)
    assert run(twintrace, on_click(""), None, "--span", "it:action.start:action.end").returncode == 0


def test_explore_follows_a_link_into_a_new_tab(twintrace):
    for name, script in (("old", ""), ("new", "missing()")):
        twintrace.page(name, "<a href=help.html target=_blank>Help</a>")
        twintrace.write(f"{name}/help.html", f"<script>{script}</script>")
    result = twintrace("explore", "--baseline", "old", "--candidate", "new", "--sessions", 2)
    assert (result.returncode, "in a new tab at /help.html, the page threw" in result.out) == (1, True), result.out
