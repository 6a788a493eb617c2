"""Targets and actions as Playwright calls. Whatever a user wrote goes through `literal`."""

import json
from collections.abc import Iterable
from typing import assert_never

from twintrace.model import actions
from twintrace.model.scenario import Scenario
from twintrace.model.targets import Point, Target, TargetReference, ViewportPoint


def literal(value: object) -> str:
    source = json.dumps(value, ensure_ascii=False)
    return "".join(each if each.isprintable() else json.dumps(each)[1:-1] for each in source)


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" if line else "" for line in lines]


def locator(target: Target, *, hidden_too: bool = False) -> str:
    """`hidden_too` is for what is watched, which a modal may hide from assistive technology."""
    if target.role:
        options = [f"name: {literal(target.name)}, exact: true"] if target.name else []
        options += ["includeHidden: true"] if hidden_too and target.nth is None else []
        found = f"getByRole({literal(target.role)}{', { ' + ', '.join(options) + ' }' if options else ''})"
    elif target.text or target.label:
        found = f"getBy{'Text' if target.text else 'Label'}({literal(target.text or target.label)}, {{ exact: true }})"
    elif target.test_id:
        found = f"getByTestId({literal(target.test_id)})"
    else:
        selector = target.css or f"[data-trace-id='{target.trace_id}']"
        found = f"locator({literal(selector)})"
    if not target.role and (target.nth is not None or not hidden_too):
        found += ".filter({ visible: true })"
    return f"page.{found}" + (f".nth({target.nth})" if target.nth is not None else "")


def pause(scenario: Scenario, ms: float | str, each_frame: str = "") -> str:
    amount = ms if isinstance(ms, str) else f"{round(ms)}"
    name = "elapse" if scenario.timing.mode == "controlled" else "wait"
    return f"await {name}({', '.join(filter(None, ['page', amount, each_frame]))});"


def place(scenario: Scenario, point: Point) -> str:
    """The two arguments, x and y."""
    if isinstance(point, ViewportPoint):
        return f"{point.x:g}, {point.y:g}"
    return f"...(await pointOn({locator(scenario.target(point.target))}, {point.x:g}, {point.y:g}))"


def perform(scenario: Scenario, action: actions.Action) -> list[str]:
    def on(target: TargetReference, call: str) -> str:
        return f"await {locator(scenario.target(target))}.{call};"

    def with_mouse(action: actions.MouseAction, on_target: str, at_point: str) -> str:
        if action.target:
            return on(action.target, f"{on_target}()")
        assert action.point
        return f"await page.mouse.{at_point}({place(scenario, action.point)});"

    match action:
        case actions.Activate():
            return [on(action.target, "click()")]
        case actions.DoubleClick():
            return [with_mouse(action, "dblclick", "dblclick")]
        case actions.Hover():
            return [with_mouse(action, "hover", "move")]
        case actions.Wheel():
            return [
                with_mouse(action, "hover", "move"),
                f"await page.mouse.wheel({action.delta_x:g}, {action.delta_y:g});",
            ]
        case actions.Focus():
            return [on(action.target, "focus()")]
        case actions.Type():
            return [on(action.target, "focus()"), f"await page.keyboard.type({literal(action.text)});"]
        case actions.Press():
            focus = [on(action.target, "focus()")] if action.target else []
            return [*focus, f"await page.keyboard.press({literal(action.key)});"]
        case actions.PointerDown() | actions.PointerMove():
            is_down, point = isinstance(action, actions.PointerDown), place(scenario, action.point)
            if scenario.uses_touch:
                return [f'await finger("{"touchStart" if is_down else "touchMove"}", {point});']
            return [f"await page.mouse.move({point});", *(["await page.mouse.down();"] if is_down else [])]
        case actions.PointerUp():
            return ['await finger("touchEnd");' if scenario.uses_touch else "await page.mouse.up();"]
        case actions.PointerCancel():
            return ['await finger("touchCancel");']
        case actions.Resize():
            return [f"await page.setViewportSize({{ width: {action.width}, height: {action.height} }});"]
        case actions.Scroll():
            scroller = "(element === document.body && element.scrollHeight <= element.clientHeight ? window : element)"
            call = f'evaluate((element) => {scroller}.scrollTo({{ top: {action.top:g}, behavior: "instant" }}))'
            return [on(action.target, call)]
        case actions.Select():
            return [on(action.target, "focus()"), on(action.target, f"selectOption({literal(action.value)})")]
        case actions.RequestState():
            return [f"await requestState(page, {literal(action.state)});"]
        case actions.Back():
            return ["await page.goBack();"]
        case actions.WaitFor():
            unmet = f"waited < {action.timeout_ms} && !(await isInState(page, {literal(action.state)}))"
            return [f"for (let waited = 0; {unmet}; waited += 16) {pause(scenario, 16)}"]
        case _:
            assert_never(action)
