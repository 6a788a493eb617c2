"""Finds a smaller case that fails in the same way.

A case is a tuple of items, and the shrinker knows nothing else about it. It holds to three rules:

- `best` only ever changes to a case whose outcome is `fails`, so stopping at any moment is safe.
- No case is attempted twice.
- Candidates are consumed in the order that a pass gives them. The oracle may work ahead on other cores,
  but the attempts and the result are the same on any machine.

A pass must offer only candidates that are simpler than `best`. That is what ends the search.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from enum import StrEnum
from itertools import combinations, islice
from typing import Generic, Protocol, TypeVar

Item = TypeVar("Item", bound=Hashable)
Item_contra = TypeVar("Item_contra", bound=Hashable, contravariant=True)


class Outcome(StrEnum):
    FAILS = "fails"
    PASSES = "passes"
    INVALID = "invalid"
    OTHER_FAILURE = "other-failure"
    UNSTABLE = "unstable"


class Oracle(Protocol[Item_contra]):
    @property
    def width(self) -> int:
        """How many cases it can work on at once."""

    def prepare(self, case: tuple[Item_contra, ...]) -> None:
        """Starts on a case that will probably be asked about next."""

    def attempt(self, case: tuple[Item_contra, ...]) -> Outcome: ...


class Shrinker(Generic[Item]):
    def __init__(
        self,
        case: tuple[Item, ...],
        oracle: Oracle[Item],
        *,
        earlier: Iterable[tuple[tuple[Item, ...], Outcome]] = (),
        should_stop: Callable[[], bool] = lambda: False,
        after_attempt: Callable[[], None] = lambda: None,
    ) -> None:
        """`case` is known to fail. `earlier` holds the attempts of a search to be resumed."""
        self.best = case
        self.attempts = dict(earlier)
        self.stopped = False
        self._oracle = oracle
        self._should_stop = should_stop
        self._after_attempt = after_attempt
        for attempted, outcome in self.attempts.items():
            if outcome is Outcome.FAILS:
                self.best = attempted

    def run(self, passes: Sequence[Callable[["Shrinker[Item]"], None]]) -> None:
        """Runs the passes in turn until none of them helps, or `should_stop` says so."""
        before = None
        while before != self.best:
            before = self.best
            for shrink_pass in passes:
                shrink_pass(self)

    def descend(self, candidates_from: Callable[[tuple[Item, ...]], Iterable[tuple[Item, ...]]]) -> None:
        """Asks each new best case for candidates, until none of them fails."""
        while self.adopt_first(candidates_from(self.best)):
            pass

    def adopt_first(self, candidates: Iterable[tuple[Item, ...]]) -> bool:
        """Makes the first candidate that fails the best case, and says whether there was one."""
        untried = (case for case in candidates if case and case != self.best and case not in self.attempts)
        window: list[tuple[Item, ...]] = []
        while not self.stopped:
            window += islice((case for case in untried if case not in window), self._oracle.width - len(window))
            if not window:
                break
            if self._should_stop():
                self.stopped = True
                break
            for case in window:
                self._oracle.prepare(case)
            case = window.pop(0)
            outcome = self.attempts[case] = self._oracle.attempt(case)
            if outcome is Outcome.FAILS:
                self.best = case
            self._after_attempt()
            if outcome is Outcome.FAILS:
                return True
        return False


def without(case: tuple[Item, ...], unwanted: Iterable[Item]) -> tuple[Item, ...]:
    dropped = set(unwanted)
    return tuple(item for item in case if item not in dropped)


def delete_runs(shrinker: Shrinker[Item], removable: Callable[[Item], bool] = lambda _: True) -> None:
    """Deletes runs of neighbours, from half of the case down to single items.

    Runs of two start at every position, because an item and the one that undoes it can only go together.
    """

    def deletions(size: int, start: int) -> Iterator[tuple[Item, ...]]:
        items = [item for item in shrinker.best if removable(item)]
        for first in range(start, len(items) - (size == 2), size if size > 2 else 1):
            case = without(shrinker.best, items[first : first + size])
            position[case] = first
            yield case

    size = max(2, sum(map(removable, shrinker.best)) // 2)
    while size:
        position: dict[tuple[Item, ...], int] = {}
        start = 0
        # What came before a deletion has just been tried, so the sweep goes on from there.
        while shrinker.adopt_first(deletions(size, start)):
            start = position[shrinker.best]
        size = max(2, min(size, len(shrinker.best)) // 2) if size > 2 else size - 1


def keep_runs(shrinker: Shrinker[Item]) -> None:
    """Keeps only a half, a quarter or an eighth. That finds a lone cause among items that need each other."""

    def parts(case: tuple[Item, ...]) -> Iterator[tuple[Item, ...]]:
        for size in (-(-len(case) // count) for count in (2, 4, 8)):
            yield from (case[first : first + size] for first in range(0, len(case), size))

    shrinker.descend(parts)


def delete_pairs(shrinker: Shrinker[Item], most_items: int = 8) -> None:
    """Deletes any two items at once, as a definition and its use must be. There are too many pairs in a large case."""
    while len(shrinker.best) <= most_items:
        if not shrinker.adopt_first([without(shrinker.best, pair) for pair in combinations(shrinker.best, 2)]):
            return
