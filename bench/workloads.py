"""Workloads that say a great deal, and the commands that run one many times."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

from chores import LOAD
from floors import Work, beside_starting, compared, in_turn, ours, program, python, shell
from harmless import harmless
from measure import Row, seconds, twintrace
from replaying import GOOD, SESSION
from tracing import component

EMIT = 'echo work.begun >> "$TWINTRACE_EVENTS"\n'
DONE = 'echo work.done >> "$TWINTRACE_EVENTS"\n'
SPAN = ("--span", "work:work.begun:work.done")
PASSED = '"passed": true'
SECRET = "correct-horse-battery"
LINES, EVENTS, ARTIFACTS = 200_000, 200_000, 5_000
AS_JSON = """import json, time
events = [{"t_ms": time.time(), "data": {"line": line}} for line in open("long.log")]
open("lines.json", "w").write(json.dumps(events))"""
PARSE = "import json; [json.loads(line.split(None, 1)[1]) for line in open('events.txt')]"


def _traced(name: str, script: str, *options: object, says: str = PASSED) -> Work:
    """The workload starts in a folder within this one."""
    return ours("trace", component(Path.cwd(), name, f"cd ..\n{script}"), "it", *options, says=says)


def _alone(name: str) -> tuple[str, Work]:
    variables = (
        f"TWINTRACE_EVENTS=/dev/null HOMEBOY_TRACE_ARTIFACT_DIR={Path.cwd()}/$$ HOMEBOY_TRACE_RESULTS_FILE=r.json"
    )
    return "The workload by itself", shell(f"mkdir $$; cd {name}; {variables} sh traces/it.trace.sh > ../printed")


def _kept(name: str, script: str, *options: object) -> Work:
    return _traced(name, script, "--json-summary", "--artifact-root", f"kept-{name}", *options)


def _check_events(name: str, count: int) -> None:
    found = len(json.loads(next(Path(f"kept-{name}").glob("*/1/trace.json")).read_text())["timeline"])
    if found != count:
        sys.exit(f"the workload {name} has {found} events, and not {count}")


def loud(work: Path) -> Iterator[Row]:
    (folder := work / "loud").mkdir()
    with chdir(folder), patch.dict(os.environ, TOKEN=SECRET):
        line = (
            "2026-01-01T00:00:00Z INFO request {0:06} served in 12.5 ms for GET /api/items/{0:06}?fields=name,price\n"
        )
        Path("long.log").write_text("".join(map(line.format, range(LINES))))
        yield from _output()
        yield from _events()
        yield from _probes()
        yield _agent()


def _output() -> Iterator[Row]:
    ten_times = "cat" + " long.log" * 10
    yield compared(
        "`trace`", "A workload that prints 200 MB", _traced("prints", EMIT + ten_times), *_alone("prints"), 3
    )
    script = f'{EMIT}(echo "$TOKEN"; {ten_times}) > "$HOMEBOY_TRACE_ARTIFACT_DIR/big.log"'
    masked = _traced("leaks", script, "--secret-env", "TOKEN", "--artifact-root", "masked")
    replacing = shell(f"(echo $TOKEN; {ten_times}) > big.log; sed -i s/$TOKEN/masked/g big.log")
    yield compared("`trace --secret-env`", "An artifact of 200 MB", masked, "The workload, then `sed -i`", replacing, 1)
    shell("head -qn1 masked/*/1/artifacts/big.log", says="<redacted>")()
    artifacts = [{"label": str(number), "path": f"{number}.txt"} for number in range(1, ARTIFACTS + 1)]
    envelope = {"component_id": "c", "scenario_id": "it", "status": "pass", "artifacts": artifacts}
    Path("artifacts.json").write_text(json.dumps(envelope))
    script = f"""cp artifacts.json "$HOMEBOY_TRACE_RESULTS_FILE"
        for number in $(seq {ARTIFACTS}); do echo text > "$HOMEBOY_TRACE_ARTIFACT_DIR/$number.txt"; done"""
    many = _traced("many", script, says=f"artifacts/{ARTIFACTS}.txt")
    yield compared("`trace`", f"{ARTIFACTS:,} artifacts", many, *_alone("many"), 3)


def _events() -> Iterator[Row]:
    lines = (f'work.{("begun", "done")[number % 2]} {{"id": {number // 2}}}\n' for number in range(EVENTS))
    Path("events.txt").write_text("".join(lines))
    script, given = 'cat events.txt >> "$TWINTRACE_EVENTS"', f"{EVENTS:,} emitted events"
    plain = _kept("emits", script, *SPAN)
    yield compared("`trace`", given, plain, "`json.loads` of each", python(PARSE), 3)
    _check_events("emits", EVENTS)
    for words, options, says in (
        ("--secret-env", ("--secret-env", "TOKEN", "--json-summary"), PASSED),
        ("--junit --report markdown", ("--junit", "junit.xml", "--report", "markdown"), "| `work` |"),
        ("--report html", ("--report", "html"), "Report: "),
    ):
        with_it = _traced("emits", script, *SPAN, *options, says=says)
        yield compared(f"`trace {words}`", given, with_it, "Without", plain, 1)
    twintrace("trace", "emits", "it", "--json-summary", "--output", "trace.json", says=PASSED)
    exporting = ours("export", "trace.json", "--to", "perfetto", "--out", "perfetto.json", says="perfetto.json")
    yield compared("`export --to perfetto`", given, exporting, "`json.load` of them", python(LOAD, "trace.json"), 1)


def _probes() -> Iterator[Row]:
    given, floor = f"A log of {LINES:,} lines", ("Python writing each line as JSON", python(AS_JSON))
    tailing = _kept("logs", f"{EMIT}cat long.log >> out.log", "--tail-log", "out.log", "--grep", "/000007")
    yield compared("`trace --tail-log --grep`", given, tailing, *floor, 3)
    _check_events("logs", LINES + 2)
    probe = json.dumps({"type": "cmd.run", "command": "cat", "args": [str(Path("long.log").absolute())]})
    yield compared("`trace`, the `cmd.run` probe", given, _kept("quiet", EMIT, "--probe", probe), *floor, 3)
    _check_events("quiet", LINES + 3)
    script = EMIT + "awk '{ print; fflush() }' long.log >> slow.log"
    attached = _traced("drips", script, "--attach=logfile:slow.log", "--attach=fswatch:slow.log", says="fs.write")
    yield compared("`trace --attach`", f"{given}, written one by one", attached, *_alone("drips"), 3)
    observing = ours(
        "trace", "observe", "quiet", "--duration", "1s", "--watch-process", "sleep 1", says='"status": "pass"'
    )
    yield compared("`trace observe`", "Processes, for 1 s", observing, "`sleep 1`", program("sleep", 1), 1)


def _agent() -> Row:
    shell(
        "git init -q agent; git -C agent -c user.name=Bench -c user.email=bench@localhost commit -qm All --allow-empty"
    )()
    with chdir("agent"):
        running = ours("agent-task", "run", "--", "cat", Path("../long.log").resolve(), says='"state": "succeeded"')
        quiet = ours("agent-task", "run", "--", "true", says='"state": "succeeded"')
        floor = in_turn(quiet, python("print(''.join('  ' + line for line in open('../long.log')))"))
        given = f"An agent that prints {LINES:,} lines"
        return compared("`agent-task run`", given, running, "A silent one, and Python printing them", floor, 1)


def series(work: Path) -> Iterator[Row]:
    folder = component(work, "series", f"{EMIT}sleep 0.05\n{DONE}! grep -q broken settings.txt")
    with chdir(folder):
        Path("settings.txt").write_text("".join(f"setting {number}\n" for number in range(640)))
        yield beside_starting("`trace list`", "One workload", ours("trace", "list", ".", says='"id": "it"'))
        axes = ("--axis", "a=1,2,3,4,5", "--axis", "b=1,2,3,4", "--output-dir", "matrix")
        matrix = ours("trace", "matrix", ".", "it", *axes, says='"cell_count": 20')
        yield compared("`trace matrix`", "20 cells of 50 ms", matrix, *_looped(20), 1)
        repeated = ("trace", ".", "it", *SPAN, "--repeat", 20)
        saving = ours(*repeated, "--baseline", "--output", "runs.json", says=PASSED)
        yield compared("`trace --repeat --baseline`", "20 runs of 50 ms", saving, *_looped(20), 1)
        judging = ours(*repeated, says='"regression": false')
        yield compared("`trace --repeat`, held to a baseline", "20 runs of 50 ms", judging, *_looped(20), 1)
        files = ours("trace", "compare", "runs.json", "runs.json", "--focus-span", "work", says='"success": true')
        yield beside_starting("`trace compare`", "Two saved series", files)
        yield _reducing()
    yield from _timing(work)


def _looped(runs: int) -> tuple[str, Work]:
    loop = f"for _ in $(seq {runs}); do TWINTRACE_EVENTS=/dev/null sh traces/it.trace.sh; done"
    return f"{runs} runs in a shell loop", shell(loop)


def _reducing() -> Row:
    shell("sed 's/0$/0 changed/; s/ 370 changed/ broken/' settings.txt > new.txt")()
    shell("diff -u --label a/settings.txt --label b/settings.txt settings.txt new.txt > change.patch || true")()
    words = ("trace", "reduce", ".", "it", "--overlay", "change.patch", "--artifact-root", "kept")
    taken = seconds(ours(*words, says="1 of 64 hunks"), 1)
    beside, loop = _looped(len(list(Path("kept").glob("*/*/trace.json"))))
    return Row("`trace reduce`", "64 hunks to 1", taken, beside, seconds(loop, 1))


def _timing(work: Path) -> Iterator[Row]:
    for given, command, pairs in (("of `sleep 0.02`", "sleep 0.02", 20), ("of `true`", "true", 200)):
        # Two commands that are the same never stop early or go on, under so wide a margin.
        options = ("--repeat", pairs, "--warmup", 1, "--regression-threshold", 1000)
        timing = ours("bench", command, command, *options, says=f"over {pairs} pairs")
        peer = program("hyperfine", "-N", "--warmup=1", f"--runs={pairs}", command, command)
        yield compared("`bench`", f"{pairs} pairs {given}", timing, "hyperfine", peer, 1)
    once = ("--runs", 1, "--warmup", 0, "--max-seconds", 0, "--out", work / "perf")
    taken = seconds(ours("perf", SESSION, "--baseline", GOOD, "--candidate", GOOD, *once, says=" 1 pair"), 1)
    lasts = json.loads((work / "perf/perf.raw.json").read_text())
    if [len(lasts[side]) for side in ("baseline", "candidate")] != [1, 1]:
        sys.exit("perf did not run one pair")
    own_time = 2 * (json.loads(SESSION.read_text())["actions"][-1]["at"] + 500) / 1000
    yield Row("`perf`", "One pair of the demo", taken, "The scenario's own time, twice", own_time)


SECTIONS = {"loud": loud, "series": series, "harmless": harmless}
