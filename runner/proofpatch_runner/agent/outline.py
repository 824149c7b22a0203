"""The definitions in a source file, or the headings of a document."""

import re
from dataclasses import dataclass

from proofpatch_runner.verify.grammar import Node, family_of, find, language_of, lines_of, parse_as

_SCRIPT = ["function_declaration", "generator_function_declaration", "class_declaration", "method_definition"]
_TYPED_SCRIPT = [*_SCRIPT, "interface_declaration", "type_alias_declaration", "enum_declaration"]
_OBJECT_ORIENTED = ["class_declaration", "interface_declaration", "enum_declaration", "method_declaration"]
_DEFINITIONS = {
    "python": ["function_definition", "class_definition"],
    "javascript": _SCRIPT,
    "typescript": _TYPED_SCRIPT,
    "tsx": _TYPED_SCRIPT,
    "go": ["function_declaration", "method_declaration", "type_spec"],
    "rust": ["function_item", "struct_item", "enum_item", "trait_item", "mod_item"],
    "java": _OBJECT_ORIENTED,
    "csharp": _OBJECT_ORIENTED,
    "php": [*_OBJECT_ORIENTED, "function_definition"],
    "ruby": ["method", "singleton_method", "class", "module"],
    "c": ["function_definition"],
    "cpp": ["function_definition", "class_specifier"],
}
_HEADING = re.compile(r"^(#{1,3}) +(.+)$|^(\S.*)\n(?:={3,}|-{3,})$", re.MULTILINE)


@dataclass(frozen=True)
class Definition:
    name: str
    first: int
    last: int
    depth: int


def definitions(path: str, text: str) -> list[Definition]:
    """In the order of the file. Empty for a language that we do not know."""
    if path.endswith((".md", ".rst")):
        return _headings(text)
    return _nested(_nodes(path, text)) if has_definitions(path) else []


def has_definitions(path: str) -> bool:
    return language_of(path) in _DEFINITIONS


def outline(found: list[Definition], characters: int) -> str:
    """Inner definitions give way first."""
    for depth in range(max(definition.depth for definition in found), -1, -1):
        text = "".join(
            f"{', ' if definition.depth else chr(10)}{definition.first} {definition.name}"
            for definition in found
            if definition.depth <= depth
        ).strip(", \n")
        if len(text) <= characters:
            return text
    return text[:characters].rpartition("\n")[0] + "\n..."


def _nodes(path: str, text: str) -> list[Node]:
    root = parse_as(language := language_of(path) or "", text)
    nodes = find(root, *_DEFINITIONS[language])
    if family_of(path) == "javascript":
        holders = (function.parent() for function in find(root, "arrow_function", "function_expression"))
        nodes += [node for node in holders if node and node.kind() in ("variable_declarator", "assignment_expression")]
    return sorted(nodes, key=lambda node: node.range().start.index)


def _nested(nodes: list[Node]) -> list[Definition]:
    found: list[Definition] = []
    enclosing: list[int] = []
    for node in nodes:
        if name := node.field("name") or node.field("left") or node.field("declarator"):
            span = node.range()
            enclosing = [end for end in enclosing if end > span.start.index]
            label = name.text().partition("(")[0].strip("*& ")
            found.append(Definition(label, *lines_of(node), len(enclosing)))
            enclosing.append(span.end.index)
    return found


def _headings(text: str) -> list[Definition]:
    found, line, position = [], 1, 0
    for match in _HEADING.finditer(text):
        line, position = line + text.count("\n", position, match.start()), match.start()
        found.append(Definition((match[2] or match[3])[:80], line, line, len(match[1] or "#") // 3))
    return found
