"""The one error that users are meant to see."""

from collections.abc import Iterable


class InvalidError(Exception):
    """The input or the machine is at fault, so nothing can be said about a build. The message stands alone."""


def known(names: Iterable[str]) -> str:
    """Answers an unknown name with the ones that exist."""
    return ", ".join(sorted(names)) or "none"
