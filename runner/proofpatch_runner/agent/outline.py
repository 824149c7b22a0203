"""The definitions in a source file, or the headings of a document."""

import re
from dataclasses import dataclass

from ast_grep_py import SgNode, SgRoot

_SCRIPT = ["function_declaration", "generator_function_declaration", "class_declaration", "method_definition"]
_TYPED_SCRIPT = [*_SCRIPT, "interface_declaration", "type_alias_declaration", "enum_declaration"]
_OBJECT_ORIENTED = ["class_declaration", "interface_declaration", "enum_declaration", "method_declaration"]
_DEFINITIONS = {
    "python": (".py .pyi", ["function_definition", "class_definition"]),
    "javascript": (".js .jsx .mjs .cjs", _SCRIPT),
    "typescript": (".ts .mts .cts", _TYPED_SCRIPT),
    "tsx": (".tsx", _TYPED_SCRIPT),
    "go": (".go", ["function_declaration", "method_declaration", "type_spec"]),
    "rust": (".rs", ["function_item", "struct_item", "enum_item", "trait_item", "mod_item"]),
    "java": (".java", _OBJECT_ORIENTED),
    "csharp": (".cs", _OBJECT_ORIENTED),
    "php": (".php", [*_OBJECT_ORIENTED, "function_definition"]),
    "ruby": (".rb", ["method", "singleton_method", "class", "module"]),
    "c": (".c", ["function_definition"]),
    "cpp": (".h .cc .cpp .hpp", ["function_definition", "class_specifier"]),
}
_LANGUAGES = {suffix: language for language, (suffixes, _) in _DEFINITIONS.items() for suffix in suffixes.split()}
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
    return _nested(_nodes(text, language)) if (language := language_of(path)) else []


def language_of(path: str) -> str | None:
    return _LANGUAGES.get(path[path.rfind(".") :])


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


def _nodes(text: str, language: str) -> list[SgNode]:
    root, (_, kinds) = SgRoot(text, language).root(), _DEFINITIONS[language]
    nodes = root.find_all(any=[{"kind": kind} for kind in kinds])
    if "function_declaration" in kinds and language != "go":
        functions = root.find_all(any=[{"kind": "arrow_function"}, {"kind": "function_expression"}])
        holders = (function.parent() for function in functions)
        nodes += [node for node in holders if node and node.kind() in ("variable_declarator", "assignment_expression")]
    return sorted(nodes, key=lambda node: node.range().start.index)


def _nested(nodes: list[SgNode]) -> list[Definition]:
    found: list[Definition] = []
    enclosing: list[int] = []
    for node in nodes:
        if name := node.field("name") or node.field("left") or node.field("declarator"):
            span = node.range()
            enclosing = [end for end in enclosing if end > span.start.index]
            label = name.text().partition("(")[0].strip("*& ")
            found.append(Definition(label, span.start.line + 1, span.end.line + 1, len(enclosing)))
            enclosing.append(span.end.index)
    return found


def _headings(text: str) -> list[Definition]:
    found, line, position = [], 1, 0
    for match in _HEADING.finditer(text):
        line, position = line + text.count("\n", position, match.start()), match.start()
        found.append(Definition((match[2] or match[3])[:80], line, line, len(match[1] or "#") // 3))
    return found
