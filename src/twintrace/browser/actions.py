"""Turns each action into commands for the page and real input from the engine."""

from typing import Literal, assert_never

from twintrace.browser.agent import Agent, RefusedError
from twintrace.browser.engines import Engine
from twintrace.model import actions
from twintrace.model import agent as commands
from twintrace.model.keys import key_for, parse_chord
from twintrace.model.scenario import Scenario
from twintrace.model.survey import Position
from twintrace.model.targets import Point, TargetPoint, TargetReference, ViewportPoint, describe

_SETTLE = commands.Settle(scrolling=False)


class Actor:
    """The page settles between any two pieces of input, as it would under a person's hands."""

    def __init__(self, scenario: Scenario, engine: Engine, agent: Agent, *, touch: bool) -> None:
        self._scenario = scenario
        self._engine = engine
        self._agent = agent
        self._touch = touch
        self._finger_down = False
        self._window = (scenario.viewport.width, scenario.viewport.height)

    def perform(self, action: actions.Action) -> Position | None:
        """Returns the place that it pressed, if any."""
        agent, engine = self._agent, self._engine
        match action:
            case actions.Activate():
                return self._click(self._move_mouse(action.target, "click"), 1)
            case actions.DoubleClick():
                return self._click(self._move_mouse(_place(action), "click"), 2)
            case actions.Hover():
                self._move_mouse(_place(action), "point")
            case actions.Wheel():
                self._move_mouse(_place(action), "point")
                agent.flush(commands.Settle(scrolling=True))
                engine.wheel(action.delta_x, action.delta_y)
                agent.queue(commands.Settle(scrolling=True))
            case actions.PointerDown() | actions.PointerMove() | actions.PointerUp() | actions.PointerCancel():
                return self._use_finger(action) if self._touch else self._use_mouse(action)
            case actions.Focus():
                self._focus(action.target)
            case actions.Type():
                self._focus(action.target)
                for character in action.text:
                    agent.flush(_SETTLE)
                    engine.press_keys([key_for(character)])
            case actions.Press():
                if action.target:
                    self._focus(action.target)
                agent.flush(_SETTLE)
                engine.press_keys(parse_chord(action.key))
            case actions.Resize():
                agent.flush()
                self._window = (action.width, action.height)
                engine.resize(*self._window)
                agent.queue(commands.Resized(width=action.width, height=action.height))
            case actions.Scroll():
                agent.queue(commands.Scroll(target=self._find(action.target), top=action.top))
            case actions.Select():
                agent.queue(commands.Select(target=self._find(action.target), value=action.value))
            case actions.RequestState():
                agent.queue(commands.Request(state=action.state))
            case actions.Back():
                agent.queue(commands.Back())
            case actions.WaitFor():
                agent.queue(commands.Wait(state=action.state, until=agent.flush().now + action.timeout_ms))
            case _:
                assert_never(action)
        return None

    def _find(self, target: TargetReference) -> commands.Sought:
        return commands.Sought(target=self._scenario.target(target), called=describe(target))

    def _focus(self, target: TargetReference) -> None:
        """A person closes a picker before going to another field."""
        if self._agent.flush(commands.FindPicker()).has_open_picker:
            self._engine.close_picker()
        self._agent.queue(commands.Focus(target=self._find(target)))

    def _aim(self, place: TargetReference | Point, purpose: Literal["click", "press", "point"]) -> Position:
        if isinstance(place, ViewportPoint):
            self._agent.flush()
            if purpose != "point" and not (0 <= place.x < self._window[0] and 0 <= place.y < self._window[1]):
                raise RefusedError(f"the point {place.x:g}, {place.y:g} is outside the window")
            return Position(x=place.x, y=place.y)
        fraction = Position(x=place.x, y=place.y) if isinstance(place, TargetPoint) else None
        target = self._find(place.target if isinstance(place, TargetPoint) else place)
        # Scrolling in the middle of a drag would change the drag.
        if not fraction or purpose != "point":
            self._agent.queue(commands.Reveal(target=target), _SETTLE)
        aim = self._agent.flush(commands.Aim(target=target, fraction=fraction, purpose=purpose)).aim
        assert aim
        return aim

    def _move_mouse(self, place: TargetReference | Point, purpose: Literal["click", "press", "point"]) -> Position:
        position = self._aim(place, purpose)
        self._engine.move_mouse(position)
        return position

    def _click(self, position: Position, clicks: int) -> Position:
        for click in range(1, clicks + 1):
            self._agent.flush(_SETTLE)
            self._engine.press_mouse(click)
            self._agent.flush(_SETTLE)
            self._engine.release_mouse(click)
        return position

    def _use_mouse(self, action: actions.Action) -> Position | None:
        if isinstance(action, actions.PointerDown):
            position = self._move_mouse(action.point, "press")
            self._agent.flush(_SETTLE)
            self._engine.press_mouse()
            return position
        if isinstance(action, actions.PointerMove):
            self._move_mouse(action.point, "point")
        else:
            self._agent.flush()
            self._engine.release_mouse()
        return None

    def _use_finger(self, action: actions.Action) -> Position | None:
        if isinstance(action, actions.PointerDown):
            position = self._aim(action.point, "press")
            self._engine.touch("start", position)
            self._finger_down = True
            return position
        if isinstance(action, actions.PointerMove):
            position = self._aim(action.point, "point")
            if not self._finger_down:
                raise RefusedError("a finger cannot move while it is lifted; use hover for the mouse")
            self._engine.touch("move", position)
        else:
            self._agent.flush()
            self._engine.touch("cancel" if isinstance(action, actions.PointerCancel) else "end")
            self._finger_down = False
        self._agent.queue(commands.Settle(scrolling=True))
        return None


def _place(action: actions.MouseAction) -> TargetReference | Point:
    place = action.target or action.point
    assert place
    return place
