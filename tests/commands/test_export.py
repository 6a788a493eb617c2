"""`twintrace export`. Exported tests are run, by Playwright itself, on both builds."""

import json
from itertools import pairwise

import pytest
from exported import node, run_exported
from support import BUILT, EXAMPLES, PRELUDE, act

from twintrace import api

SAVE = {"role": "button", "name": "Save"}
TRICKY = "\"'`${1}\\ */\u2028throw 1;\n//"


def saved_run(twintrace, name, scenario, good, broken):
    path = twintrace.folder / twintrace.write(f"{name}.json", scenario)
    out = twintrace.folder / name
    api.run(path, baseline=str(good), candidate=str(broken), out=out, screenshots=False)
    return out


def small_run(twintrace, good, broken, **scenario):
    builds = [twintrace.folder / twintrace.page(name, html) for name, html in (("good", good), ("broken", broken))]
    return saved_run(twintrace, "small", {"actions": [act(0, "activate", SAVE)]} | scenario, *builds), builds


def test_exported_tests_fail_on_the_broken_build_and_pass_on_the_good_one(twintrace):
    builds = {}
    for name in ("shoelace-details-reopen", "headless-focus-not-restored", "vueuse-drag-after-cancel"):
        scenario = json.loads((EXAMPLES / "real-bugs" / name / "scenario.json").read_text()) | {"requirements": []}
        builds[name] = [BUILT / "real-bugs" / name / side for side in ("good", "broken")]
        saved_run(twintrace, name, scenario, *builds[name])
    scenario = json.loads((EXAMPLES / "inspector/scenarios/change-of-mind.json").read_text())
    builds["stale"] = [BUILT / "inspector" / side for side in ("correct", "stale-completion")]
    saved_run(twintrace, "stale", scenario, *builds["stale"])
    typed = TRICKY.replace("\n", "")
    actions = [act(0, "press", key="F2"), act(50, "type", "input", text=typed, note=TRICKY)]
    requirement = {
        "kind": "expression",
        "js": f"$('input').value === {json.dumps(typed)} || !$('input').value",
        "says": TRICKY,
    }
    small, builds["small"] = small_run(
        twintrace, "<input>", "<input maxlength=3>", actions=actions, requirements=[requirement]
    )
    api.reduce(small)
    asking = """<button onclick="fetch('/api/a b?x=1').then((r) => r.json()).then((r) => log.push(%s))">Save</button>"""
    builds["routed"] = [twintrace.folder / name for name in ("reads", "ignores")]
    for folder, value in zip(builds["routed"], ("r.n, navigator.language", "0"), strict=True):
        twintrace.write(f"{twintrace.page(folder.name, '')}/deep/index.html", PRELUDE + asking % value)
    routed = {"path": "/deep/", "preferences": {"locale": "fr-FR"}, "actions": [act(0, "activate", SAVE)]}
    routed["network"] = {"routes": [{"url": "/api/a b", "method": "get", "json": {"n": 7}}]}
    routed["requirements"] = [{"kind": "expression", "js": "String(log) === '7,fr-FR'"}]
    saved_run(twintrace, "routed", routed, *builds["routed"])
    race = """<button id="open" onclick="const mine = ++state.count; $('p').textContent = '…' + mine;
      setTimeout(() => $('p').textContent = %s, 900 / mine ** 2)">Open</button><p>-</p>
      <input onfocus="$('p').textContent === '2' && $('#open').focus()"><script>state.count = 0</script>"""
    builds["parted"] = [twintrace.folder / name for name in ("latest", "overwritten")]
    for folder, value in zip(builds["parted"], ("state.count", "mine"), strict=True):
        twintrace.page(folder.name, race % value)
    # The last action lands elsewhere when the others wait, so the race is judged by the first part alone.
    parted = [act(0, "activate", "#open"), act(150, "activate", "#open"), act(2000, "press", "input", key="F2")]
    saved_run(twintrace, "parted", {"actions": parted}, *builds["parted"])
    specs = twintrace.folder / "specs"
    for name in builds:
        api.export(twintrace.folder / name, "playwright", specs / f"{name}.spec.ts")
    assert "F2" not in (specs / "small.spec.ts").read_text()

    sides = {f"{name}.spec.ts": dict(zip(("good", "broken"), pair, strict=True)) for name, pair in builds.items()}
    errors = run_exported(specs, sides)
    assert {spec: errors[spec, "good"] for spec in sides} == dict.fromkeys(sides)
    assert [spec for spec in sides if "expect(" not in (errors[spec, "broken"] or "")] == []
    options = ("--noEmit", "--strict", "--skipLibCheck", "--target", "es2023", "--module", "preserve")
    helpers = twintrace.write(
        "specs/helpers.ts", (EXAMPLES.parent / "src/twintrace/report/playwright/helpers.ts").read_text()
    )
    checked = node(".bin/tsc", *options, *sides, twintrace.folder / helpers, cwd=specs)
    assert (checked.returncode, checked.stdout) == (0, "")


