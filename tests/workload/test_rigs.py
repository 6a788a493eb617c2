import json
from pathlib import Path

import pytest
from support import free_port, wait_for

LAB = ("shop", "boot", "--rig", "lab")
WORKLOAD = {"path": "${components.shop.path}/traces/boot.trace.sh"}


@pytest.fixture(autouse=True)
def committed(shop):
    shop.timed()
    shop.commit()


def test_a_rigs_workload_runs_with_its_defaults_though_its_extension_is_missing(shop):
    (shop.folder.parent / "package").mkdir()
    shop.write("../package/far.trace.sh", 'echo a > "$LOG"; sleep 0.1; echo app.up >> "$TWINTRACE_EVENTS"')
    shop.write(
        "../package/base.json",
        {"trace_workloads": {"nodejs": [{"path": "${package.root}/far.trace.sh", "trace_phase_template": "up"}]}},
    )
    shop.rig(
        extends="base.json",
        trace_workloads={"nodejs": {"$append": [WORKLOAD]}},
        trace_workload_defaults={"nodejs": {"trace_probes": [{"type": "log.tail", "path": "${env.LOG}"}]}},
        trace_phase_templates={
            "up": {
                "trace_phase_presets": {"default": ["log:log.tail.log.line", "up:app.up"]},
                "trace_span_metadata": {"phase.total": {"critical": True, "cacheable": True}},
            }
        },
        trace_profiles={"far": {"scenario": "far", "settings": {"tries": 3}}},
    )
    assert {each["id"] for each in shop.trace("list", "--rig", "lab")[1]["scenarios"]} == {"far", "boot"}
    assert shop.trace("list", "--profiles")[1]["profiles"] == [{"id": "far", "rig_id": "lab", "scenario": "far"}]
    code, data = shop.trace("--profile", "far", "--aggregate", "spans", LOG=str(shop.folder.parent / "log"))
    assert (code, [(span["id"], span["n"]) for span in data["spans"]]) == (
        0,
        [("phase.log_to_up", 1), ("phase.total", 1)],
    )
    assert [each["classification"] for each in data["classification_summaries"]] == [
        "cacheable",
        "cacheable_critical",
        "critical",
    ]
    assert (data["profile"]["settings"], data["rig_state"]["components"]["shop"]["branch"]) == ({"tries": 3}, "main")


def test_checks_come_first_and_groups_narrow_them(shop):
    steps = [
        {"kind": "check", "label": "built", "file": "${components.shop.path}/dist", "groups": ["build"]},
        {"kind": "requirement", "executable": "sh"},
    ]
    shop.rig(pipeline={"check": steps}, trace_workloads={"nodejs": [WORKLOAD]})
    assert [step["passed"] for step in json.loads(shop("rig", "check", "lab").out)["data"]["steps"]] == [False, True]
    code, message = shop.trace(*LAB)
    assert (code, "built: " in message) == (2, True)
    shop.rig(pipeline={"check": steps}, trace_workloads={"nodejs": [{**WORKLOAD, "check_groups": []}]})
    assert shop.trace(*LAB)[0] == 0


def test_a_variants_guardrails_see_its_patch(shop):
    is_patched = {"command": "grep -q 50 '${components.shop.path}/ms'"}
    variant = {"overlay": str(shop.patch("fast.patch", "ms", "50\n")), "trace_guardrails": [is_patched]}
    shop.rig(trace_variants={"fast": variant}, trace_guardrails=[is_patched])
    code, data = shop.trace(*LAB, "--variant", "fast", "--repeat", 2)
    assert (code, [(each["source"], each["passed"]) for each in data["guardrails"]]) == (
        1,
        [("rig:lab", False), ("variant:fast", True)],
    )
    assert data["spans"][0]["median_ms"] == 50
    assert "(known: fast)" in shop.trace(*LAB, "--variant", "slow")[1]


