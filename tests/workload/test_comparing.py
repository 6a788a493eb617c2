import json
import signal
import sys
from contextlib import suppress

import psutil
import pytest
from support import wait_for

BOOT = ("shop", "boot")
LINES = "".join(f"# {number}\n" for number in range(60))


@pytest.fixture(autouse=True)
def committed(shop):
    shop.write("ms", "100\n" + LINES)
    shop.timed(script='[ -z "$PAUSE" ] || { touch ../paused; sleep 60; }')
    shop.commit()


def slow(shop):
    return shop.patch("slow.patch", "ms", "900\n" + LINES)


def aggregate(shop, name, median, failures=0, **fields):
    spans = (
        [{"id": "it", "n": 5, "failures": failures, "median_ms": median}]
        if median
        else [{"id": "other", "n": 5, "failures": 0}]
    )
    return shop.write(
        f"../{name}.json",
        {"data": {"spans": spans, "metrics": [{"id": "size", "n": 1, "median": median or 0}], **fields}},
    )


@pytest.mark.parametrize(
    ("after", "options", "code"),
    [
        ({"median": 900}, [], 1),
        ({"median": 150}, [], 0),
        ({"median": None}, [], 2),
        ({"median": 110}, ["--focus-metric", "size"], 1),
        ({"median": 110}, ["--focus-metric", "size:higher"], 0),
        ({"median": 90}, ["--focus-metric", "size:higher"], 1),
        ({"median": 150}, ["--focus-span", "it"], 0),
        ({"median": 151}, ["--focus-span", "it"], 1),
        ({"median": 100}, ["--focus-span", "ti"], 2),
        ({"median": None}, ["--focus-span", "it"], 1),
        ({"median": 100, "failures": 1}, ["--focus-span", "it"], 1),
        ({"median": 100, "failure_count": 1}, [], 1),
        ({"median": 90}, ["--metric-guardrail", "size:lte"], 0),
        ({"median": 90}, ["--metric-guardrail", "size.median:percent:9"], 1),
        ({"median": 90}, ["--metric-guardrail", "mass:required"], 1),
        ({"median": 90}, ["--metric-guardrail", "size:delta"], 2),
    ],
)
def test_two_files(shop, after, options, code):
    assert shop.trace("compare", aggregate(shop, "a", 100), aggregate(shop, "b", **after), *options)[0] == code


def test_a_variant_is_run_in_pairs_and_leaves_its_bundle(shop):
    code, data = shop.trace(
        "compare-variant",
        *BOOT,
        "--overlay",
        slow(shop),
        "--repeat",
        2,
        "--output-dir",
        "../out",
        "--focus-metric",
        "size",
        "--focus-span",
        "it",
    )
    assert (code, [(each["id"], each["verdict"], each["median_ratio"]) for each in data["paired"]]) == (
        1,
        [("it", "slower", 9), ("size", "slower", 9)],
    )
    assert shop.read("../out/variant.json")["run_count"] == 2 < len(shop.read("../out/run-order.json")) / 2
    assert "| `it` | 100ms | 900ms | **+800ms** | +800.0% |" in (shop.folder / "../out/summary.md").read_text()
    assert shop.git("status", "--porcelain") == ""


def test_one_slow_run_is_no_regression(shop):
    shop.write("../count", "")
    shop.timed(script="")
    shop.write(
        "traces/boot.trace.sh",
        "echo >> ../count\n"
        + (shop.folder / "traces/boot.trace.sh")
        .read_text()
        .replace("$(head -1 ms)", "$([ $(wc -l < ../count) = 4 ] && echo 900 || echo 100)"),
    )
    shop.commit()
    harmless = shop.patch("same.patch", "ms", "100\n#\n" + LINES)
    options = ["--repeat", 1, "--schedule", "interleaved", "--focus-span", "it", "--output-dir", "../out"]
    code, data = shop.trace("compare-variant", *BOOT, "--overlay", harmless, *options)
    assert (code, data["spans"][0]["median_delta_ms"]) == (0, 800)


