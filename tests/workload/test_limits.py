import json
import os
import subprocess
import sys

import pytest
from capped import capped

from twintrace.core import limits
from twintrace.model.errors import InvalidError
from twintrace.system import memory
from twintrace.workload.envelope import Envelope
from twintrace.workload.rigs import read_rig

RESULTS = '"$HOMEBOY_TRACE_RESULTS_FILE"'
ENDLESS_LINE = "yes | tr -d '\\n'"
# A hole in the output spares the disk most of a gigabyte.
HEAD_START = f"python3 -c 'import os; os.ftruncate(1, {limits.MOST_OUTPUT - 10**7})'"
LOG = ("--tail-log", "log")


def probing(script):
    return "--probe", json.dumps({"type": "cmd.run", "command": "sh", "args": ["-c", script]})


@pytest.mark.parametrize(
    ("script", "options", "message"),
    [
        (f'{ENDLESS_LINE} >> "$TWINTRACE_EVENTS"', (), "a line in $TWINTRACE_EVENTS is longer than the limit of 1 MB"),
        ('yes s.a >> "$TWINTRACE_EVENTS"', (), "$TWINTRACE_EVENTS took the run past the limit of 2,000,000 lines"),
        ('yes "s.$(printf %09999d 0)" >> "$TWINTRACE_EVENTS"', (), "past the limit of 256 MB of lines"),
        (f"{ENDLESS_LINE} | head -c 3000000 >> log; sleep 600", LOG, "log is longer than the limit of 1 MB"),
        ("sleep 600", probing(ENDLESS_LINE), "a line in the output of sh is longer than the limit of 1 MB"),
        (f"{HEAD_START}; yes", (), "it printed more than the limit of 1,024 MB"),
        (f"ln -s /dev/zero {RESULTS}", (), "larger than the limit of 512 MB"),
        (f"dd if=/dev/null of={RESULTS} bs=1048576 seek=9999", (), "larger than the limit of 512 MB"),
    ],
    ids=["line", "lines", "bytes", "log", "probe", "output", "device", "envelope"],
)
def test_a_workload_without_end_is_stopped(shop, script, options, message):
    shop.workload(script)
    code, said = capped(shop.folder, "trace", ".", "boot", "--json-summary", *options)
    assert code in (1, 2)
    assert message in said
    assert not shop.processes()


def test_bench_and_observe_are_stopped_too(shop):
    code, said = capped(shop.folder, "bench", "true", f'{ENDLESS_LINE} >> "$TWINTRACE_EVENTS"')
    assert (code, "longer than the limit of 1 MB" in said) == (2, True)
    code, said = capped(shop.folder, "trace", "observe", "--duration", "1h", *probing(ENDLESS_LINE))
    assert (code, "longer than the limit of 1 MB" in said) == (1, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--tail-log", "pipe"), "the log pipe is not a regular file"),
        (("--tail-log", "/dev/zero"), "is not a regular file"),
        (("--settings-json-file", "/dev/zero"), "larger than the limit of 8 MB"),
        (("--setting", "a." * 2000 + "a=1"), "up to 200 names"),
        (("--setting", "a..b=1"), "names with dots between"),
        (("--regression-threshold", "nan"), "nan is not a finite number"),
        (("--span", "a:b:" + '"\\' * 50_000), "longer than the limit of 4,096 characters"),
    ],
    ids=["pipe", "device", "settings", "deep", "nameless", "nan", "span"],
)
def test_an_option_past_a_limit_is_refused(shop, options, message):
    shop.workload("emit s.a")
    os.mkfifo(shop.folder / "pipe")
    code, said = capped(shop.folder, "trace", ".", "boot", *options)
    assert (code, message in said) == (2, True), said


