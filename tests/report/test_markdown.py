"""Markdown is read back with a real parser."""

import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from twintrace.report.markdown.writer import bullets, code, commands, page, table, text

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    *("@team", "#123", "GH-7", "a/b#4", "http://x.test", "www.x.test", "a@x.test", ":tada:", "$x$", "deadbeef1"),
    *("<img src=x>", "![a](b)", "[a]: b", "&#64;a", "<!--", "~~", "1.", "2)", "---", "===", "```", "a_b"),
    *"`*_|\\#>-+![]() \n\ta",
]
HOSTILE = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join).filter(str.strip)
# What GitHub makes a link of, in any text that is not code.
LINKED = re.compile(r"@\w|#\d|GH-\d|://|www\.|:tada:|\$|\bdeadbeef1\b")


def pieces(markdown):
    return [child for token in PARSER.parse(markdown) for child in token.children or ()]


@given(HOSTILE)
@example("1. a")
def test_text_reads_back_as_itself_and_links_to_nothing(value):
    markdown = f"- {text(value)}"
    blocks = [token.type for token in PARSER.parse(markdown) if token.nesting >= 0]
    assert blocks == ["bullet_list_open", "list_item_open", "paragraph_open", "inline"]
    found = pieces(markdown)
    assert {each.type for each in found} <= {"text", "code_inline"}
    assert "".join(each.content for each in found) == " ".join(value.split())
    assert not any(LINKED.search(each.content) for each in found if each.type == "text")


@given(HOSTILE)
def test_nothing_leaves_its_cell_or_its_fence(value):
    rows = [[text(value), code(value), "last"]]
    markdown = page(text(value), value, table("T", ["a", "b", "c"], rows), commands("C", [value]), ["\nend"])
    tokens = PARSER.parse(markdown)
    assert [token.content for token in tokens if token.type == "inline"][-3:] == ["last", "C", "end"]
    assert sum(token.type == "fence" for token in tokens) == 1
    assert {each.type for each in pieces(markdown)} <= {"text", "code_inline", "strong_open", "strong_close"}
    assert not any(LINKED.search(each.content) for each in pieces(markdown) if each.type == "text")


@pytest.mark.parametrize("unit", ["<", "`", "😀", "@ ", "\x1b", "\ud800"])
def test_a_page_fits_a_comment_and_keeps_its_short_sections(unit):
    long = unit * 100_000
    sections = [bullets("Long", [text(long)] * 200), table("Wide", ["a"], [[code(long)]] * 200)] * 3
    markdown = page(text(long), long, *sections, commands("Huge", [long]), commands("Reproduce", ["twintrace run"]))
    assert len(markdown.encode()) < 65_536
    assert "did not fit" in markdown
    assert PARSER.parse(markdown)[-1].content == "twintrace run\n"
