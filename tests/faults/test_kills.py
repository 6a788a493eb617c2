"""Real commands, killed at random moments. TWINTRACE_KILLS says how often in all, and TWINTRACE_SEED picks the moments."""

import json
import os
import random
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count, cycle
from signal import SIGHUP, SIGINT, SIGKILL, SIGTERM

import psutil
import pytest
from faults.workplace import PAUSE, judgement
from support import wait_for

KILLS = int(os.environ.get("TWINTRACE_KILLS", "4"))
SEED = os.environ.get("TWINTRACE_SEED", "1")
SIGNALS = (SIGKILL, SIGTERM, SIGINT, SIGKILL, SIGHUP)
TOLD_BY = {
    "browser": ("--remote-debugging-p", "webkit_shell"),
    "renderer": ("--type=renderer", "-contentproc", "WebKitWebProcess", "WebKitNetworkProcess"),
    "screen": ("Xvfb",),
    "workload": ("boot.trace.sh", PAUSE, "http.server"),
    "worker": ("multiprocessing.spawn",),
}
BROWSER = ("browser", "renderer")
FOLDERS = "--baseline good --candidate broken --out ../out"
REFS = "--baseline git:HEAD~ --candidate git:HEAD --out ../out"
TWO_COMMITS = "shop boot --baseline-target HEAD~ --candidate HEAD --output-dir ../out"
BUILD = f"sleep {PAUSE} && mkdir dist && cp page.html dist/index.html && sleep {PAUSE}"
SERVE = f"cp page.html index.html; {sys.executable} -m http.server --bind 127.0.0.1 $PORT"


@dataclass(frozen=True)
class Job:
    name: str
    words: str
    code: int
    """When nothing disturbs it."""
    others: tuple[str, ...]
    """What may be killed besides the command."""
    quoted: tuple[str, ...] = ()
    first: str = ""
    project: dict = field(default_factory=dict)

    @property
    def arguments(self):
        return [*self.words.split(), *self.quoted]


JOBS = [
    Job("overlay", "trace shop boot --overlay ../fast.patch --repeat 3", 0, ("workload",)),
    Job("run", f"run suite/fails.json {FOLDERS} --json", 1, BROWSER),
    Job("bench", "bench --runs 3 --regression-threshold 900 --prepare", 0, ("workload",), (f"sleep {PAUSE}",) * 3),
    Job("refs", f"trace compare {TWO_COMMITS} --repeat 2 --focus-span it", 1, ("workload",)),
    Job("repeat", "trace shop boot --repeat 5", 0, ("workload",)),
    Job("pass", f"run suite/passes.json {FOLDERS} --json", 0, BROWSER),
    Job("reduce", "reduce ../out --json", 0, BROWSER, first=f"run suite/fails.json {FOLDERS}"),
    Job("resume", "reduce ../out --resume --json", 0, BROWSER, first=f"run suite/fails.json {FOLDERS}"),
    Job("explore", f"explore {FOLDERS} --sessions 3 --json", 1, BROWSER),
    Job("suite", f"run suite {FOLDERS} --json", 1, BROWSER),
    Job("build", f"run suite/fails.json {REFS} --json", 1, ("workload",), project={"build": BUILD, "dir": "dist"}),
    Job("serve", f"run suite/passes.json {REFS} --json", 0, ("workload",), project={"serve": SERVE}),
    Job("variant", "trace compare-variant shop boot --overlay ../fast.patch --output-dir ../out", 0, ("workload",)),
    Job("hunks", f"trace reduce {TWO_COMMITS} --repeat 1", 0, ("workload",)),
    Job(
        "cook",
        "agent-task cook --gate",
        0,
        ("workload",),
        (f"sleep {PAUSE} && grep -q fixed ms", "--", "sh", "-c", f"sleep {PAUSE} && echo fixed > ms"),
    ),
    Job("firefox", f"run suite/passes.json {FOLDERS} --browser firefox --workers 1 --json", 0, BROWSER),
    Job("webkit", f"run suite/fails.json {FOLDERS} --browser webkit --workers 1 --json", 1, (*BROWSER, "screen")),
]
SHARES = [len(range(place, KILLS, len(JOBS) + 1)) for place in range(len(JOBS) + 1)]
"""The last is the daemon's."""


def matching(place, ancestor, kind):
    found = []
    for each in place.descendants(ancestor):
        with suppress(psutil.Error):
            line = " ".join(each.cmdline())
            # A child has its parent's command line until it starts its own, and a browser may have a script around it.
            is_other = "-m twintrace " in line or "-m twintrace.tasks" in line
            is_other |= kind == "browser" and ("--type=" in line or line.startswith(("/bin/sh", "env")))
            found += [each] if any(word in line for word in TOLD_BY[kind]) and not is_other else []
    return found


def has_begun(process):
    """A signal that comes while Python itself is starting is Python's to answer. Ours are set when `main` runs."""
    with open(f"/proc/{process.pid}/status") as status:  # noqa: PTH123
        caught = next(int(line.split()[1], 16) for line in status if line.startswith("SigCgt"))
    return caught >> (SIGTERM - 1) & 1 or process.poll() is not None


def strike(place, process, victim, seconds, chance):
    """Waits that long, and then until there is such a victim. Says whether one was hit."""
    if sys.platform == "linux":
        wait_for(lambda: has_begun(process), 60)
    time.sleep(seconds)
    while process.poll() is None:
        if victim in SIGNALS:
            process.suspend()
            place.descendants(process)
            process.send_signal(victim)
            process.resume()
            return True
        if found := matching(place, process, victim):
            with suppress(psutil.NoSuchProcess):
                chance.choice(found).kill()
                return True
        time.sleep(0.005)
    return False