@pytest.mark.parametrize(
    ("assertions", "words"),
    [([], "verdict is pass"), ([{"id": "still", "kind": "forbidden-event", "pattern": "dom.click"}], "temporal")],
)
def test_what_could_not_fail_is_refused(twintrace, assertions, words):
    small_run(twintrace, "<button>Save</button>", "<button>Save</button>", temporal_assertions=assertions)
    done = twintrace("export", "small", "--to", "playwright")
    assert (done.returncode, list(twintrace.folder.glob("*.ts"))) == (2, [])
    assert words in done.err


def test_a_run_for_perfetto(twintrace):
    html = "<button onclick='publish({count: 2}); %s'>Save</button><script>publish({count: 1})</script>"
    actions = [act(0, "press", key="F2"), act(100, "activate", SAVE, requires={"count": 1})]
    requirements = [{"kind": "geometry-continuous", "target": SAVE, "maxStepPx": 5}]
    small_run(twintrace, html % "", html % "missing()", actions=actions, requirements=requirements)
    assert twintrace("export", "small", "--to", "perfetto").out == "small.perfetto.json\n"
    records = twintrace.read("small.perfetto.json")["traceEvents"]
    assert [each["args"]["name"] for each in records if each["name"] == "process_name"] == ["baseline", "candidate"]
    slices = [each for each in records if each["ph"] == "X" and each["pid"] == 2]
    assert [(each["name"], each["ts"]) for each in slices] == [
        ("1. press F2", 0),
        ('2. activate button "Save"', 100_000),
    ]
    assert all(one["ts"] + one["dur"] <= other["ts"] for one, other in pairwise(slices))
    counters = {each["name"]: each["args"] for each in records if each["ph"] == "C"}
    assert (counters["state.count"], set(counters['geometry.button "Save"'])) == ({"value": 2}, set("xywh"))
    assert [(each["pid"], each["ts"]) for each in records if "fingerprint" in each["args"]] == [(2, 100_000)]

    twintrace.write("small.perfetto.json", "mine")
    assert "exists" in twintrace("export", "small", "--to", "perfetto").err
    assert "part of what" in twintrace("export", "small", "--to", "perfetto", "--out", "small/manifest.json").err
    assert (twintrace.folder / "small.perfetto.json").read_text() == "mine"
    assert twintrace("verify", "small").returncode == 0


def test_a_workload_for_perfetto_from_its_envelope_its_file_or_its_folder(twintrace):
    timeline = [{"t_ms": time, "source": "app", "event": name} for time, name in enumerate("abcd")]
    forbidden = [{"id": "no-c", "kind": "forbidden-event", "pattern": "app.c"}]
    envelope = {"component_id": "shop", "scenario_id": "boot", "status": "pass", "timeline": timeline}
    twintrace.write("shop/homeboy.json", {"id": "shop"})
    content = json.dumps(envelope | {"temporal_assertions": forbidden})
    twintrace.write("shop/traces/boot.trace.sh", f"echo '{content}' > \"$HOMEBOY_TRACE_RESULTS_FILE\"")
    spans = ("--span", "one:app.a:app.c", "--span", "two:app.b:app.d")
    twintrace("trace", "shop", "boot", *spans, "--output", "envelope.json", "--junit", "junit.xml")
    assert 'failures="1"' in (twintrace.folder / "junit.xml").read_text()
    saved = twintrace.folder / twintrace.read("envelope.json")["data"]["artifact_path"]
    for source in (twintrace.folder / "envelope.json", saved, saved.parent):
        records = json.loads(api.export(source, "perfetto", twintrace.folder / "out.json").read_text())["traceEvents"]
        slices = {each["tid"]: (each["ts"], each["dur"]) for each in records if each["ph"] == "X"}
        assert list(slices.values()) == [(0, 2000), (1000, 2000)]
        assert [each["ts"] for each in records if each["name"] == "no-c"] == [2000]


@pytest.mark.parametrize("content", ["", "[]", "{}", '{"data": null}', '{"timeline": [{"t_ms": "soon"}]}'])
def test_a_file_with_no_timeline_is_refused(tmp_path, content):
    (tmp_path / "other.json").write_text(content)
    with pytest.raises(api.InvalidError, match=r"other\.json"):
        api.export(tmp_path / "other.json", "perfetto", tmp_path / "out.json")
