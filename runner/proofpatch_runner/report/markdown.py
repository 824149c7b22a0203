"""Puts text from models, logs and issues into GitHub-flavoured Markdown, where it can do nothing."""

import re
import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

_CLOSING = re.compile(
    r"(?<![a-z])((?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)[\s:*_]*)(?=(?:[\w.-]+/[\w.-]+)?#\d|GH-\d|https?://\S+/(?:issues|pull)/\d)",
    re.IGNORECASE,
)
_MENTION = re.compile(r"(?<![A-Za-z0-9])@(?=\w)")
_MARKUP = re.compile(r"[\\`*\[\]<>|~$&]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]|(?<=\d)(?=[.)](?: |$))(?<=^\d)")
_TICK_BOX = re.compile(r"^\\\[([ xX])\\\] ")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\x85\u2028-\u202e\u2066-\u2069]")


def defuse(text: str) -> str:
    """For titles and commit messages: no mention, and no word that closes an issue."""
    return _MENTION.sub("@\u200b", _unclosed(text))


def inline(text: str) -> str:
    """Plain text on one line."""
    return _escaped(" ".join(text.split()))


def line(text: str, size: int = 300) -> str:
    """One line, in which only code spans are markup."""
    parts = re.split(r"`([^`]+)`", " ".join(clip(text, size).split()))
    return "".join(code(part) if index % 2 else _escaped(part) for index, part in enumerate(parts))


def code(text: str) -> str:
    text = " ".join(_unclosed(text).splitlines()).strip() or "\u200b"
    ticks = "`" * (_longest_ticks(text) + 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def cell(markdown: str) -> str:
    """In a table, a bar ends the cell even inside code."""
    return re.sub(r"(?<!\\)\|", r"\\|", markdown)


def fenced(text: str, language: str = "") -> str:
    text = _unclosed(text)
    fence = "`" * max(_longest_ticks(text) + 1, 3)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def prose(text: str) -> str:
    """Markdown with its paragraphs, lists, emphasis and code kept. Links, images and HTML become text."""
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

    parser = MarkdownIt("commonmark", {"html": False}).disable(["link", "image", "autolink", "reference", "entity"])
    try:
        return _rewritten(SyntaxTreeNode(parser.parse(_unclosed(text))))
    except RecursionError:  # the parser puts no limit on nested emphasis
        return fenced(text)


def clip(text: str, size: int) -> str:
    """At most about `size` bytes, cut at the end of a line or a word where there is one nearby."""
    if len(encoded := text.encode(errors="replace")) <= size:
        return text
    kept = encoded[:size].decode(errors="ignore")
    ends = (end for separator in "\n " if (end := kept.rfind(separator)) > len(kept) * 0.7)
    return kept[: next(ends, len(kept))] + " [...]"


def within(size: int, items: Iterable[str], total: int, separator: str = "\n") -> str:
    """As many of `total` finished pieces of Markdown as fit, and a count of the rest."""
    kept = []
    for item in items:
        if (size := size - len(item.encode(errors="replace")) - len(separator)) < 0:
            break
        kept.append(item)
    rest = f"\n\n{total - len(kept)} more in the full record." if len(kept) < total else ""
    return (separator.join(kept) + rest).strip()


def details(summary: str, markdown: str) -> str:
    """The summary is ours, not a user's."""
    return f"<details><summary>{summary}</summary>\n\n{markdown}\n\n</details>"


def _rewritten(node: "SyntaxTreeNode") -> str:
    parts = [_rewritten(child) for child in node.children]
    match node.type:
        case "text":
            return _escaped(node.content)
        case "code_inline":
            return code(node.content)
        case "softbreak" | "hardbreak":
            return "\n"
        case "fence" | "code_block":
            return fenced(node.content, "".join(re.findall(r"^(?:python|js|ts|go|sh|bash|diff|json|yaml)$", node.info)))
        case "strong" | "heading" | "em":
            mark = "*" if node.type == "em" else "**"
            return f"{mark}{''.join(parts)}{mark}"
        case "bullet_list" | "ordered_list":
            marks = [f"{n}. " if node.type == "ordered_list" else "- " for n in range(1, len(parts) + 1)]
            return "\n".join(m + textwrap.indent(p, " " * len(m))[len(m) :] for m, p in zip(marks, parts, strict=True))
        case "list_item":
            return _TICK_BOX.sub(r"[\1] ", "\n\n".join(parts))
        case "root" | "blockquote":
            return "\n\n".join(parts)
    return "".join(parts)


def _escaped(text: str) -> str:
    return _MARKUP.sub(lambda match: "\\" + match[0], defuse(text))


def _unclosed(text: str) -> str:
    """Code is no refuge: a squash merge turns the body into a commit message, where keywords act."""
    return _CLOSING.sub(r"\1issue ", _CONTROL.sub("\ufffd", text.replace("\r\n", "\n")))


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
