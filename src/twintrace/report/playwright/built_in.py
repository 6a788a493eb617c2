"""The assertion for each fault that a built-in check finds. The fingerprint's subject says which fault it is."""

import re
from collections.abc import Callable

import msgspec

from twintrace.model.actions import PointerDown
from twintrace.model.results import ControlRun, ControlSpec, Side
from twintrace.model.survey import Layer, Survey
from twintrace.model.targets import Target
from twintrace.report.playwright.failure import Failure, Test, gaps_in
from twintrace.report.playwright.steps import indented, literal, locator, place

_QUIET_MS = 10_000
_SPARE_MS = 100
_REAL_WAIT_MS = 2000
_ADRIFT_PX = 24
_FOLLOWING_PX = 20
_LAYERS = 'page.locator("dialog, [role=dialog], [role=alertdialog], [role=menu], [role=listbox]")'


def _survey(failure: Failure, side: Side = "candidate") -> Survey | None:
    """A build's survey at the stop where the candidate failed."""
    done, recording = 0, failure.case.recordings.get(side)
    for event in recording.timeline if recording else ():
        done += event.key == "action.end"
        if event.source == "survey" and event.event == failure.event.event and done == failure.done:
            return msgspec.convert(event.data, Survey)
    return None


def _seen(failure: Failure) -> Survey:
    return msgspec.convert(failure.event.data, Survey)


def _named(key: str) -> Target | None:
    """The target for a key such as `button "Save" 1`. A name that was cut short or masked finds nothing."""
    match = re.fullmatch(r'(\w+) "([^…]+)"(?: (\d+))?', key)
    return Target(role=match[1], name=match[2], nth=int(match[3]) if match[3] else None) if match else None


def _control(failure: Failure, key: str) -> str:
    landings = [event.data.get("landed") for event in failure.timeline if event.key == "action.end"]
    aimed = (
        failure.scenario.target(action.aimed_at)
        for action, landing in zip(failure.scenario.all_actions, landings, strict=False)
        if action.aimed_at and landing and landing["key"] == key
    )
    if not (target := _named(key) or next(aimed, None)):
        raise failure.refusal("the control has no name to find it by")
    return f"{locator(target, hidden_too=True)}.first()"


def _companions(failure: Failure, purpose: str, side: Side = "candidate") -> list[ControlRun]:
    recording = failure.case.recordings.get(side)
    return [each for each in recording.companions if each.variation.purpose == purpose] if recording else []


def _no_errors(failure: Failure) -> Test:
    error = failure.event.data
    kind, message = error.get("kind", "thrown"), error["message"]
    # Its longest plain stretch outlasts masking and minifying.
    stretch = max(re.split(r"…|\S*/\S+|\[object \w+]", message.split(": ", 1)[-1]), key=len).strip()
    if kind == "response":
        title = "nothing fails to load"
        address = next(word for word in message.split() if "/" in word)
        stretch = max(address[address.index("/") :].split("…"), key=len)
        listeners = [
            'page.context().on("response", (each) => each.status() >= 400 && errors.push(decodeURI(each.url())));'
            if "status" in error
            else 'page.context().on("requestfailed", (each) => errors.push(decodeURI(each.url())));'
        ]
    elif kind == "logged":
        title = "the page logs no error"
        listeners = ['page.context().on("console", (each) => each.type() === "error" && errors.push(each.text()));']
    else:
        title = "the page does not throw"
        listeners = ['page.context().on("weberror", (each) => errors.push(String(each.error())));']
    baseline = failure.case.recordings.get("baseline")
    has_others = failure.case.comparison.already_present or (
        baseline and any(each.key == "page.error" for each in baseline.timeline)
    )
    # A browser also logs, and fails to get, things that are no error of the page, such as its icon.
    is_filtered = has_others or kind != "thrown"
    errors = f"errors.filter((error) => error.includes({literal(stretch)}))" if is_filtered else "errors"
    # Neither a server nor a new tab is on the test's clock.
    lines = [f"await page.waitForTimeout({_REAL_WAIT_MS});"] if error.get("tab") or kind == "response" else []
    lines.append(f"expect({errors}).toEqual([]);")
    wait = max(failure.window, failure.moment + _SPARE_MS)
    return Test(title, failure.then(*lines, after=wait, setup=["const errors: string[] = [];", *listeners]))


def _leaves_out(variation: ControlSpec) -> bool:
    """Whether it skips an action that the page ignored. One that only ends early has topics."""
    return not variation.topics and not variation.reseeded


