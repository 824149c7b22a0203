"""The tests, functions and imports of a Python, JavaScript or Go file."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from proofpatch_runner.verify.grammar import Node, family_of, find, lines_of, parse, text_of

_JS_TEST = re.compile(r"(?:[xf]?it|x?test|tape|specify|\w+\.test)(?:\.\w+)*(?:[(`].*)?", re.DOTALL)
_JS_GROUP = re.compile(r"(?:[xf]?describe|context|suite)\b")
_JS_FUNCTIONS = ("arrow_function", "function_expression")
_PLACEHOLDER = re.compile(r"\$\{.*?\}|\$[\w.]+|%[a-z#]")
_WORD = re.compile(r"[A-Za-z_$][\w$]*")

Kind = Literal["test", "function", "import"]


class Definition(NamedTuple):
    kind: Kind
    scope: str
    """The classes or groups around it."""
    name: str
    lines: tuple[int, int]
    text: str = ""
    own_text: str = ""
    """Without blank lines, or the tests inside it."""

    @property
    def key(self) -> tuple[str, str, str]:
        return self.kind, self.scope, self.name


@dataclass(frozen=True)
class Outline:
    definitions: Sequence[Definition] = field(default_factory=tuple)
    rest: str = ""
    """The lines that belong to no definition."""

    def of_kind(self, kind: Kind) -> list[Definition]:
        return [definition for definition in self.definitions if definition.kind == kind]

    def named(self, name: str) -> list[Definition]:
        """A title can be a template, such as `adds ${a}` or `adds %i`."""
        return self._by_name.get(name) or [test for pattern, test in self._templates if pattern.fullmatch(name)]

    def callables(self, name: str) -> list[Definition]:
        """What a call of that name may reach. In JavaScript, a test's name is only its title."""
        found = self._by_name.get(name, [])
        return [each for each in found if each.kind == "function" or name.lower().startswith("test_")]

    def differing_from(self, other: "Outline") -> list[Definition]:
        """Definitions that the other lacks, or has in another form."""
        return [
            definition
            for definition in self.definitions
            if self.forms[definition.key] != other.forms.get(definition.key)
        ]

    @cached_property
    def forms(self) -> Mapping[tuple[str, str, str], list[str]]:
        forms = defaultdict(list)
        for definition in self.definitions:
            forms[definition.key].append(definition.own_text)
        return dict(forms)

    @cached_property
    def _by_name(self) -> Mapping[str, list[Definition]]:
        by_name = defaultdict(list)
        for definition in self.definitions:
            by_name[definition.name].append(definition)
        return dict(by_name)

    @cached_property
    def _templates(self) -> list[tuple[re.Pattern[str], Definition]]:
        parts = ((_PLACEHOLDER.split(test.name), test) for test in self.of_kind("test"))
        return [(re.compile(".*".join(map(re.escape, fixed[:6]))), test) for fixed, test in parts if len(fixed) > 1]


def outline(path: str, content: bytes) -> Outline:
    lines = content.decode("utf-8-sig", "replace").split("\n")
    finder = {"python": _python, "javascript": _javascript, "go": _go}.get(family_of(path) or "")
    root = parse(path, content) if finder else None
    found = sorted(finder(root), key=lambda definition: definition.lines[0]) if finder and root else []
    owners = [-1] * len(lines)
    for number, definition in enumerate(found):
        first, last = definition.lines
        if definition.kind == "test" or owners[first - 1] < 0:
            owners[first - 1 : last] = [number] * (last - first + 1)
    owned = defaultdict(list)
    for owner, line in zip(owners, lines, strict=False):
        if line.strip():
            owned[owner].append(line.rstrip())
    texts = ("\n".join(lines[definition.lines[0] - 1 : definition.lines[1]]) for definition in found)
    definitions = [
        definition._replace(text=text, own_text="\n".join(owned[number]))
        for number, (definition, text) in enumerate(zip(found, texts, strict=True))
    ]
    return Outline(definitions, "\n".join(owned[-1]))


def words(text: str) -> set[str]:
    return set(_WORD.findall(text))


def _python(root: Node) -> Iterator[Definition]:
    for node in find(root, "function_definition", "import_statement", "import_from_statement"):
        around = node.ancestors()
        if any(outer.kind() == "function_definition" for outer in around):
            continue
        if node.kind() != "function_definition":
            yield Definition("import", "", "", lines_of(node))
            continue
        name = text_of(node, "name")
        classes = [text_of(outer, "name") for outer in reversed(around) if outer.kind() == "class_definition"]
        whole = around[0] if around[0].kind() == "decorated_definition" else node
        yield Definition("test" if name.startswith("test") else "function", ".".join(classes), name, lines_of(whole))


def _go(root: Node) -> Iterator[Definition]:
    for node in root.children():
        if node.kind() == "import_declaration":
            yield Definition("import", "", "", lines_of(node))
        elif name := text_of(node, "name"):
            kind: Kind = "test" if re.match(r"(Test(?!Main$)|Example|Fuzz)", name) else "function"
            yield Definition(kind, text_of(node, "receiver"), name, lines_of(node))


def _javascript(root: Node) -> Iterator[Definition]:
    kinds = ("call_expression", "function_declaration", "method_definition", "import_statement", *_JS_FUNCTIONS)
    for node in find(root, *kinds):
        parent = node.parent() or root
        if node.kind() == "import_statement":
            yield Definition("import", "", "", lines_of(node))
        elif node.kind() != "call_expression":
            name = text_of(node, "name") or text_of(parent, "name") or text_of(parent, "left") or text_of(parent, "key")
            if name:
                yield Definition("function", "", name.rpartition(".")[2], lines_of(node))
        elif text_of(node, "function") == "require":
            yield Definition("import", "", "", lines_of(parent if parent.kind() == "variable_declarator" else node))
        elif _JS_TEST.fullmatch(text_of(node, "function")) and (title := _title(node)) is not None:
            groups = [outer for outer in reversed(node.ancestors()) if _JS_GROUP.match(text_of(outer, "function"))]
            yield Definition("test", " > ".join(_title(group) or "" for group in groups), title, lines_of(node))


def _title(call: Node) -> str | None:
    """Of a call such as `test("title", body)`."""
    arguments = call.field("arguments")
    given = [argument for argument in arguments.children() if argument.is_named()] if arguments else []
    if len(given) < 2 or not arguments or arguments.kind() != "arguments":
        return None
    if given[0].kind() in ("string", "template_string"):
        return re.sub(r"\\(\W)", r"\1", given[0].text()[1:-1])
    return "${}" if given[-1].kind() in _JS_FUNCTIONS else None
