"""GitHub Markdown as a reader sees it. What the person who approved a text could not see must not reach the model."""

import re
from collections.abc import Iterator
from itertools import groupby

from markdown_it import MarkdownIt

_CODE_SPAN = r"(?<![`\\])(?P<ticks>`+)(?!`)(?:(?!\n[ \t]*\n).){1,2000}?(?<!`)(?P=ticks)(?!`)"
_SMUGGLED = re.compile("[\u202a-\u202e\u2066-\u2069\U000e0000-\U000e0fff]")
_HIDDEN = re.compile(
    "|".join(
        [
            f"(?P<keep>{_CODE_SPAN})",
            r"<!--.*?(?:-->|\Z)",
            r"<\?.*?(?:\?>|\Z)|<!\[CDATA\[.*?(?:\]\]>|\Z)|<![A-Z][^>]*>",
            r"(?P<tag></?[a-z][a-z0-9-]*)(?:\s+[\w:-]+(?:\s*=\s*(?:\"[^\"]*\"|'[^']*'|[^\s\"'<>]+))?)+\s*/?>",
            r"(?<=!\[)[^\[\]]*(?=\][(\[])",  # an image's alternative text
            r"(?P<link>\]\([^\s()]*)\s+(?:\"[^\"]*\"|'[^']*')(?=\s*\))",  # a link's title
            "[\u00ad\u200b\u200e\u200f\u2060-\u2064\ufeff]",
        ]
    ),
    re.DOTALL | re.IGNORECASE,
)
_ENCLOSING_TAG = re.compile(r"<(/?)(?:blockquote|code|details|pre)\b", re.IGNORECASE)


def plain(title: str) -> str:
    """A title is not Markdown, so only invisible characters can hide in it."""
    return _SMUGGLED.sub("", title)


def visible(text: str) -> str:
    """`text` without comments, attributes, titles and invisible characters. Code stays as it is."""
    lines = _SMUGGLED.sub("", re.sub(r"\r\n?", "\n", text)).split("\n")
    parser, code = MarkdownIt("commonmark", {"inline_definitions": True}).disable("inline"), set[int]()
    for token in parser.parse("\n".join(lines)):
        first, end = token.map or (0, 0)
        if token.type in ("fence", "code_block"):
            code.update(range(first, end))
            if " " in token.info.strip():
                lines[first] = lines[first].replace(token.info, token.info.split()[0])
        elif token.type == "definition":
            address = token.meta["url"]
            shown = f"[{token.meta['label'][:40]}]: {address}" if address.startswith("http") else ""
            lines[first:end] = [shown, *[""] * (end - first - 1)]
    parts = []
    for is_code, numbers in groupby(range(len(lines)), code.__contains__):
        part = "\n".join(lines[number] for number in numbers)
        parts.append(part if is_code else _HIDDEN.sub(_what_shows, part))
    return "\n".join(parts).strip("\n")


def _what_shows(match: re.Match[str]) -> str:
    return f"{match['tag']}>" if match["tag"] else match["keep"] or match["link"] or ""


def own_lines(text: str) -> Iterator[int]:
    """The numbers of the lines that open with the writer's own words: not quoted, listed, folded away or code."""
    enclosed = 0
    tokens = MarkdownIt("commonmark").disable("inline").parse(text)
    for opener, token in zip([None, *tokens], tokens, strict=False):
        top_level = token.type == "inline" and token.level == 1 and opener and not opener.markup.startswith("#")
        if token.map and (top_level or token.type == "html_block"):
            prose = re.sub(_CODE_SPAN, lambda span: re.sub(r"[^\n]", "`", span[0]), token.content, flags=re.DOTALL)
            for number, line in enumerate(prose.split("\n"), token.map[0]):
                if top_level and not enclosed and not line.startswith("`"):
                    yield number
                for closing in _ENCLOSING_TAG.findall(line):
                    enclosed = max(0, enclosed + (-1 if closing else 1))
