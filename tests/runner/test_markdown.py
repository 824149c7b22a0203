"""Text from elsewhere stays text, as judged by a real Markdown parser."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from proofpatch_runner.report import markdown as md

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    "@user", "@org/team", "fixes #7", "Closes: a/b#7", "![x](http://h/i.png)", "[a](b)", "<img src=x>", "</details>",
    "<!--", "```", "~~~", "`", "\\", "|", "\n", "\n\n", "\r", "    ", " ", "- ", "1. ", "> ", "# ", "*", "**", "_",
    "&#64;", "===", "[x]: y", "word", "fix", "#7", "@", "\x1b", "\u2028",
]  # fmt: skip
hostile = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


def tokens(markdown):
    for block in PARSER.parse(markdown):
        yield block
        yield from block.children or ()


@given(hostile, st.sampled_from([md.inline, md.line, md.prose, md.code, md.fenced]))
def test_nothing_mentions_closes_loads_or_leaks_into_what_follows(text, render):
    markdown = f"{render(text)}\n\nAFTER"
    found = list(tokens(markdown))
    assert not {token.type for token in found} & {"html_block", "html_inline", "image", "link_open", "heading_open"}
    assert not any(re.search(r"(?<![A-Za-z0-9])@\w", token.content) for token in found if token.type == "text")
    shown = re.sub("<[^>]+>", "", PARSER.render(markdown))
    assert not re.search(r"(?i)\b(fix|fixes|closes):?\s*(a/b)?#7", shown)
    assert PARSER.render(markdown).endswith("<p>AFTER</p>\n")


@given(hostile)
def test_a_cell_stays_one_cell(text):
    html = PARSER.render(f"| a | b |\n|---|---|\n| {md.cell(md.line(text))} | last |")
    assert html.count("<td>") == 2
    assert "<td>last</td>" in html


@given(st.text(), st.integers(1, 50))
def test_clipping_counts_bytes(text, size):
    assert len(md.clip(text, size).encode()) <= size + len(" [...]")


def test_ordinary_prose_keeps_its_shape():
    text = "Use `a_b` in **snake_case**.\n\n- one\n- [x] two\n\n```python\nx = [1]\n```"
    assert md.prose(text) == text


@pytest.mark.parametrize(
    ("text", "defused"),
    [
        ("does not fix #7", "does not fix issue #7"),
        ("RESOLVES: https://example.test/a/b/issues/7", "RESOLVES: issue https://example.test/a/b/issues/7"),
        ("prefix #7 by me@example.test", "prefix #7 by me@example.test"),
    ],
)
def test_closing_words(text, defused):
    assert md.defuse(text) == defused


def test_emphasis_nested_without_end_is_shown_as_typed():
    assert md.prose(text := f"{'*' * 3000}a{'*' * 3000}") == md.fenced(text)