def check_verdict(job, result, undisturbed):
    """A browser may have been idle, or its work done again. Otherwise there is no verdict on the build."""
    assert result.returncode in (0, 1, 2), result.stdout + result.stderr
    if result.returncode == 2 or (now := judgement(result)) == undisturbed:
        return
    if job.name in ("overlay", "repeat"):
        # A workload that dies has failed, by the protocol that workloads follow.
        runs = json.loads(result.stdout)["data"]["runs"]
        assert (result.returncode, sum(run["status"] == "error" for run in runs)) == (1, 1), result.stdout
    elif job.name == "cook":
        assert "was killed" in result.stdout or "failed before" in result.stdout, result.stdout
    else:
        pairs = zip(now["entries"], undisturbed["entries"], strict=True)
        assert now["entries"], result.stdout
        assert all(verdict in (true, "invalid") for verdict, true in pairs), result.stdout


@pytest.mark.parametrize(
    ("job", "kills"), [pytest.param(job, kills, id=job.name) for job, kills in zip(JOBS, SHARES, strict=False) if kills]
)
def test_a_kill_at_any_moment_costs_only_the_work_in_hand(place, job, kills):
    chance = random.Random(f"{SEED} {job.name}")
    victims = [*SIGNALS, *job.others * (4 // len(job.others))]
    chance.shuffle(victims)
    victims, builds = cycle(victims), count()

    def prepare():
        if job.project:
            # The cache knows a build by its commands, so each round makes it anew.
            project = {"schema": "twintrace.project/1", "install": f"true {next(builds)}", **job.project}
            place.write({"twintrace.json": json.dumps(project)})
        if job.first:
            assert place(*job.first.split()).returncode == 1

    def run_to_the_end():
        began, result = time.monotonic(), place(*job.arguments)
        assert result.returncode == job.code, result.stdout + result.stderr
        return judgement(result), time.monotonic() - began

    prepare()
    undisturbed, seconds = run_to_the_end()
    for victim, _ in zip(victims, range(kills), strict=False):
        was_hit, latest = False, seconds
        while not was_hit:
            prepare()
            checkout, runs, repeats = place.checkout(), place.whole_runs(), place.finished_repeats()
            states, process = place.activity(), place.start(*job.arguments)
            latest = chance.uniform(0, latest)
            was_hit = strike(place, process, victim, latest, chance)
            result = place.finish(process)
        print(f"{job.name}: {victim!r} after {latest:.2f} of {seconds:.2f} s, exit {result.returncode}")
        place.check_no_process()
        if victim not in SIGNALS:
            check_verdict(job, result, undisturbed)
        elif victim != SIGINT or job.name not in ("reduce", "resume", "explore"):
            assert result.returncode in (128 + victim, -victim) or judgement(result) == undisturbed
        assert place.checkout() == checkout
        assert [
            each for each in place.litter() if not each.is_relative_to(place.out) and "builds" not in each.parts
        ] == []
        assert len(place.whole_runs()) >= len(runs) or result.returncode in (0, 1, 2)
        assert (kept := place.finished_repeats()).items() >= repeats.items()
        now = place.activity()
        assert now.items() >= states.items()
        assert not {"running", "queued", *(["stale"] if victim != SIGKILL else [])} & {
            now[each] for each in now.keys() - states.keys()
        }

        again, seconds = run_to_the_end()
        assert again == undisturbed
        place.check_no_process()
        assert (place.checkout(), place.litter()) == (checkout, [])
        assert place.finished_repeats().items() >= kept.items()
        place.whole_runs()


def test_a_job_outlives_its_worker(place):
    chance, kills = random.Random(f"{SEED} worker"), max(1, SHARES[-1])
    assert place("daemon", "start").returncode == 0
    daemon = psutil.Process(json.loads((place.data / "daemon/daemon.json").read_text())["pid"])
    checkout, undisturbed = place.checkout(), {}

    def carry_out(job, disturb=lambda: None):
        said = place(*job.arguments, "--detach").stdout
        identifier, began = json.loads(said)["job_id"] if said.startswith("{") else said.strip(), time.monotonic()
        disturb()
        place("activity", "watch", identifier)
        logs = place("daemon", "logs", identifier)
        assert logs.stdout, logs.stderr
        return judgement(logs) | {"code": place.activity()[identifier]}, time.monotonic() - began, logs.stderr

    def kill_a_worker():
        time.sleep(chance.uniform(0, seconds) / 2)
        chance.choice(wait_for(lambda: matching(place, daemon, "worker"), 90)).kill()

    for job, _ in zip(cycle(each for each in JOBS if each.name in ("overlay", "suite", "refs")), range(kills)):
        expected, seconds, _ = undisturbed[job.name] = undisturbed.get(job.name) or carry_out(job)
        found, _, log = carry_out(job, kill_a_worker)
        print(f"worker: {job.name} {'started again' if 'starts again' in log else 'was not touched'}")
        assert found == expected, log
        place.check_no_process(but=lambda: [daemon, *daemon.children(recursive=True)])
        assert place.checkout() == checkout
        place.whole_runs()
    assert place("daemon", "stop").returncode == 0
    place.check_no_process()
    assert not {"running", "queued"} & set(place.activity().values())
    assert place.litter() == []