def _pace_independent(failure: Failure) -> Test:
    count = failure.done
    played, good = (_companions(failure, "calm", side) for side in ("candidate", "baseline"))
    if any(_leaves_out(each.variation) for each in good):
        raise failure.refusal("the good build ignores a hurried action, so its two paces differ as well")
    first = next(each for each in played if each.variation.rest_before and len(each.variation.steps) == count)
    calm = [first, *good[:1]]
    gaps = {}
    for index in calm[0].variation.rest_before:
        rested = max(gap for each in calm for gap in gaps_in(each.timeline)[index : index + 1])
        gaps[index] = f"hurried ? {failure.gaps[index]:.0f} : {rested + _SPARE_MS:.0f}"
    kind, key = failure.subject.split("/", 1)[1].split(" ", 1)
    events = [*failure.timeline, *(event for each in played for event in each.timeline)]
    outlines = (event.data.get("outline") or () for event in events)
    called = next(item["called"] for outline in outlines for item in outline if item["key"] == key)
    word = key.split()[0]
    items = locator(Target(css=word) if called.startswith("a <") else Target(role=word), hidden_too=True)
    play = [*failure.opening(), *failure.steps(range(count), gaps=gaps), failure.pause(_QUIET_MS)]
    body = [
        "async function play(page: Page, hurried: boolean) {",
        *indented([*play, f"return {'boxesOf' if kind == 'moved' else 'looksOf'}({items});"]),
        "}",
        "",
        "const calm = await play(await browser.newPage(), false);",
        "const hurried = await play(page, true);",
    ]
    if kind == "moved":
        body += [
            "const offsets = hurried.map((box, index) => distance(box, calm[index]));",
            'expect(Math.max(...offsets), "px out of place").toBeLessThanOrEqual(2);',
        ]
    else:
        body.append("expect(hurried).toEqual(calm);")
    return Test(f"{called} ends the same when the user hurries", body)


def _page_usable(failure: Failure) -> Test:
    kind, good = failure.subject.split()[0], _survey(failure, "baseline")
    if good and good.layers and any(lock.kind == kind for lock in good.locks):
        raise failure.refusal("the good build is locked at that moment too, under a dialog or menu")
    if kind in ("scroll", "veil"):
        line = f"expect(await {'scrollIsLocked' if kind == 'scroll' else 'isVeiled'}(page)).toBe(false);"
    elif kind == "pointer" and any(lock.on == "the body" and lock.kind == kind for lock in _seen(failure).locks):
        line = 'await expect(page.locator("body")).not.toHaveCSS("pointer-events", "none");'
    else:
        line = f'expect(await lockedShare(page, {literal(kind)}), "share of controls locked").toBeLessThanOrEqual(0.5);'
    return Test("the page is usable afterwards", failure.then(line, after=_rested(failure)))


def _rested(failure: Failure) -> float:
    """The page had settled, so a little more time changes nothing but lets a slower good build settle too."""
    return failure.moment + _SPARE_MS


def _focus_sound(failure: Failure) -> Test:
    if failure.subject.startswith("on hidden "):
        title, line = "focus is not on something hidden", "expect(await focusIsHidden(page)).toBe(false);"
    elif failure.subject.startswith("outside "):
        title = "focus is not behind the modal"
        line = f'await expect(page.locator(":focus").and({_LAYERS}.locator(":scope, *"))).not.toHaveCount(0);'
    else:
        opener, good = failure.subject.removeprefix("not back on "), _survey(failure, "baseline")
        title, line = "focus is not dropped", 'await expect(page.locator(":focus:not(body)")).not.toHaveCount(0);'
        if (target := _named(opener)) and (not good or (good.focus and good.focus.key == opener)):
            title, line = f"focus goes back to {opener}", f"await expect({locator(target)}).toBeFocused();"
    return Test(title, failure.then(line, after=_rested(failure)))


def _aria_truthful(failure: Failure) -> Test:
    claim, key = failure.subject.split(" on ", 1)
    if "=" not in claim:
        attribute, fault = claim.split()
        everything = f"page.locator({literal(f'[{attribute}]')}).filter({{ visible: true }})"
        counts = f"await idCounts({_control(failure, key) if _named(key) else everything}, {literal(attribute)})"
        line = f'expect({counts}, "elements with each id").not.toContain(0);'
        if fault == "shared":
            line = f'expect(Math.max(0, ...({counts})), "elements with one id").toBeLessThanOrEqual(1);'
        return Test(f"{attribute} names one element", failure.then(line, after=_rested(failure)))
    attribute = claim.split("=")[0]
    shows = "await controlledShows(control)"
    if all(each.key != key for each in _seen(failure).disclosures):
        shows = f"(await looksOf({_LAYERS})).length > 0"
    lines = [
        f"const control = {_control(failure, key)};",
        f"await expect(control).toHaveAttribute({literal(attribute)}, String({shows}));",
    ]
    return Test(f"{attribute} agrees with what shows", failure.then(*lines, after=_rested(failure)))


