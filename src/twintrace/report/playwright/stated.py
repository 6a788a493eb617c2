"""The assertion for each kind of requirement that a scenario states."""

from collections.abc import Callable
from typing import Any

from twintrace.model import requirements
from twintrace.model.actions import Resize, WaitFor
from twintrace.model.targets import describe
from twintrace.report.playwright.failure import Failure, Test
from twintrace.report.playwright.steps import literal, locator

_MAX_ENTRANCE_MS = 500


def _has_state(state: object) -> str:
    return f"expect(await stateOf(page)).toMatchObject({literal(state)});"


def _watching(key: str) -> list[str]:
    return [f"const changes = await watchState(page, {literal(key)});"]


def _expression(failure: Failure, requirement: requirements.Expression) -> Test:
    line = f"expect(await page.evaluate({literal(requirement.js)})).toBeTruthy();"
    body = failure.throughout(line) if requirement.when == "always" else failure.then(line)
    return Test(requirement.says or "the condition holds", body)


def _latest_request_wins(failure: Failure, requirement: requirements.LatestRequestWins) -> Test:
    key, actions = requirement.key, failure.scenario.actions[: failure.done]
    latest = max(index for index, action in enumerate(actions) if key in action.requests)
    title = f"the latest request for {key} wins"
    if failure.event.key != f"state.{key}":
        return Test(title, failure.then(_has_state({key: actions[latest].requests[key]})))
    line = f"expect(await changes.jsonValue()).not.toContain({literal(failure.event.data['value'])});"
    wait = max(failure.window, failure.moment + 48)
    return Test(title, failure.then(line, after=wait, before={latest: _watching(key)}))


def _focus_stays_on(failure: Failure, requirement: requirements.FocusStaysOn) -> Test:
    name, target = describe(requirement.target), failure.watched(requirement.target)
    title, at = f"focus stays on {name}", failure.violation.at
    moves = [
        (seq, each) for seq, each in enumerate(failure.timeline) if each.key == "focus.moved" and each.t_ms <= at.t
    ]
    was = [each.data["ref"] for seq, each in moves if seq < at.seq][-1]
    now = [each.data["ref"] for _, each in moves if each.data["tick"] <= at.tick][-1]
    if not (now and name in now["targets"]):
        return Test(title, failure.then(f"await expect({target}).toBeFocused();", after=failure.lasting("focus.moved")))
    line = 'expect(await original.evaluate((element) => element?.isConnected), "it was not rebuilt").toBe(true);'
    kept = [f"const original = await {target}.evaluateHandle((element) => element);"]
    if now["node"] == was["node"]:
        raise failure.refusal("focus came back at once, which leaves nothing to assert")
    if not failure.done:
        raise failure.refusal("the element was rebuilt while the page was loading")
    return Test(title, failure.then(line, after=failure.window, before={failure.done - 1: kept}))


def _focus_restored(failure: Failure, requirement: requirements.FocusRestored) -> Test:
    target = failure.watched(requirement.to)
    lines = [f"await expect({target}).toBeFocused();", "expect(await focusIsHidden(page)).toBe(false);"]
    body = failure.then(*lines, after=failure.lasting("focus.moved"))
    return Test(f"focus goes back to {describe(requirement.to)}", body)


def _focus_valid(failure: Failure, _: requirements.FocusValid) -> Test:
    line = 'expect(await focusIsHidden(page), "focus is on something hidden").toBe(false);'
    briefly = 'expect(await hiddenFocus.jsonValue(), "focus was on something hidden").toEqual([]);'
    first = ["const hiddenFocus = await watchHiddenFocus(page);"]
    return Test("focus is never on something hidden", failure.throughout(line, briefly, first=first))


def _geometry_continuous(failure: Failure, requirement: requirements.GeometryContinuous) -> Test:
    target, limit = failure.watched(requirement.target), requirement.max_step_px
    # A frame is 16 ms here, whatever the scenario's step was.
    if failure.scenario.timing.step_ms != 16:
        raise failure.refusal("its limit is for a step other than 16 ms")
    resized = failure.done and isinstance(failure.scenario.all_actions[failure.done - 1], Resize)
    body = failure.throughout(
        f"const box = await boxOf({target});",
        f'if (box && previous) expect(distance(previous, box), "px moved in a frame").toBeLessThanOrEqual({limit:g});',
        "previous = box;",
        first=["let previous: Box | undefined;" if resized else f"let previous = await boxOf({target});"],
    )
    return Test(f"{describe(requirement.target)} does not jump", body)


def _geometry_origin(failure: Failure, requirement: requirements.GeometryOrigin) -> Test:
    target, anchor = failure.watched(requirement.target), failure.watched(requirement.anchor)
    body = failure.throughout(
        f"const box = await boxOf({target});",
        "if (box) path.push(box);",
        f"else if (!path.length) anchor = (await boxOf({anchor})) ?? anchor;",
        first=[f"let anchor = await boxOf({anchor});", "const path: Box[] = [];"],
        least_ms=failure.moment + _MAX_ENTRANCE_MS,
    )
    body += [
        "// Appearing where it then rests, as in a fade, is fine too.",
        "const offset = Math.min(distance(path[0], anchor), distance(path[0], path.at(-1)));",
        f'expect(offset, "px from the anchor").toBeLessThanOrEqual({requirement.tolerance_px:g});',
    ]
    return Test(f"{describe(requirement.target)} appears from {describe(requirement.anchor)}", body)


