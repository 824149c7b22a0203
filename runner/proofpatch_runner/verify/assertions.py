"""Whether a test asserts anything about what the code does."""

import re
from collections.abc import Callable, Iterator, Sequence

from proofpatch_runner.verify.grammar import Node, family_of, find, parse, text_of
from proofpatch_runner.verify.outline import Definition

_KINDS = {
    "python": ("assert_statement", "raise_statement", "call"),
    "javascript": ("throw_statement", "call_expression", "member_expression"),
    "go": ("call_expression",),
}
# Reaching one of these is the failure, so its arguments do not matter.
_FAILS = re.compile(r"(.*\.)?(fail|Error|Errorf|Fatal|Fatalf|Fail|FailNow|exit)|panic|reject")
_ASSERTS = re.compile(
    r"""(.*\.)?_?(?i:assert|expect|verify|check|should|ensure|must|compare)\w*(\..*)?
      | (.*\.)?(raises|warns|deprecated_call|fnmatch_lines|failUnless\w*|failIf\w*) | require\.\w+ | So
      | (not)?((deep|Deep)?(strict|Strict|Loose)?[eE]quals?) | ok | throws | rejects | match
      | (\w{0,2}t\d?|test|is|c)\.(?!end$|plan$|pass$|test$|comment$|teardown$|diagnostic$|skip|todo$|mock|after|before)
        (?i:not|does|deep|strict|loose|equal|ok|true|false|throws|rejects|match|same|is|if|error|has|snapshot|like|regex|no)\w*
    """,
    re.VERBOSE | re.DOTALL,
)
_LITERALS = re.compile(
    r"""(["'`])(?:\\.|(?!\1|\$?\{).)*\1|\b(?:\d[\w.]*|[Tt]rue|[Ff]alse|None|null|nil|not|is|in|and|or|t)\b"""
)
_ALWAYS_TRUE = re.compile(r"(?:\bor True|\|\| true|\bor 1)\s*\)*$|^\(*\s*(?:True or|true \|\|)")
_SAME_SIDES = re.compile(r"\(*(.+?)\s*(?:===?|\bis\b|[<>]=)\s*\1\)*", re.DOTALL)
_ONLY_EXISTS = re.compile(r"(?:hasattr|callable)\(.*\)|typeof [\w.]+(?: ===? .function.)?", re.DOTALL)
_IS_SOMETHING = re.compile(r"(\w+)[\w.]*(?: is not None| !==? (?:undefined|null|nil))?")
_EXISTENCE = re.compile(r".*(IsNotNone|toBeDefined|toBeTruthy|NotNil|\.ok|^assert)$", re.DOTALL)
_READS_CODE = re.compile(
    r"\bgetsource\(|\b(?:open|Path|readFileSync|ReadFile)\([^\n]*(?:\.(?:py|[cm]?[jt]s|go)[\"']|__file__\))"
)
_NEVER = re.compile(r"\(?(False|false|0)\)?")
_CATCHES_ASSERTIONS = re.compile(r"except\s*(:|[^:]*\b(Exception|BaseException|AssertionError)\b)|catch\b")
_DEPTH = 4

Helpers = Callable[[str], Sequence[Definition]]
"""The test code's own functions of a name."""


def asserts_something(path: str, code: str, helpers: Helpers, depth: int = _DEPTH) -> bool:
    """True also for a language that we cannot read."""
    family = family_of(path) or ""
    if family not in _KINDS or re.search(r"^\s*// (Unordered o|O)utput:", code, re.MULTILINE):
        return True
    indented = family == "python" and code[:1].isspace()
    root = parse(path, (f"class _:\n{code}" if indented else code).encode())
    if not root:
        return True
    if (
        depth == _DEPTH
        and _READS_CODE.search(code)
        and not re.search(r"tmp|temp|fixture|testdata|\bdata\b", code, re.IGNORECASE)
    ):
        return False
    return any(
        _is_assertion(node, path, code, helpers, depth) and _can_fail_the_test(node)
        for node in find(root, *_KINDS[family])
    )