def _close_undoes_open(failure: Failure) -> Test:
    if not failure.subject.startswith("ghost from "):
        return _leak(failure)
    page = _seen(failure)
    line = 'await expect(page.getByRole("tooltip")).toHaveCount(0);'
    if box := next((each.box for each in page.layers if each.transparent and each.share), None):
        x = (max(box.x, 0) + min(box.x + box.w, page.window.w)) / 2
        y = (max(box.y, 0) + min(box.y + box.h, page.window.h)) / 2
        line = f'expect(await isGhostAt(page, {x:.0f}, {y:.0f}), "something invisible takes clicks").toBe(false);'
    return Test("what was closed is gone", failure.then(line, after=_rested(failure)))


def _leak(failure: Failure) -> Test:
    resource = failure.subject.split(" from ")[0]
    laps = (each.variation.idle_before for each in _companions(failure, "repeat"))
    first, second = next(ends for ends in laps if ends[0] == failure.done)
    start = first - (second - first)
    is_elements = resource == "elements"
    count = 'page.locator("body > *").count()' if is_elements else "liveResources(page)"
    body = [
        *failure.opening(*([] if is_elements else [failure.counting(resource)])),
        *failure.steps(range(start)),
        "const roundTrip = async () => {",
        *indented([*failure.steps(range(start, first)), failure.pause(_QUIET_MS), f"return {count};"]),
        "};",
        "// The first may set things up for good.",
        "await roundTrip();",
        "const afterTwo = await roundTrip();",
        f"expect(await roundTrip(), {literal(f'{resource} after a third')}).toBeLessThanOrEqual(afterTwo);",
    ]
    return Test(f"repeating it piles up no {resource}", body)


def _in_place(failure: Failure) -> Test:
    if failure.subject.endswith(" follows"):
        return _let_go(failure)
    role, rest = failure.subject.split(" from ", 1)
    if role == "layer":
        raise failure.refusal("the popup has no role to find it by")
    layer = f"{locator(Target(role=role), hidden_too=True)}.filter({{ visible: true }}).last()"

    def layers(page: Survey | None) -> list[Layer]:
        return [each for each in page.layers if each.role == role] if page else []

    good = _survey(failure, "baseline")
    if good and not layers(good):
        return Test(f"the {role} closes", failure.then(f"await expect({layer}).toBeHidden();", after=_rested(failure)))
    if rest.endswith(" off screen"):
        share = min(each.share for each in layers(_seen(failure)))
        ratio = (share + min((each.share for each in layers(good)), default=1)) / 2
        line = f"await expect({layer}).toBeInViewport({{ ratio: {ratio:.3f} }});"
        return Test(f"the {role} is on screen", failure.then(line, after=_rested(failure)))
    gap = int(re.findall(r" was (\d+) px ", failure.violation.sentence)[-1])
    control = _control(failure, rest.removesuffix(" adrift"))
    limit = max(gap / 2, min(gap - _ADRIFT_PX / 2, 2 * _ADRIFT_PX))
    lines = [f"await expect({layer}).toBeVisible();"]
    lines += [f'expect(await gapBetween({layer}, {control}), "px apart").toBeLessThanOrEqual({limit:g});']
    return Test(f"the {role} stays by its control", failure.then(*lines, after=_rested(failure)))


def _let_go(failure: Failure) -> Test:
    actions = failure.scenario.all_actions[: failure.done]
    index, press = [(index, each) for index, each in enumerate(actions) if isinstance(each, PointerDown)][-1]
    grab = [
        f"const [x, y] = [{place(failure.scenario, press.point)}];",
        "const grabbed = await page.evaluateHandle(({ x, y }) => document.elementFromPoint(x, y), { x, y });",
    ]
    body = failure.then(
        "const moves = (await partsOf(grabbed)).map((box, index) => distance(box, released[index]));",
        f'expect(Math.max(...moves), "px moved with no button down").toBeLessThanOrEqual({_FOLLOWING_PX});',
        before={index: grab, failure.done - 1: ["const released = await partsOf(grabbed);"]},
    )
    return Test("nothing follows the pointer after the drag", body)


WRITERS: dict[str, Callable[[Failure], Test]] = {
    "no-errors": _no_errors,
    "pace-independent": _pace_independent,
    "page-usable": _page_usable,
    "focus-sound": _focus_sound,
    "aria-truthful": _aria_truthful,
    "close-undoes-open": _close_undoes_open,
    "in-place": _in_place,
}
