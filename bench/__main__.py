"""Times twintrace beside its peers on this machine, and prints one table."""

import argparse
import os
import tempfile
from pathlib import Path

import replaying
from measure import print_table

SECTIONS = {"replay": replaying.one_replay, "commands": replaying.commands, "scale": replaying.scale}
SECTIONS |= {"memory": replaying.memory}

parser = argparse.ArgumentParser(prog="bench", description=__doc__)
parser.add_argument("sections", nargs="*", metavar="section", help=f"any of {', '.join(SECTIONS)}")
parser.add_argument("--smoke", action="store_true", help="one good pair and one failure")
options = parser.parse_args()
sections = [replaying.smoke] if options.smoke else [SECTIONS[name] for name in options.sections or SECTIONS]

with tempfile.TemporaryDirectory() as work:
    os.environ["TWINTRACE_DATA_DIR"] = work
    print_table(row for section in sections for row in section(Path(work)))
