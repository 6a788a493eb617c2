"""Expressions such as `menu and not (slow or phone-width)`, as pytest's `-k` takes them."""

import ast
import re
from collections.abc import Callable

from twintrace.model.errors import InvalidError

_WORD = re.compile(r"[^\s()]+")


def matcher(expression: str) -> Callable[[str], bool]:
    """A word holds for a text that contains it, in any case. An empty expression holds for all."""
    words: dict[str, str] = {}

    def as_python(word: re.Match[str]) -> str:
        if word[0] in ("and", "or", "not"):
            return word[0]
        words[name := f"word{len(words)}"] = word[0].casefold()
        return name

    def holds(node: ast.expr, text: str) -> bool:
        match node:
            case ast.Name(name):
                return words[name] in text
            case ast.UnaryOp(ast.Not(), operand):
                return not holds(operand, text)
            case ast.BoolOp(operator, operands):
                # No short cut, so that one trial reaches every part.
                values = [holds(operand, text) for operand in operands]
                return all(values) if isinstance(operator, ast.And) else any(values)
        raise SyntaxError

    if not expression.strip():
        return lambda text: True
    try:
        tree = ast.parse(" ".join(_WORD.sub(as_python, expression).split()), mode="eval").body
        holds(tree, "")
    except (SyntaxError, RecursionError, MemoryError):
        raise InvalidError(f'-k "{expression}" must be words joined by and, or, not and parentheses') from None
    return lambda text: holds(tree, text.casefold())