def test_an_experiment_is_set_up_and_torn_down(shop):
    steps = {
        phase: [{"command": 'echo "$HOMEBOY_TRACE_EXPERIMENT_PHASE" >> ../steps'}] for phase in ("setup", "teardown")
    }
    shop.rig(
        trace_experiments={"cold": {**steps, "settings": {"a": "b"}, "env": {"C": "d"}, "artifacts": ["../steps"]}}
    )
    shop.workload("echo $HOMEBOY_SETTINGS_A$C >> ../steps; exit 1")
    assert shop.trace(*LAB, "--experiment", "cold")[1]["artifacts"][0]["label"] == "steps"
    assert (shop.folder / "../steps").read_text().split() == ["setup", "bd", "teardown"]


def test_a_rigs_baseline_leaves_the_checkout_alone(shop):
    shop.rig()
    shop.trace(*LAB, "--baseline")
    assert shop.git("status", "--porcelain") == ""
    assert "trace.rig.lab" in shop.read("../home/.config/homeboy/rigs/lab.state/baselines/homeboy.json")["baselines"]


def test_resources_are_leased_and_what_is_left_out_says_so(shop):
    shop.rig(resources={"exclusive": ["db"]}, trace_workloads={"nodejs": [{**WORKLOAD, "port_range_size": 4}]})
    shop.workload(
        'echo "$HOMEBOY_INVOCATION_PORT_BASE $HOMEBOY_INVOCATION_PORT_MAX" > ../p; mv ../p ../ports; sleep 60'
    )
    holder = shop.start("trace", *LAB)
    wait_for((shop.folder / "../ports").exists)
    assert (shop.start("trace", *LAB).wait(), (shop.folder / "../ports").read_text()) == (20, "20000 20003\n")
    holder.terminate()
    shop.finish(holder)
    shop.rig(trace_workloads={"nodejs": [{**WORKLOAD, "public_preview": {"local_origin": "x"}}]})
    assert "public_preview" in shop.trace(*LAB)[1]


def test_a_variable_is_in_no_shells_arguments_and_a_token_is_not_kept(shop):
    showing = 'ps -ww -o args= -p $$ >> ../shown; echo "${env.API_TOKEN}" >> ../received'
    probe = {"type": "cmd.run", "command": "sh", "args": ["-ec", showing]}
    shop.rig(
        pipeline={"check": [{"command": showing}]},
        trace_guardrails=[{"command": f"{showing}; echo ${{env.API_TOKEN}}; false"}],
        trace_experiments={"cold": {"setup": [{"command": showing}]}},
        trace_workloads={"nodejs": [{**WORKLOAD, "trace_probes": [probe]}]},
    )
    result = shop("trace", *LAB, "--experiment", "cold", "--aggregate", "spans", API_TOKEN="hunter2222")
    assert (shop.folder / "../received").read_text().split() == ["hunter2222"] * 4
    shown = (shop.folder / "../shown").read_text()
    assert (shown.count("sh -"), "hunter2222" in shown) == (4, False)
    kept = Path(json.loads(result.out)["data"]["runs"][0]["artifact_path"]).read_text()
    assert "<redacted>" in result.out
    assert "hunter2222" not in result.out + kept


def test_installing_from_git(shop):
    for name in "ab":
        shop.write(f"pack/rigs/{name}/rig.json", {"description": name})
    shop.commit()
    source = f"file://{shop.folder}//pack"
    assert "give --all, or --id with one of a, b" in shop("rig", "install", source).out
    refused = shop("rig", "install", f"http://ann:hunter2222@127.0.0.1:{free_port()}/rigs", no_proxy="*")
    assert (refused.returncode, "hunter2222" in refused.out + refused.err) == (20, False)
    assert shop("rig", "install", source, "--all").returncode == 0
    assert [rig["description"] for rig in json.loads(shop("rig", "list").out)["data"]["rigs"]] == ["a", "b"]
