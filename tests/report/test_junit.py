from xml.etree.ElementTree import fromstring

from hypothesis import given
from hypothesis import strategies as st

from twintrace.report.junit.writer import JUnitCase, conclude_suite, document

OUTCOMES = st.sampled_from(["passed", "failure", "error", "skipped"])
ANY_TEXT = st.text(st.characters(exclude_categories=()) | st.sampled_from('\x00\x1b\ud800\uffff<&"]>'))


@given(st.lists(st.builds(JUnitCase, ANY_TEXT, OUTCOMES, ANY_TEXT, ANY_TEXT), max_size=4), OUTCOMES, ANY_TEXT)
def test_any_text_parses_and_the_suite_is_red_exactly_when_the_command_is(checks, outcome, words):
    outcome = "passed" if outcome == "skipped" else outcome
    (suite,) = fromstring(document([conclude_suite(words, checks, outcome, words)]))
    counts = [len(suite.findall(f"testcase{child}")) for child in ("", "/failure", "/error", "/skipped")]
    assert [int(suite.get(name)) for name in ("tests", "failures", "errors", "skipped")] == counts
    assert counts[0] > 0
    assert bool(counts[1] + counts[2]) == (outcome != "passed")


def test_many_suites_share_a_document_and_no_two_cases_share_a_name():
    root = fromstring(
        document([conclude_suite("run", [JUnitCase("a\x00"), JUnitCase("a\x00", "failure")], "failure", "")] * 2)
    )
    assert (len(root), root.get("tests"), root.get("failures")) == (2, "4", "2")
    assert [case.get("name") for case in root.iter("testcase")] == [r"a\x00", *(rf"a\x00 ({n})" for n in (2, 3, 4))]
