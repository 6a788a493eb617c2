"""Reads the examples out of the manual. Those of a page run in order, in one shell, in the folders of `home.py`.

| A fence of | Is |
|---|---|
| `sh` | Commands |
| `console` | Commands after `$ `, each with lines that it prints, in order. `…` stands for any text |
| `python` | A program. A `text` fence after it holds lines that it prints |
| `json session.json`, or any language with a path | A file, which later commands can use |

A command must exit with 0. It must exit with 1 if it is shown to print a failing verdict, and with N if its comment
says `# exits N`.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]


@dataclass
class File:
    path: str
    content: str


@dataclass
class Command:
    text: str
    shown: list[str] = field(default_factory=list)

    @property
    def exit_code(self):
        stated = re.search(r"# exits (\d+)", self.text)
        return int(stated[1]) if stated else int(any(line.startswith(("REGRESSION:", "FAIL:")) for line in self.shown))

    def missing_from(self, printed):
        """The first line that is shown and was not printed after those before it."""
        lines = iter(printed.splitlines())
        for shown in self.shown:
            pattern = ".*".join(map(re.escape, shown.split("…")))
            if not any(re.fullmatch(pattern, line) for line in lines):
                return shown
        return None


class Page:
    def __init__(self, path):
        self.path, self.text = path, path.read_text()
        self.name = str(path.relative_to(ROOT))
        self._blocks = MarkdownIt("commonmark").enable("table").parse(self.text)
        self._inlines = [token for block in self._blocks for token in block.children or ()]

    @property
    def steps(self):
        steps = []
        for fence in (block for block in self._blocks if block.type in ("fence", "code_block")):
            language, _, path = fence.info.partition(" ")
            lines = list(filter(None, fence.content.replace("\\\n", "").splitlines()))
            if path:
                steps.append(File(path, fence.content))
            elif language == "python":
                steps += [File("example.py", fence.content), Command("python example.py")]
            elif language == "sh":
                steps += [Command(line) for line in lines if not line.startswith("#")]
            else:
                assert language in ("console", "text"), f"{self.name}:{fence.map[0] + 1} is a fence that nothing tests"
                for line in lines:
                    steps.append(Command(line[2:])) if line.startswith("$ ") else steps[-1].shown.append(line)
        return steps

    @property
    def commands(self):
        return [step for step in self.steps if isinstance(step, Command)]

    @property
    def code_spans(self):
        return [token.content for token in self._inlines if token.type == "code_inline"]

    @property
    def links(self):
        return [target for token in self._inlines if (target := token.attrs.get("href") or token.attrs.get("src"))]

    @property
    def anchors(self):
        """As GitHub makes them."""
        titles = [self._blocks[at + 1].content for at, block in enumerate(self._blocks) if block.type == "heading_open"]
        return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


MANUAL = [Page(path) for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))]
PAGES = [*MANUAL, Page(ROOT / "examples/README.md")]
