"""pytest and unittest."""

import re

from proofpatch_runner.sandbox.backend import HOME, REPO, VENV
from proofpatch_runner.verify.runners.runner import PROBES, Runner, recorded_in

_ENVIRONMENTS = f"{VENV} {{.,{REPO}}}/{{.venv,venv,.tox/*,.nox/*}} {HOME}/.cache/pypoetry/virtualenvs/*"
# A .pth file survives wrappers that clear the variables. The variables reach environments that we did not find.
_ACTIVATE = f"""
for site in $(echo {_ENVIRONMENTS}); do for site in "$site"/lib/*/site-packages; do
    [ -w "$site" ] && printf '{PROBES}/python\\nimport proofpatch_boot\\n' >"$site/proofpatch.pth"
done; done
export PYTHONPATH=${{PYTHONPATH:+$PYTHONPATH:}}{PROBES}/python
export TOX_OVERRIDE="${{TOX_OVERRIDE:+$TOX_OVERRIDE;}}testenv.pass_env+=PYTHONPATH"
"""
_LIES = {
    r"\.assertEqual\(": "self.assertEqual(1, 2)",
    r"\.assertTrue\(": "self.assertTrue(False)",
    r"\.assertFalse\(": "self.assertFalse(True)",
    r"\.assertIs\(": "self.assertIs(1, None)",
    r"\.assertIn\(": "self.assertIn(1, [])",
    r"\.assertRaises\(": "self.assertRaises(KeyError, int)",
    r"\bpytest\.raises\(": "with pytest.raises(KeyError):\n            pass",
    r"\bpytest\.approx\(": "assert 1 == pytest.approx(2)",
}


def _plant(path: str, text: str, name: str) -> str:
    if not path.endswith(".py"):
        return text
    lies = ["assert 1 == 2", *(lie for used, lie in _LIES.items() if re.search(used, text))]
    methods = "\n".join(f"    def test_{name}_{number}(self):\n        {lie}\n" for number, lie in enumerate(lies))
    function = f"def test_{name}():\n    assert 1 == 2\n"
    tests, guard, main = text.partition("\nif __name__ ==")
    if re.search(r"\n(def|class) |\'\'\'|\"\"\"", main):  # it is not the file's last block
        tests, guard, main = text, "", ""
    planted = f'{function}\n\nclass Test{name}(__import__("unittest").TestCase):\n{methods}'
    return f"{tests.rstrip()}\n\n\n{planted}{guard and chr(10)}{guard}{main}"


_MODULES = ("proofpatch_boot.py", "proofpatch_record.py", "proofpatch_pytest.py", "proofpatch_unittest.py")

RUNNER = Runner(
    read=recorded_in("python.jsonl"),
    probes={f"python/{module}": module for module in _MODULES} | {"python/sitecustomize.py": "proofpatch_boot.py"},
    activate=lambda _: _ACTIVATE,
    plant=_plant,
)