def _geometry_fits(failure: Failure, requirement: requirements.GeometryFits) -> Test:
    least, target = requirement.inset_px - requirement.tolerance_px, failure.watched(requirement.target)
    line = f'expect(await marginOf({target}), "px from the edge").toBeGreaterThanOrEqual({least:g});'
    return Test(f"{describe(requirement.target)} fits the window", failure.then(line))


def _single_interactive(failure: Failure, requirement: requirements.SingleInteractive) -> Test:
    target = failure.scenario.target(requirement.target)
    by_role = failure.event.source == "a11y"
    found = locator(target) if by_role else failure.watched(target)
    line = f'expect(await usableCount({found}), "copies that can be used").toBeLessThanOrEqual(1);'
    return Test(f"there is one {describe(requirement.target)} at a time", failure.throughout(line))


def _relationship_resolves(failure: Failure, requirement: requirements.RelationshipResolves) -> Test:
    origin, to = failure.watched(requirement.origin), failure.watched(requirement.to)
    attribute = literal(requirement.attribute)
    title = f"{requirement.attribute} on {describe(requirement.origin)} leads to {describe(requirement.to)}"
    if failure.event.source == "relation":
        line = f'expect(Math.max(0, ...(await idCounts({origin}, {attribute}))), "elements with its id")'
        return Test(title, failure.throughout(f"{line}.toBeLessThanOrEqual(1);"))
    body = failure.throughout(
        f"const shown = {to}.filter({{ visible: true }}).first();",
        "if (!(await shown.count())) return;",
        f"const ids = (await {origin}.getAttribute({attribute}))?.split(/\\s+/);",
        "// The attribute may go while the element is leaving.",
        'if (ids || !hasShown) expect(ids ?? []).toContain(await shown.getAttribute("id"));',
        f"expect(await idCounts({origin}, {attribute})).not.toContain(0);",
        "hasShown = true;",
        first=[f"let hasShown = !!(await boxOf({to}));"],
    )
    return Test(title, body)


def _transient_cleared(failure: Failure, requirement: requirements.TransientCleared) -> Test:
    line = _has_state(requirement.state)
    if failure.subject not in requirement.state:
        line = 'expect(await pointerIsCaptured(page), "the pointer is still captured").toBe(false);'
    return Test(f"nothing lingers after {requirement.after}", failure.then(line))


def _resources_released(failure: Failure, requirement: requirements.ResourcesReleased) -> Test:
    done, is_removed = 0, False
    for event in failure.timeline:
        if event.key == "resources.counted" and is_removed:
            break
        done += event.key == "action.end"
        if event.key == f"state.{requirement.key}":
            is_removed = literal(event.data.get("value")) == literal(requirement.removed_value)
    body = failure.then(
        f"expect(await liveResources(page), {literal(failure.subject)}).toBeLessThanOrEqual(atFirst);",
        setup=[failure.counting(failure.subject)],
        before={done: ["const atFirst = await liveResources(page);"]},
    )
    if done >= failure.done:
        raise failure.refusal("no action came between the two counts")
    return Test(f"no {failure.subject} is left behind", body)


def _action_acknowledged(failure: Failure) -> Test:
    key, actions = failure.subject, failure.scenario.actions[: failure.done]
    index, ack = [(index, each.ack) for index, each in enumerate(actions) if each.ack and each.ack.key == key][-1]
    start = [seq for seq, event in enumerate(failure.timeline) if event.key == "action.start"][index]
    changes = [
        each.data for each in failure.timeline[start : failure.violation.at.seq + 1] if each.key == f"state.{key}"
    ]
    if any(not ack.one_of or change.get("value") in ack.one_of for change in changes):
        raise failure.refusal("the state did change, and only twintrace can tell that an earlier action changed it")
    answers = "(await changes.jsonValue())"
    answers += f".filter((value) => ({literal(ack.one_of)} as unknown[]).includes(value))" if ack.one_of else ""
    line = f"expect({answers}, {literal(f'changes of {key}')}).not.toHaveLength(0);"
    return Test(f"{actions[index].label} is answered", failure.then(line, before={index: _watching(key)}))


def _wait_condition(failure: Failure) -> Test:
    action = failure.scenario.all_actions[failure.done - 1]
    assert isinstance(action, WaitFor)
    return Test("the state is reached in time", failure.then(_has_state(action.state), after=0))


def _given_its_requirement(write: Callable[[Failure, Any], Test]) -> Callable[[Failure], Test]:
    return lambda failure: write(failure, failure.scenario.requirements[failure.violation.index])


WRITERS: dict[str, Callable[[Failure], Test]] = {
    "expression": _given_its_requirement(_expression),
    "latest-request-wins": _given_its_requirement(_latest_request_wins),
    "focus-stays-on": _given_its_requirement(_focus_stays_on),
    "focus-restored": _given_its_requirement(_focus_restored),
    "focus-valid": _given_its_requirement(_focus_valid),
    "geometry-continuous": _given_its_requirement(_geometry_continuous),
    "geometry-origin": _given_its_requirement(_geometry_origin),
    "geometry-fits": _given_its_requirement(_geometry_fits),
    "single-interactive": _given_its_requirement(_single_interactive),
    "relationship-resolves": _given_its_requirement(_relationship_resolves),
    "transient-cleared": _given_its_requirement(_transient_cleared),
    "resources-released": _given_its_requirement(_resources_released),
    "action-acknowledged": _action_acknowledged,
    "wait-condition": _wait_condition,
}
