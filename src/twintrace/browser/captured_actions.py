"""Joins up what the page captured of a person's use into the actions of a scenario."""

from msgspec.structs import replace

from twintrace.model.actions import Action, Activate, DoubleClick, Hover, PointerDown, PointerUp, Resize, Type

_MAX_TEXT_LENGTH = 200
_PAUSE_MS = 500
_MAX_LEAD_MS = 1000


def join_actions(captured: list[Action], size: tuple[int, int]) -> list[Action]:
    """The wait before the first action is kept only as far as a page might need it."""
    actions: list[Action] = []
    last_at, is_down = 0, False
    for action in sorted(captured, key=lambda action: action.at):
        previous = actions[-1] if actions else None
        is_soon, last_at = action.at - last_at < _PAUSE_MS, action.at
        match previous, action:
            case _, Resize() if (action.width, action.height) == size:
                continue
            case Resize(), Resize() if is_soon:
                actions[-1] = action
            case Type(), Type() if (
                is_soon and previous.target == action.target and len(previous.text + action.text) <= _MAX_TEXT_LENGTH
            ):
                actions[-1] = replace(previous, text=previous.text + action.text)
            case _, Type():
                starts = range(0, len(action.text), _MAX_TEXT_LENGTH)
                actions += [replace(action, text=action.text[start : start + _MAX_TEXT_LENGTH]) for start in starts]
            case Activate(), DoubleClick() if len(actions) > 1 and isinstance(actions[-2], Activate):
                actions[-2:] = [replace(action, at=actions[-2].at)]
            case _, DoubleClick():
                # Its two presses were written down as a drag would be.
                continue
            case Hover(), Activate() if is_soon and previous.target == action.target:
                actions[-1] = action
            case _, PointerDown() | PointerUp():
                # A release outside the window never reaches the page.
                if is_down and isinstance(action, PointerDown):
                    actions.append(PointerUp(at=action.at))
                actions += [action] if is_down or isinstance(action, PointerDown) else []
                is_down = isinstance(action, PointerDown)
            case _:
                actions.append(action)
        size = (action.width, action.height) if isinstance(action, Resize) else size
    origin = actions[0].at - min(actions[0].at, _MAX_LEAD_MS) if actions else 0
    return [replace(action, at=action.at - origin) for action in actions]
