"""Parses code on the host, without running it."""

from ast_grep_py import SgNode, SgRoot

_SIZE_LIMIT = 5 * 2**20
_LANGUAGES = {
    "python": "py pyi",
    "javascript": "js cjs mjs jsx",
    "typescript": "ts cts mts",
    "tsx": "tsx",
    "go": "go",
    "rust": "rs",
    "java": "java",
    "ruby": "rb",
    "php": "php",
    "csharp": "cs",
    "c": "c",
    "cpp": "h cc cpp hpp",
    "bash": "sh",
}
_BY_SUFFIX = {suffix: language for language, suffixes in _LANGUAGES.items() for suffix in suffixes.split()}

Node = SgNode


def language_of(path: str) -> str | None:
    return _BY_SUFFIX.get(path.rpartition(".")[2])


def family_of(path: str) -> str | None:
    """Its language, with TypeScript counted as JavaScript."""
    language = language_of(path)
    return "javascript" if language in ("typescript", "tsx") else language


def parse(path: str, content: bytes) -> Node | None:
    """None for a language that we do not know."""
    language = language_of(path)
    if not language or len(content) > _SIZE_LIMIT:
        return None
    return parse_as(language, content.decode("utf-8-sig", "replace"))


def parse_as(language: str, text: str) -> Node:
    return SgRoot(text, language).root()


def find(node: Node, *kinds: str) -> list[Node]:
    return node.find_all(any=[{"kind": kind} for kind in kinds])


def text_of(node: Node, field: str) -> str:
    child = node.field(field)
    return child.text() if child else ""


def lines_of(node: Node) -> tuple[int, int]:
    span = node.range()
    return span.start.line + 1, span.end.line + 1


def first_fault(root: Node) -> str | None:
    """The parser marks what it could not read, and makes up an empty token for what it missed."""
    for node in root.find_all(pattern="$$NODE", any=[{"kind": "ERROR"}, {"regex": "^$"}]):
        if node.kind() == "ERROR":
            return f"line {lines_of(node)[0]}: invalid syntax"
        if node.parent() and not node.is_named():
            return f"line {lines_of(node)[0]}: missing {node.kind()}"
    return None
