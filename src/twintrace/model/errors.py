"""The one error that users are meant to see."""

from collections.abc import Iterable

from twintrace.core.credentials import mask_urls


class InvalidError(Exception):
    """The input or the machine is at fault, so nothing can be said about a build. The message stands alone."""

    def __init__(self, message: str, code: str = "validation.invalid_argument") -> None:
        super().__init__(mask_urls(message))
        self.code = code

    @property
    def exit_code(self) -> int:
        """Homeboy's, which scripts depend on."""
        area, _, kind = self.code.partition(".")
        return 4 if kind == "not_found" else {"internal": 1, "git": 20, "lease": 20}.get(area, 2)


def known(names: Iterable[str]) -> str:
    """Answers an unknown name with the ones that exist."""
    return ", ".join(sorted(names)) or "none"
