"""Times every feature of twintrace beside its peer or its floor on this machine, and prints one table."""

import argparse
import os
import re
import tempfile
from importlib import import_module
from pathlib import Path

from measure import HEADING
from replaying import smoke

MODULES = ("replaying", "libraries", "suites", "engines", "recording", "exploring", "viewing", "chores")
MODULES += ("repositories", "tracing", "workloads", "overview", "spreading", "embedding")
SECTIONS = {name: section for module in MODULES for name, section in import_module(module).SECTIONS.items()}
PAGE = Path(__file__).parents[1] / "docs/measurements.md"

parser = argparse.ArgumentParser(prog="bench", description=__doc__)
parser.add_argument("sections", nargs="*", metavar="section", help=f"any of {', '.join(SECTIONS)}")
parser.add_argument("--smoke", action="store_true", help="one good pair and one failure")
parser.add_argument("--save", action="store_true", help=f"put the whole table in docs/{PAGE.name}")
options = parser.parse_args()
if unknown := set(options.sections) - set(SECTIONS):
    parser.error(f"there is no section {unknown.pop()}; choose from {', '.join(SECTIONS)}")
if options.save and (options.sections or options.smoke):
    parser.error("--save needs every section")

lines = [HEADING]
print(HEADING, flush=True)
for section in [smoke] if options.smoke else [SECTIONS[name] for name in options.sections or SECTIONS]:
    with tempfile.TemporaryDirectory() as work:
        os.environ["TWINTRACE_DATA_DIR"] = work
        for row in section(Path(work)):
            lines.append(str(row))
            print(row, flush=True)
if options.save:
    PAGE.write_text(re.sub(rf"{re.escape(HEADING)}(\n\|.*)*", lambda _: "\n".join(lines), PAGE.read_text()))
