import pytest
from hypothesis import given
from hypothesis import strategies as st

from twintrace.core.shrink import Outcome, Shrinker, delete_pairs, delete_runs, keep_runs


class Oracle:
    def __init__(self, fails, width=1):
        self.fails, self.width, self.asked = fails, width, []

    def prepare(self, case):
        pass

    def attempt(self, case):
        self.asked.append(case)
        return Outcome.FAILS if self.fails(case) else Outcome.PASSES


def shrink(size, fails, width=1, passes=(delete_runs,), **options):
    oracle = Oracle(fails, width)
    shrinker = Shrinker(tuple(range(size)), oracle, **options)
    shrinker.run(passes)
    return shrinker, oracle


@st.composite
def problems(draw):
    """A failure needs some items, and each of a few other items needs a partner."""
    size = draw(st.integers(1, 40))
    items = st.integers(0, size - 1)
    needed, partners = draw(st.sets(items, min_size=1, max_size=5)), draw(st.dictionaries(items, items, max_size=6))
    return size, lambda case: needed <= set(case) and all(partners.get(item, item) in case for item in case)


@given(problems())
def test_the_result_fails_and_no_single_item_can_go(problem):
    size, fails = problem
    best = shrink(size, fails)[0].best
    assert fails(best)
    assert not any(fails(best[:place] + best[place + 1 :]) for place in range(len(best)))


@given(problems(), st.integers(2, 8))
def test_more_cores_make_the_same_attempts_and_none_twice(problem, width):
    asked = shrink(*problem)[1].asked
    assert shrink(*problem, width)[1].asked == asked
    assert len(set(asked)) == len(asked)


@given(problems(), st.integers(0, 12))
def test_a_stopped_search_is_safe_and_resumes_without_repeating(problem, budget):
    size, fails = problem
    oracle = Oracle(fails)
    first = Shrinker(tuple(range(size)), oracle, should_stop=lambda: len(oracle.asked) >= budget)
    first.run([delete_runs])
    assert len(oracle.asked) <= budget
    assert fails(first.best)
    second, later = shrink(size, fails, earlier=first.attempts.items())
    assert not set(later.asked) & set(oracle.asked)
    assert not any(fails(second.best[:place] + second.best[place + 1 :]) for place in range(len(second.best)))


def test_two_needles_in_a_thousand_cost_few_attempts():
    shrinker, oracle = shrink(1000, lambda case: {137, 802} <= set(case))
    assert shrinker.best == (137, 802)
    assert len(oracle.asked) < 60


def test_neighbours_that_can_only_go_together_do():
    assert shrink(4, lambda case: {0, 3} <= set(case) and (1 in case) == (2 in case))[0].best == (0, 3)


@pytest.mark.parametrize("more", [keep_runs, delete_pairs])
def test_distant_items_that_can_only_go_together_do(more):
    assert shrink(3, lambda case: 1 in case and (0 in case) == (2 in case), passes=[delete_runs, more])[0].best == (1,)


def test_what_is_not_removable_stays():
    passes = [lambda shrinker: delete_runs(shrinker, lambda item: item != 3)]
    assert shrink(9, lambda case: 7 in case, passes=passes)[0].best == (3, 7)
