"""Whether a test asserts anything about what the code does."""

import re
from collections.abc import Callable, Iterator, Sequence

from proofpatch_runner.verify.grammar import Node, family_of, find, parse, text_of
from proofpatch_runner.verify.outline import Definition, words

_KINDS = {
    "python": ("assert_statement", "raise_statement", "call"),
    "javascript": ("throw_statement", "call_expression", "member_expression"),
    "go": ("call_expression",),
}
# Reaching one of these is the failure, so its arguments do not matter.
_FAILS = re.compile(r"(?!fmt\.|err|log)(.*\.)?(fail|Error|Errorf|Fatal|Fatalf|Fail|FailNow|exit)|panic|reject")
_ASSERTS = re.compile(
    r"""(.*\.)?_?(?i:assert|expect|verify|check|should|ensure|must|compare)\w*(\..*)?
      | (.*\.)?(raises|warns|deprecated_call|fnmatch_lines|failUnless\w*|failIf\w*) | So
      | require\.\w+ | \w+(\.Require\(\))?\.(Equal|NotEqual|NoError|True|False|Nil|NotNil|Contains|Len|Empty)\w*
      | (not)?((deep|Deep)?(strict|Strict|Loose)?[eE]quals?) | ok | throws | rejects | match
      | (?!fmt)(\w{0,2}t\d?|test|is|c)\.
        (?i:not|does|deep|strict|loose|equal|ok|true|false|throws|rejects|match|same|is|if|error|has|snap|like|no)\w*
    """,
    re.VERBOSE | re.DOTALL,
)
# Others look at something besides their arguments, as a mock's `assert_called_once()` does.
_PLAIN_ASSERTION = re.compile(
    r"(?!.*((?i:raises|warns|logs|queries)|\.assert_))"
    r"(self\.assert\w*|assert|(expect\(|(assert|require|\w{0,2}t)\.).*|ok|\w*[eE]qual)",
    re.DOTALL,
)
_OWN_FUNCTION = re.compile(r"((?:self|cls|this|s|\w*(?:helper|util|common|support)\w*)\.)?(\w+)")
_LITERALS = re.compile(
    r"""(["'`])(?:\\.|(?!\1|\$?\{).)*\1|\b(?:\d[\w.]*|[Tt]rue|[Ff]alse|None|null|nil|not|is|in|and|or|t)\b"""
)
_ALWAYS_TRUE = re.compile(r"(?:\bor True|\|\| true|\bor 1)\s*\)*$|^\(*\s*(?:True or|true \|\|)|, object\)$")
_SAME_SIDES = re.compile(r"\(*(.+?)\s*(?:===?|\bis\b|[<>]=)\s*\1\)*", re.DOTALL)
# Whether two objects that were made alike are equal, or are one, is up to the code.
_TWO_OBJECTS = re.compile(r" (new )?(\w+\.)*[A-Z]\w*\(|\) is |assertIs .*\)$")
_ONLY_EXISTS = re.compile(r"(?:hasattr|callable)\(.*\)|typeof [\w.]+(?: ===? .function.)?", re.DOTALL)
_IS_SOMETHING = re.compile(r"(\w+)[\w.]*(?: is not None| !==? (?:undefined|null|nil))?")
_EXISTENCE = re.compile(r".*(IsNotNone|toBeDefined|toBeTruthy|NotNil|\.ok|^assert)$", re.DOTALL)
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
    return any(
        _is_assertion(node, path, code, helpers, depth) and _can_fail_the_test(node)
        for node in find(root, *_KINDS[family])
    )


def checks_existence(code: str) -> bool:
    return bool(re.search(r"hasattr|callable|typeof|toBeDefined", code))


def _is_assertion(node: Node, path: str, code: str, helpers: Helpers, depth: int) -> bool:
    match node.kind():
        case "assert_statement":
            condition = node.child(1)
            return bool(condition and condition.kind() != "tuple" and _tells("assert", [condition.text()], code))
        case "raise_statement" | "throw_statement":
            return not re.search("Skip|NotImplemented", node.text())
        case "member_expression":  # as in chai's `expect(x).to.be.true`
            subject = text_of(node, "object").removeprefix("expect")
            return text_of(node, "property") in ("to", "should") and _varies(subject, code)
    callee, arguments = text_of(node, "function"), _named_children(node.field("arguments"))
    own = _OWN_FUNCTION.fullmatch(callee)
    called = helpers(own[2]) if own else []
    handed_over = [found for argument in arguments if argument.isidentifier() for found in helpers(argument)]
    others = [found.text for found in (*called, *handed_over) if found.text != code]
    if depth and any(asserts_something(path, text, helpers, depth - 1) for text in others):
        return True
    return not called and _is_known_assertion(node, callee, arguments, code)


def _is_known_assertion(call: Node, callee: str, arguments: Sequence[str], code: str) -> bool:
    if _FAILS.fullmatch(callee):
        return True
    if callee == "expect" or ".to." in callee:  # the matcher decides
        return False
    if _ASSERTS.fullmatch(callee) or callee.startswith("expect("):
        return _tells(callee, [*_subjects(call), *arguments], code)
    if callee.endswith(("simplefilter", "filterwarnings")):
        return "error" in "".join(arguments)
    # A helper that we cannot see, but that has the test itself in hand, is there to fail it.
    has_the_test = arguments[:1] in (["t"], ["st"], ["self"]) or re.fullmatch(r"self\.\w+", callee)
    return bool(has_the_test) and not re.search(r"^(super|[gs]etattr|type)$|subTest|addCleanup|skipTest", callee)


def _subjects(call: Node) -> Iterator[str]:
    """The `x` of `expect(x).not.toBe(y)`."""
    node = call.field("function")
    while node:
        yield from _named_children(node.field("arguments"))
        node = node.field("object") or node.field("function") or node.field("operand")


def _tells(callee: str, arguments: Sequence[str], code: str) -> bool:
    """False for an assertion that holds whatever the code does, or as soon as a name exists."""
    varying = [argument for argument in arguments if _varies(argument, code)]
    if not varying:
        always_fails = arguments[:1] in (["False"], ["0"]) and callee == "assert"
        return always_fails or not _PLAIN_ASSERTION.fullmatch(callee)
    first = varying[0]
    has_same_sides = varying[1:2] == [first] or _SAME_SIDES.fullmatch(first)
    if _ALWAYS_TRUE.search(first) or (has_same_sides and not _TWO_OBJECTS.search(f"{callee} {first}")):
        return False
    name = _IS_SOMETHING.fullmatch(first) if _EXISTENCE.fullmatch(callee) else None
    only_imported = name and name[1] not in ("self", "this") and _uses_of(name[1], code) == 1
    return not (only_imported or _ONLY_EXISTS.fullmatch(first))


def _varies(expression: str, code: str) -> bool:
    def is_constant(name: str) -> bool:
        given = re.search(rf"\b{re.escape(name)} :?= ([^;\n]+)", code)
        return bool(given and _LITERALS.fullmatch(given[1]) and _uses_of(name, code) == 2)

    return not all(map(is_constant, words(_LITERALS.sub("", expression))))


def _uses_of(name: str, code: str) -> int:
    return len(re.findall(rf"(?<![\w$]){re.escape(name)}\b", re.sub(r".*\b(import |require\().*", "", code)))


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