@pytest.mark.parametrize("padding", [0, 2 * limits.LARGEST_ENVELOPE_READ_STRICTLY], ids=["small", "large"])
@pytest.mark.parametrize(
    ("event", "members", "message"),
    [
        ('"t_ms": 1, "data": {"a": ' + "[" * 300 + "]" * 300 + "}", "", "the limit is 200 levels"),
        ('"t_ms": 1e300', "", r"timeline\[0\].t_ms"),
        ('"t_ms": NaN', "", "finite number|malformed"),
        ('"t_ms": 1', ', "metrics": {"size": 1.7e308}', "metrics.size is larger than the limit"),
        ('"t_ms": 1', ', "metrics": {"size": ' + "9" * 400 + "}", "not a finite number"),
        ('"t_ms": 1', ', "status": "pass"', '"status" appears twice'),
        ('"t_ms": 1', ', "timeline": []', '"timeline" appears twice'),
    ],
    ids=["deep", "late", "nan", "measure", "digits", "status", "timeline"],
)
def test_an_envelope_of_any_size_is_held_to_the_limits(padding, event, members, message):
    timeline = f'[{{"source": "s", "event": "a", {event}}}{" " * padding}]'
    text = f'{{"component_id": "c", "scenario_id": "s", "status": "fail", "timeline": {timeline}{members}}}'
    with pytest.raises(InvalidError, match=message):
        Envelope(text.encode(), "results")


def test_a_large_timeline_is_judged_whole(shop):
    timeline = [{"t_ms": number, "source": "s", "event": "a"} for number in range(40_000)]
    timeline[-1]["data"] = {"events": [{"source": "s", "event": "inner", "t": 1}]}
    envelope = {"component_id": "shop", "scenario_id": "boot", "status": "pass", "timeline": timeline}
    shop.write("results.json", {"preview": timeline[:100], **envelope})
    shop.workload(f"cp results.json {RESULTS}")
    code, data = shop.trace(".", "boot", "--span", "all:s.a[occurrence=1]:s.inner")
    assert (code, data["results"]["span_results"][0]["duration_ms"]) == (0, 40_000)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to this limit")
@pytest.mark.parametrize("megabytes", [100, 170, 240, 310])
@pytest.mark.parametrize("source", ["events", "envelope"])
def test_short_of_memory_a_trace_ends_with_a_message(shop, source, megabytes):
    line = {"events": 'r.a {"id":%d}', "envelope": '{"t_ms":1,"source":"r","event":"a","data":{"id":%d}}'}[source]
    lines = [line % number for number in range(200_000)]
    opening = '{"component_id":"shop","scenario_id":"boot","status":"pass","timeline":['
    shop.write("lines", "\n".join(lines) + "\n" if source == "events" else opening + ",".join(lines) + "]}")
    shop.workload('cat lines >> "$TWINTRACE_EVENTS"' if source == "events" else f"cp lines {RESULTS}")
    result = subprocess.run(
        ["sh", "-c", f'ulimit -v {megabytes}000; exec "$0" -m twintrace trace . boot --text', sys.executable],
        cwd=shop.folder,
        capture_output=True,
        text=True,
        timeout=90,
    )
    said = result.stdout + result.stderr
    assert (result.returncode, "not enough memory" in said) in [(0, False), (1, True), (2, True)], said[-500:]


@pytest.mark.skipif(sys.platform != "linux", reason="containers are Linux's")
def test_a_containers_limit_is_heeded_before_the_kernel_enforces_it(monkeypatch):
    monkeypatch.setattr(memory, "_container_limit", lambda: 4096 * limits.MEGABYTE)
    assert (memory.has_memory(), memory.has_memory(4096 * limits.MEGABYTE)) == (True, False)


def test_a_rig_that_multiplies_itself_is_refused(tmp_path):
    for level in range(40):
        (tmp_path / f"{level}.json").write_text(json.dumps({"extends": [f"{level + 1}.json"] * 2 * (level < 39)}))
    with pytest.raises(InvalidError, match="more than the limit of 100 files"):
        read_rig(tmp_path / "0.json", tmp_path, "lab")
    for levels, copies, message in ((15, 10, "4,096 characters"), (2000, 1, "20 components")):
        paths = {f"c{level}": {"path": f"${{components.c{level + 1}.path}}" * copies} for level in range(levels)}
        (tmp_path / "rig.json").write_text(json.dumps({"components": paths | {f"c{levels}": {"path": "/a"}}}))
        with pytest.raises(InvalidError, match=message):
            read_rig(tmp_path / "rig.json", tmp_path, "lab").component_path("c0")
