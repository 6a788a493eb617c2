"""A run as one static page, which needs no script and no network."""

from html import escape
from pathlib import Path

from twintrace.model.results import Comparison, Picture, Side
from twintrace.model.runs import Case, CaseName, Manifest, Reduction


class Markup(str):
    """HTML that we made. Any other string is text, and is escaped."""


def tag(name: str, /, *children: object, **attributes: str) -> Markup:
    written = "".join(f' {key.rstrip("_")}="{escape(value)}"' for key, value in attributes.items())
    content = "".join(child if isinstance(child, Markup) else escape(str(child)) for child in children)
    return Markup(f"<{name}{written}>" if name in ("img", "meta", "link") else f"<{name}{written}>{content}</{name}>")


def render_report(manifest: Manifest, cases: dict[CaseName, Case], reduction: Reduction | None) -> bytes:
    original = cases["original"].comparison
    body = [tag("p", manifest.scenario.id, class_="quiet"), tag("h1", *_verdict(original))]
    if reduction:
        body.append(tag("p", reduction.sentence))
    body += _case(cases["original"], manifest)
    if "reduced" in cases:
        body += [
            tag("h2", "Reduced"),
            tag("p", *_verdict(cases["reduced"].comparison)),
            *_case(cases["reduced"], manifest),
        ]
    browser = manifest.environment.browser
    facts = [("Command", tag("code", manifest.command)), ("Browser", f"{browser.name} {browser.version}")]
    body += [
        tag("h2", "Environment"),
        _table(["", ""], [*facts, ("Time", manifest.mode), ("System", manifest.environment.os)]),
    ]
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("link", rel="icon", href="data:,"),
        tag("title", f"{original.verdict}: {manifest.scenario.id}"),
        tag("style", Markup(Path(__file__).with_name("page.css").read_text(encoding="utf-8"))),
    )
    return f"<!doctype html>\n{tag('html', head, tag('body', tag('main', *body)), lang='en')}\n".encode()


def _verdict(comparison: Comparison) -> list[object]:
    return [tag("strong", f"{comparison.verdict.upper()}: ", class_=comparison.verdict), comparison.sentence]


def _table(headings: list[str], rows: list[tuple[object, ...]]) -> Markup:
    head = [tag("tr", *(tag("th", heading) for heading in headings))] if any(headings) else []
    return tag("table", *head, *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))


def _case(case: Case, manifest: Manifest) -> list[Markup]:
    comparison, sides = case.comparison, list(case.comparison.judgements)
    violations = comparison.introduced + comparison.shared + comparison.resolved
    shown = (violations[0].actions_done, violations[0].at.t) if violations and comparison.exit_code < 2 else None
    frames = [_figure(side, pictures, shown, manifest) for side, pictures in comparison.pictures.items() if pictures]
    parts = [tag("div", *frames, class_="frames")]
    parts += [tag("p", each.sentence) for each in violations if each.sentence not in comparison.sentence]
    parts += [tag("p", f"Already present: {each.sentence}", class_="quiet") for each in comparison.already_present]
    parts += [tag("p", note, class_="quiet") for note in comparison.notes]

    results = zip(*(comparison.judgements[side].requirements for side in sides), strict=True)
    if rows := [
        (
            row[0].kind + " (built in)" * row[0].built_in,
            *(tag("span", each.status.replace("-", " "), class_=each.status) for each in row),
        )
        for row in results
    ]:
        parts += [tag("h3", "Requirements"), _table(["Requirement", *(side.title() for side in sides)], rows)]

    culprit = comparison.failure.actions_done if comparison.failure else 0
    actions: list[tuple[object, ...]] = [
        (
            number,
            f"{action.at} ms{' into cleanup' * (number > len(case.scenario.actions))}",
            tag("span", action.label, class_="broken" if number == culprit else ""),
            *(_link(comparison.pictures.get(side, []), number) for side in sides),
        )
        for number, action in enumerate(case.scenario.all_actions, 1)
    ]
    parts += [tag("h3", "Actions"), _table(["#", "At", "Action", *(side.title() for side in sides)], actions)]
    escaped = sorted({channel for recording in case.recordings.values() for channel in recording.escaped})
    if manifest.mode == "controlled":
        parts.append(tag("p", f"Escaped the clock: {', '.join(escaped) or 'nothing'}.", class_="quiet"))
    return parts


def _figure(side: Side, pictures: list[Picture], instant: tuple[int, float] | None, manifest: Manifest) -> Markup:
    """The picture of that instant, or else the last one."""
    picture = next((each for each in pictures if (each.actions_done, each.t_ms) == instant), pictures[-1])
    caption = f"{side.title()} at {picture.t_ms:.10g} ms: {manifest.builds[side].ref}"
    return tag("figure", tag("img", src=f"./{picture.path}", alt=caption), tag("figcaption", caption))


def _link(pictures: list[Picture], actions_done: int) -> object:
    after = [picture for picture in pictures if picture.actions_done == actions_done]
    return tag("a", "picture", href=f"./{after[-1].path}") if after else ""
