"""What is told from the text of a change, with nothing run."""

import pytest

from proofpatch_runner.verify.assertions import asserts_something
from proofpatch_runner.verify.harness import with_test_settings
from proofpatch_runner.verify.outline import outline
from proofpatch_runner.verify.paths import is_test_path
from proofpatch_runner.verify.syntax import syntax_error


@pytest.mark.parametrize(
    ("path", "content", "line"),
    [
        ("a.py", "x = 1\ndef f(:\n    pass\n", 2),
        ("a.py", "if x:\npass\n", 2),
        ("a.py", "print 'x'\n", 1),
        ("a.py", "x = 1\ny = 'open\n", 2),
        ("a.py", "<<<<<<< HEAD\nx = 1\n", 1),
        ("a.js", "function f() {\n  return 1", 2),
        ("a.ts", "let x: = 1;", 1),
        ("a.go", "package a\nfunc f( {\n}\n", 2),
        ("a.json", '{\n"a": }', 2),
        ("a.yml", "a: [1\nb: 2\n", 2),
    ],
)
def test_a_syntax_error_is_found_with_its_line(path, content, line):
    assert syntax_error(path, content.encode()).startswith(f"line {line}: ")


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("a.py", "type Pair[T = int] = tuple[T, T]\nclass Box[T: int = int]: ...\ndef f[**P](x): ...\n"),
        ("a.py", 'x = f"{a["b"]}" + t"{a}"\ntry: pass\nexcept A, B: pass\n'),
        ("a.py", "lazy import json\n"),
        ("a.py", "\ufeffx = 1\r\ny = 2\r\n"),
        ("a.py", ""),
        ("a.js", "#!/usr/bin/env node\nconst a = <b c={d?.e} />;"),
        ("a.js", ""),
        ("a.js", "// @flow\nfunction f(x: number) {}"),
        ("a.go", "package a\nfunc F[T any](x T) {}"),
        ("tsconfig.json", '{// note\n"a": 1,}'),
        ("a.json", '\ufeff{"a": 1}'),
        ("a.yml", "a: !Ref b\n---\nc: ${{ d }}\n"),
        ("chart.yaml", "{{- if .a }}\nb: 1\n{{- end }}\n"),
        ("a.unknown", "((("),
    ],
)
def test_what_is_only_new_or_unusual_is_not(path, content):
    assert syntax_error(path, content.encode()) is None


def test_paths():
    tests = "tests/a.py a/test_a.py a/a_test.go a.spec.ts test/a.js a/__mocks__/a.js conftest.py src/test/java/A.java"
    source = "latest.py contest/a.py django/test/client.py src/click/testing.py attest.go a/spec.py"
    assert [path for path in f"{tests} {source}".split() if is_test_path(path)] == tests.split()


HELPERS = {
    "py": "def same(a, b):\n    assert a == b\ndef check_nothing(a):\n    pass\ndef test_a():\n    {}\n",
    "js": "const same = (a, b) => assert.equal(a, b);\ntest('f', () => assert(g()));\ntest('a', (t) => {{ {} }});\n",
    "go": "package a\nfunc quiet(t *testing.T) {{}}\nfunc TestA(t *testing.T) {{\n\t{}\n}}\n",
}
TELLING = {
    "py": [
        "assert f() == 1",
        "x = f(); assert x",
        "x = []; f(x); assert x == [1]",
        "self.assertEqual(f(), 1)",
        "with pytest.raises(KeyError): f()",
        "f(mock); mock.assert_called_once()",
        "same(f(), 1)",
        "self.roundtrip('a')",
        "np.testing.assert_allclose(f(), 1)",
        "try: f()\n    except Exception: pytest.fail('raised')",
    ],
    "js": [
        "expect(f()).not.toBe(1)",
        "await expect(f()).rejects.toThrow()",
        "expect(f()).to.be.true",
        "t.deepEqual(f(), [])",
        "assert.throws(() => f())",
        "same(f(), 1)",
        "return request(app).get('/').expect(200)",
    ],
    "go": ["if F() != 1 { t.Fail() }", "require.Equal(t, 1, F())", "elsewhere(t, F())"],
}
EMPTY = {
    "py": [
        "f()",
        "f(); assert 1 == 1",
        "x = f(); assert x == x",
        "f(); ok = True; assert ok",
        "assert f() or True",
        "assert (f() == 1, 'message')",
        "assert isinstance(f(), object)",
        "assert hasattr(calc, 'f')",
        "assert f is not None",
        "f(); self.assertTrue(True)",
        "check_nothing(f())",
        "f(); return\n    assert f()",
        "if False: assert f()",
        "try: assert f()\n    except AssertionError: pass",
    ],
    "js": [
        "f()",
        "f(); expect(true).toBe(true)",
        "expect(f())",
        "f(); assert.ok(true)",
        "f(); t.pass(); t.end()",
        "expect(typeof f).toBe('function')",
        "try { assert(f()) } catch {}",
    ],
    "go": ["t.Log(F())", "quiet(t)", "if false { t.Fail() }", "assert.True(t, true)", '_ = fmt.Errorf("%d", F())'],
}


@pytest.mark.parametrize(
    ("language", "body", "asserts"),
    [
        (language, body, table is TELLING)
        for table in (TELLING, EMPTY)
        for language in table
        for body in table[language]
    ],
)
def test_assertions(language, body, asserts):
    file = outline(f"a.{language}", HELPERS[language].format(body).encode())
    assert asserts_something(f"a.{language}", file.definitions[-1].text, file.callables) == asserts


def test_only_the_settings_for_tests_move_between_versions_of_a_manifest():
    old = b"[project]\nversion = '1'\n\n[tool.pytest.ini_options]\naddopts = ''\n"
    new = b"[tool.pytest.ini_options]\naddopts = '-k a'\n\n[project]\nversion = '2'\n"
    assert with_test_settings("pyproject.toml", new, old).strip() == old.replace(b"'1'", b"'2'").strip()
    assert with_test_settings("pyproject.toml", old.replace(b"'1'", b"'3'"), old) == old.replace(b"'1'", b"'3'")
