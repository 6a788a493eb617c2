"""Times twintrace beside its peers on this machine, and prints tables."""

import argparse
import os
import tempfile
from pathlib import Path

import engines
import exploring
import overview
import replaying
import spreading
import suites
import tracing
import viewing
from measure import print_table

TIMED = {"replay": replaying.one_replay, "commands": replaying.commands, "scale": replaying.scale}
TIMED |= {"memory": replaying.memory, "trace": tracing.overhead, "large": tracing.large, "stamps": tracing.stamping}
TIMED |= {"report": viewing.reports, "suite": suites.hundred, "engines": engines.replays}
TIMED |= {"activity": overview.activity, "spreading": spreading.tasks}
SECTIONS = [*TIMED, "explore"]

parser = argparse.ArgumentParser(prog="bench", description=__doc__)
parser.add_argument("sections", nargs="*", metavar="section", help=f"any of {', '.join(SECTIONS)}")
parser.add_argument("--smoke", action="store_true", help="one good pair and one failure")
options = parser.parse_args()
chosen = [] if options.smoke else options.sections or SECTIONS
timed = [replaying.smoke] if options.smoke else [TIMED[name] for name in chosen if name != "explore"]

with tempfile.TemporaryDirectory() as work:
    os.environ["TWINTRACE_DATA_DIR"] = work
    if timed:
        print_table(row for section in timed for row in section(Path(work)))
    if "explore" in chosen:
        print()
        for line in exploring.table(Path(work)):
            print(line, flush=True)
