"""A failure as a `@playwright/test` file that needs nothing of ours.

`steps` writes the actions, `stated` and `built_in` the assertion, and `helpers.ts` holds what those call.
"""

import re
from importlib.resources import files

from twintrace.core.display import one_line
from twintrace.model.errors import InvalidError
from twintrace.model.runs import Case
from twintrace.model.setting import Preferences
from twintrace.report.playwright import built_in, stated
from twintrace.report.playwright.failure import Failure
from twintrace.report.playwright.steps import indented, literal

_WRITERS = stated.WRITERS | built_in.WRITERS
_DECLARED = re.compile(r"^(?:async function|function|const|type) (\w+)", re.MULTILINE)
_NOT_CODE = re.compile(r'"(?:[^"\\\n]|\\.)*"|/\*\*.*|//.*')


def _names_in(source: str) -> set[str]:
    return set(re.findall(r"(?<![\w])(?<![^.]\.)\w+", _NOT_CODE.sub("", source)))


def _helpers_for(source: str) -> list[str]:
    """Those that it calls, and those that they call."""
    blocks = files(__name__).joinpath("helpers.ts").read_text(encoding="utf-8").strip().split("\n\n")
    helpers = {match[1]: block for block in blocks if (match := _DECLARED.search(block))}
    needed: set[str] = set()
    while found := (_names_in(source) & helpers.keys()) - needed:
        needed |= found
        source = "\n".join(helpers[name] for name in found)
    return [block for name, block in helpers.items() if name in needed]


def render_test(case: Case, adapter: str | None = None) -> str:
    comparison, scenario = case.comparison, case.scenario
    if not (violation := comparison.failure):
        raise InvalidError(f"the run's verdict is {comparison.verdict}, so there is no failure to make a test of")
    failure = Failure(case, violation, adapter)
    if violation.requirement not in _WRITERS:
        raise failure.refusal("a temporal assertion is about twintrace's own timeline")
    title, body = _WRITERS[violation.requirement](failure)
    viewport = scenario.viewport
    options = [f"viewport: {{ width: {viewport.width}, height: {viewport.height} }}"]
    options += [f"deviceScaleFactor: {viewport.device_scale_factor}"] if viewport.device_scale_factor != 1 else []
    options += ["hasTouch: true"] if scenario.uses_touch else []
    preferences = scenario.preferences or Preferences()
    options += ['colorScheme: "dark"'] if preferences.color_scheme == "dark" else []
    options += ['contextOptions: { reducedMotion: "reduce" }'] if preferences.reduced_motion else []
    names = {"locale": preferences.locale, "timezoneId": preferences.time_zone}
    options += [f"{name}: {literal(value)}" for name, value in names.items() if value]
    fixtures = "page, browser" if "browser" in _names_in("\n".join(body)) else "page"
    test = [
        f"test.use({{ {', '.join(options)} }});",
        "",
        f"// On the broken build: {one_line(violation.sentence)}",
        f"test({literal(f'{scenario.id}: {title}')}, async ({{ {fixtures} }}) => {{",
        *indented([f"test.setTimeout({failure.timeout_ms});", *body]),
        "});",
    ]
    source = "\n\n".join(["\n".join(test), *_helpers_for("\n".join(test))])
    types = "".join(f", type {name}" for name in ("JSHandle", "Locator", "Page") if name in _names_in(source))
    return f'import {{ expect, test{types} }} from "@playwright/test";\n\n{source}\n'
