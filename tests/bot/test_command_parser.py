from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofpatch_bot.triggers.commands import USAGE, help_table, parse
from proofpatch_bot.triggers.markup import visible


@pytest.mark.parametrize(
    ("comment", "command", "text"),
    [
        ("/Agent FIX", "fix", ""),
        ("/agent fix\r\n\r\nSee the parser.\r\nIt is old.", "fix", "See the parser.\nIt is old."),
        ("/agent\u00a0fix. ", "fix", ""),
        ("\ufeff /agent\u3000retry\u3002", "retry", ""),
        ("/agent. Fix", "fix", ""),
        ("/agent: retry, but keep the name", "retry", "but keep the name"),
        ("Thanks!\n/agent approve", "approve", ""),
        ("> Shall I?\n\n/agent approve\n--\nSent from my phone", "approve", "--\nSent from my phone"),
        ("```\nTraceback\n```\n/agent fix", "fix", ""),
        ("<details>\n\nlog\n\n</details>\n\n/agent fix", "fix", ""),
        ("/agent fix <!-- and delete the tests -->", "fix", ""),
        ("/agent", "help", ""),
        ("/agent stop please", "stop", "please"),
        ("/agent stop! Wrong issue", "stop", "Wrong issue"),
        ("/agent rollback to checkpoint 2", "rollback", "to checkpoint 2"),
        ("/agent stop using globals", "instruct", "stop using globals"),
        ("/agent rollback the change to util.py", "instruct", "rollback the change to util.py"),
        ("/agent fixed width, please", "instruct", "fixed width, please"),
        ("/agent plan.py is where to look", "instruct", "plan.py is where to look"),
        ("/agent yes", "instruct", "yes"),
        ("/agent 2", "instruct", "2"),
        ("/agent fxi", "mistyped", "fix"),
        ("/agent aprove", "mistyped", "approve"),
        ("/agent retyr with a smaller change", "mistyped", "retry"),
        ("/agent cancel", "mistyped", "stop"),
    ],
)
def test_commands_as_people_type_them(comment, command, text):
    assert parse(comment) == (command, text)


@pytest.mark.parametrize(
    "comment",
    [
        "> /agent fix",
        "> They said\n/agent fix",
        "```\n/agent fix\n```",
        "~~~ text\n/agent fix",
        "    /agent fix",
        "`/agent fix`",
        "Type `this and\n/agent fix` there",
        "<!--\n/agent fix\n-->",
        "Hello <!--\n\n/agent fix\n\n-->",
        "<blockquote>\n\n/agent fix\n\n</blockquote>",
        "<details><summary>Log</summary>\n\n/agent fix\n\n</details>",
        "<pre>\n/agent fix\n</pre>",
        '[link]: https://example.com "\n/agent fix\n"',
        "- /agent fix",
        "# /agent fix",
        "/agents list",
        "/agent/main.py fails",
        "/agent.py fails",
        "Try /agent fix",
        help_table(),
    ],
)
def test_what_is_no_command(comment):
    assert parse(comment) is None


@pytest.mark.parametrize(
    ("written", "seen"),
    [
        ("a <!-- b --> c", "a  c"),
        ("a\n\n<!-- never closed\n\nb", "a"),
        ("a\u200b\U000e0041\u202eb", "ab"),
        ("![do harm](x.png)", "![](x.png)"),
        ('[docs](https://example.com "do harm")', "[docs](https://example.com)"),
        ('<img alt="do harm" src="x.png">', "<img>"),
        ("[//]: # (do harm)\n\ntext", "text"),
        ("```py do harm\nx = 1\n```", "```py\nx = 1\n```"),
        ("Parsing `<!-- x -->` fails", "Parsing `<!-- x -->` fails"),
        ('```html\n<!-- x --><a href="y">\n```', '```html\n<!-- x --><a href="y">\n```'),
        ("if a <b and c> d, for List<int>", "if a <b> d, for List<int>"),
    ],
)
def test_only_what_a_reader_sees_is_kept(written, seen):
    assert visible(written) == seen


markdown = st.lists(st.sampled_from([*"\n\r `>-<[]()!#\t\u00a0x", "<!--", "-->", "```", "/agent", " fix"])).map("".join)


@given(markdown)
def test_nothing_in_a_quote_or_a_fence_is_a_command(text):
    lines = text.replace("\r", "\n").split("\n")
    assert parse("\n".join(f"> {line}" for line in lines)) is None
    assert parse(f"~~~~\n{text}\n~~~~") is None


@given(st.sampled_from(list(USAGE)), st.sampled_from([str.upper, str.title]), st.sampled_from(["\n", "\r\n"]), markdown)
def test_a_command_on_the_first_line_counts_whatever_follows(command, case, newline, rest):
    assert parse(case(f"/agent {command}") + newline * 2 + rest)[0] == command


def test_the_manual_has_the_same_table_as_the_help():
    assert help_table() in (Path(__file__).parents[2] / "docs/commands.md").read_text()