def test_each_side_runs_its_own_python_code(shop):
    shop.write("app.py", "ms = 100\n")
    shop.write(".gitignore", "__pycache__\n")
    shop.timed()
    script = shop.folder / "traces/boot.trace.sh"
    script.write_text(script.read_text().replace("head -1 ms", f"'{sys.executable}' -c 'import app; print(app.ms)'"))
    shop.commit()
    patch = shop.patch("same-size.patch", "app.py", "ms = 900\n")
    shop.trace("compare-variant", *BOOT, "--overlay", patch, "--output-dir", "../out", PYTHONDONTWRITEBYTECODE="")
    spans = [shop.read(f"../out/{side}.json")["spans"][0] for side in ("baseline", "variant")]
    assert [(span["min_ms"], span["max_ms"]) for span in spans] == [(100, 100), (900, 900)]


def test_a_comparison_with_no_span_is_no_pass(shop):
    shop.workload("emit s.a")
    shop.commit()
    assert shop.trace("compare-variant", *BOOT, "--overlay", slow(shop), "--output-dir", "../out")[0] == 2


def test_a_matrix_of_patches_that_touch_one_file(shop):
    patches = ["--overlay", shop.patch("end.patch", "ms", "100\n" + LINES + "#\n"), "--overlay", slow(shop)]
    _, data = shop.trace("compare-variant", *BOOT, *patches, "--matrix", "cumulative", "--output-dir", "../out")
    assert [(run["label"], run["status"]) for run in data["runs"]] == [("end", "pass"), ("end+slow", "fail")]
    assert shop.git("status", "--porcelain") == ""


def test_two_refs_leave_the_checkout_alone(shop):
    shop.write("ms", "900\n")
    shop.commit()
    shop.write("ms", "5\n")
    code, data = shop.trace(
        "compare", *BOOT, "--baseline-target", "HEAD~", "--candidate", "HEAD", "--output-dir", "../out"
    )
    assert (code, data["paired"][0]["median_ratio"], data["after_git_sha"]) == (
        1,
        9,
        shop.git("rev-parse", "HEAD").strip(),
    )
    assert (shop.git("status", "--porcelain"), shop.git("worktree", "list").count("\n")) == (" M ms\n", 1)


def cut_power(process):
    """Its guards die with it."""
    command = psutil.Process(process.pid)
    command.suspend()
    for each in [*command.children(recursive=True), command]:
        with suppress(psutil.NoSuchProcess):
            each.kill()


def paused(shop, *arguments):
    process = shop.start("trace", *arguments, PAUSE="1")
    wait_for((shop.folder / "../paused").exists)
    return process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_patch_comes_off_on_a_signal_and_no_other_run_measures_it(shop, number):
    process = paused(shop, *BOOT, "--overlay", slow(shop))
    other = shop.start("trace", *BOOT)
    assert "another trace is using" in other.communicate()[0]
    process.send_signal(number)
    shop.finish(process)
    assert shop.git("status", "--porcelain") == ""


@pytest.mark.parametrize("edit", ["elsewhere", "in the patch"])
def test_after_a_power_cut_the_next_command_takes_it_off_and_keeps_the_users_edit(shop, edit):
    process = paused(shop, *BOOT, "--overlay", slow(shop))
    cut_power(process)
    shop.finish(process)
    assert shop.trace("overlay-locks", "list")[1]["stale_count"] == 1
    shop.write("ms", "900\n" + LINES + "mine\n" if edit == "elsewhere" else "777\n" + LINES)
    code, data = shop.trace(*BOOT)
    if edit == "elsewhere":
        assert (code, (shop.folder / "ms").read_text()) == (0, "100\n" + LINES + "mine\n")
    else:
        assert (code, (shop.folder / "ms").read_text()) == (2, "777\n" + LINES)
        assert "slow.patch is still on" in data
        assert shop.trace("overlay-locks", "cleanup", "--stale", "--force")[1]["count"] == 1
        assert shop.trace(*BOOT)[0] == 0


