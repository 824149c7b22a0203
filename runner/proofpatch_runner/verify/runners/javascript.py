"""node's runner, Jest, Vitest, Mocha and tape."""

import re

from proofpatch_runner.verify.runners.runner import PLANTED, Runner, recorded_in

_DECLARATION = re.compile(r"(?<![\w.])(it|test|tape|specify)(?:\.each\b|\(\s*['\"`])")
_TAPE = re.compile(r"""['"]tape['"]""")
_COMPARISON = r"(?:deep|strict|deepStrict)?[eE]quals?"
_LIES = {
    rf"(?<![\w.])((?:assert\.)?{_COMPARISON})\(": "{}(1, 2)",
    r"(?<![\w.])(assert(?:\.ok)?)\(": "{}(false)",
    r"\)\.(toBe|toEqual|toStrictEqual|to\.equal|to\.deep\.equal|to\.eql)\(": "expect(1).{}(2)",
}


def _plant(path: str, text: str, name: str) -> str:
    if not re.search(r"\.[cm]?[jt]sx?$", path) or not (declaration := _DECLARATION.search(text)):
        return text
    if _TAPE.search(text):
        methods = ["fail", *dict.fromkeys(re.findall(rf"t\.({_COMPARISON}|same)\(", text))]
        tests = [f"function (t) {{ t.{method}('{PLANTED}', 2); t.end(); }}" for method in methods]
    else:
        lies = {lie.format(used): None for pattern, lie in _LIES.items() for used in re.findall(pattern, text)}
        tests = [f"function () {{ {lie}; }}" for lie in (f"throw new Error('{PLANTED}')", *lies)]
    lines = [f"{declaration[1]}('{name} {number}', {test});" for number, test in enumerate(tests[:4])]
    return f"{text}\n/* eslint-disable */\n" + "".join(f"// prettier-ignore\n{line}\n" for line in lines)


RUNNER = Runner(
    read=recorded_in("javascript.jsonl"),
    probes={"shims/node": "node.sh", **{name: name for name in ("record.cjs", "preload.cjs", "reporter.cjs")}},
    plant=_plant,
)