def _is_assertion(node: Node, path: str, code: str, helpers: Helpers, depth: int) -> bool:
    match node.kind():
        case "assert_statement":
            return _tells("assert", _named_children(node)[:1], code)
        case "raise_statement" | "throw_statement":
            return not re.search("Skip|NotImplemented", node.text())
        case "member_expression":  # as in chai's `expect(x).to.be.true`
            return text_of(node, "property") in ("to", "should") and bool(
                _LITERALS.sub("", text_of(node, "object")).strip("expct() ")
            )
    callee = text_of(node, "function")
    arguments = _named_children(node.field("arguments"))
    own = re.fullmatch(r"(?:(?:self|cls|this|s)\.)?(\w+)", callee)
    if own and (defined := [found for found in helpers(own[1]) if found.text != code]):
        return bool(depth) and any(asserts_something(path, found.text, helpers, depth - 1) for found in defined)
    if _FAILS.fullmatch(callee) and not callee.startswith(("fmt.", "err.", "errors.", "log")):
        return True
    if callee == "expect" or ".to." in callee:  # the matcher decides
        return False
    if _ASSERTS.fullmatch(callee) or callee.startswith("expect("):
        return _tells(callee, [*_subjects(node), *arguments], code)
    return _hands_over(callee, arguments)


def _hands_over(callee: str, arguments: Sequence[str]) -> bool:
    """A helper from elsewhere that is given the test itself is there to fail it."""
    return (
        bool(arguments) and arguments[0] in ("t", "st", "self") and not re.match(r"super|setattr|getattr|type", callee)
    )


def _subjects(call: Node) -> Iterator[str]:
    """The `x` of `expect(x).not.toBe(y)`."""
    node = call.field("function")
    while node:
        yield from _named_children(node.field("arguments"))
        node = node.field("object") or node.field("function") or node.field("operand")


def _tells(callee: str, arguments: Sequence[str], code: str) -> bool:
    """False for an assertion that holds whatever the code does, or as soon as a name exists."""
    varying = [argument for argument in arguments if re.search(r"\w", _LITERALS.sub("", argument))]
    if not varying:
        asks_an_object = not re.match(r"(self|assert|expect|require|\w{0,2}t)\b", callee)
        return (
            asks_an_object
            or bool(re.search("(?i)raises|warns|logs|queries", callee))
            or arguments[:1] in (["False"], ["0"])
        )
    first = varying[0]
    if (
        varying[1:2] == [first]
        or _ALWAYS_TRUE.search(first)
        or _SAME_SIDES.fullmatch(first)
        or _ONLY_EXISTS.fullmatch(first)
    ):
        return False
    name = _IS_SOMETHING.fullmatch(first) if _EXISTENCE.fullmatch(callee) else None
    return (
        not name
        or len(re.findall(rf"\b{name[1]}\b", re.sub(r".*\b(import |require\().*", "", code))) > 1
        or name[1] in ("self", "this")
    )


def _can_fail_the_test(node: Node) -> bool:
    for outer in node.ancestors():
        if outer.kind() == "if_statement" and _NEVER.fullmatch(text_of(outer, "condition")):
            return False
        if outer.kind() == "try_statement" and _swallows(node.next_all()):
            return False
        if any(earlier.kind() == "return_statement" for earlier in node.prev_all()):
            return False
        node = outer
    return True


def _swallows(clauses: Sequence[Node]) -> bool:
    handlers = "".join(clause.text() for clause in clauses if _CATCHES_ASSERTIONS.match(clause.text()))
    return bool(handlers) and not re.search(r"raise|throw|fail|assert|expect|done\(\w|\bs?t\.", handlers)


def _named_children(node: Node | None) -> list[str]:
    return [child.text() for child in node.children() if child.is_named() and child.kind() != "comment"] if node else []