def test_after_a_power_cut_the_next_command_removes_worktrees(shop):
    shop.timed(script=f'[ -z "$PAUSE" ] || {{ touch "{shop.folder}/../paused"; sleep 60; }}')
    shop.commit()
    process = paused(
        shop, "compare", *BOOT, "--baseline-target", "HEAD", "--candidate", "HEAD", "--output-dir", "../out"
    )
    cut_power(process)
    shop.finish(process)
    assert shop.git("worktree", "list").count("\n") == 3
    shop.trace("shop", "list")
    assert shop.git("worktree", "list").count("\n") == 1


def test_overlays_need_clean_files_and_can_be_kept(shop):
    patch = slow(shop)
    assert "does not apply" in shop.trace(*BOOT, "--overlay", patch, "--overlay", patch)[1]
    shop.write("ms", "100\n" + LINES + "mine\n")
    assert "touches ms, which has uncommitted changes" in shop.trace(*BOOT, "--overlay", patch)[1]
    shop.git("checkout", "ms")
    assert shop.trace(*BOOT, "--overlay", patch, "--keep-overlay")[1]["overlays"][0]["touched_files"] == ["ms"]
    assert shop.trace(*BOOT)[1]["results"]["span_results"][0]["duration_ms"] == 900


def test_reduce_finds_the_hunk_that_slows(shop):
    shop.write("ms", "900\n" + LINES.replace("# 20", "# a").replace("# 40", "# b"))
    shop.commit()
    code, data = shop.trace(
        "reduce", *BOOT, "--baseline-target", "HEAD~", "--candidate", "HEAD", "--output-dir", "../out"
    )
    assert (code, data["sentence"], data["hunks"]) == (0, "1 of 3 hunks are enough to slow it.", ["ms @@ -1,4 +1,4 @@"])


def test_reduce_does_not_blame_a_hunk_that_only_fails_to_build(shop):
    source = "def limit(): return 1\n" + LINES + "ok = True\n" + LINES + "value = limit()\n"
    shop.write("app.py", source)
    shop.workload("emit s.a; python3 -B -c 'import app; assert app.ok, \"not ok\"'")
    shop.commit()
    patch = shop.patch("all.patch", "app.py", source.replace("limit", "cap").replace("True", "False"))
    for build in ([], ["--build", "python3 app.py"]):
        _, data = shop.trace("reduce", *BOOT, "--overlay", patch, *build, "--output-dir", "../out")
        assert "invalid" in [attempt["outcome"] for attempt in data["attempts"]]
        assert [line for line in (shop.folder / "../out/reduced.patch").read_text().splitlines() if line[0] == "+"] == [
            "+++ b/app.py",
            "+ok = False",
        ]
    assert shop.git("status", "--porcelain") == ""


def test_bench_measures_time_memory_and_spans(shop):
    def command(megabytes, pause):
        return (
            f"""echo s.a >> "$TWINTRACE_EVENTS"; dd if=/dev/zero of=/dev/null bs={megabytes}M count=1; sleep {pause}"""
        )

    result = shop(
        "bench",
        command(1, 0),
        command(80, 0.1),
        "--span",
        "tail:s.a:process.exit",
        "--prepare",
        "echo >> ../prepared",
        "--warmup",
        2,
    )
    data = json.loads(result.out)["data"]
    measures = {each["id"]: each for each in data["measures"]}
    assert (result.returncode, data["verdict"], list(measures)) == (
        1,
        "slower",
        ["wall_ms", "tail", "cpu_ms", "peak_memory_mb"],
    )
    assert measures["peak_memory_mb"]["baseline_median"] < 10 < 80 <= measures["peak_memory_mb"]["candidate_median"]
    assert len((shop.folder / "../prepared").read_text()) == 2 * (2 + measures["wall_ms"]["pairs"])
    assert "`false` exited with 1" in shop("bench", "true", "false").out
