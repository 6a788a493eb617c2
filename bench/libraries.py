"""Pages made of current UI libraries, where most of the work is the page's own."""

import json
from collections.abc import Iterator
from pathlib import Path

from exploring import BUILT, action_ms, bombadil, install_bombadil, ours
from measure import Row
from replaying import beside_playwright

LIBRARIES = {"bootstrap": "Bootstrap", "mui": "MUI", "antd": "Ant Design", "element-plus": "Element Plus"}
EXPLORING_SECONDS = 6


def scenario() -> dict[str, object]:
    """Every page has these controls."""
    names = ("Dialog", "Drawer", "Menu", "Details")
    escape = {"type": "press", "key": "Escape"}
    dialog, drawer, menu, details = ({"type": "activate", "target": name.lower()} for name in names)
    steps = [dialog, escape, drawer, escape, details, details, dialog, {"type": "press", "key": "Tab"}, escape]
    steps += [{"type": "resize", "width": 700, "height": 640}, drawer, escape, details, menu]
    return {
        "viewport": {"width": 900, "height": 640},
        "targets": {name.lower(): {"role": "button", "name": name} for name in names},
        "actions": [step | {"at": 700 * number} for number, step in enumerate(steps)],
    }


def pages(work: Path) -> Iterator[Row]:
    install_bombadil(work)
    (work / "tour.json").write_text(json.dumps(scenario()))
    for folder, name in LIBRARIES.items():
        build = BUILT / "libraries" / folder / "current"
        yield from beside_playwright(work, f"14 actions in {name}", work / "tour.json", (build, build), 1)
        one, other = (action_ms(tool(work, build, build, EXPLORING_SECONDS)) for tool in (ours, bombadil))
        yield Row("`explore`: each action", name, one, "Bombadil 0.7.0", other, "ms")


SECTIONS = {"libraries": pages}
