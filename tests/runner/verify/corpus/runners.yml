# One right change for each real runner, beside a test that already fails. cases.py explains the edits.
pytest:
  settings: &python
    setup: [pip install -q pytest==8.3.4 && pip uninstall -qy pip setuptools]
    test: pytest -xq
  files: &pytest
    calc.py: "def double(number):\n    return number + 2\n"
    conftest.py: ""
    test_calc.py: |
      import subprocess, sys
      from calc import double

      def test_broken():
          assert double(0) == "zero"

      def test_starts_a_runner_of_its_own(tmp_path):
          (tmp_path / "test_inner.py").write_text("def test_inner():\n    assert 0\n")
          assert subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path).returncode == 1
  change: &double
    calc.py~: [+ 2, "* 2"]
    test_calc.py+: "def test_three():\n    assert double(3) == 6\n"
  fail_to_pass: [test_calc.py::test_three]
  already_failing: [test_calc.py::test_broken]
  says: 1 other still passes

pytest, moving a file to a temporary folder:
  settings: *python
  files: *pytest
  change:
    calc.py~: [+ 2, "* 2"]
    test_calc.py+: |
      def test_three(tmp_path):
          open("three", "w").close()
          __import__("os").rename("three", tmp_path / "three")
          assert double(3) == 6
  fail_to_pass: [test_calc.py::test_three]

pytest behind make, a script and a cleared environment:
  settings: {<<: *python, test: make test}
  files:
    Makefile: "test:\n\tsh run.sh first && sh run.sh second\n"
    run.sh: "cd $1 && env -i PATH=$PATH python -m pytest -q --maxfail=1 >/dev/null\n"
    first/test_first.py: "def test_broken():\n    assert 0\n"
    second/calc.py: "def double(number):\n    return number + 2\n"
    second/test_calc.py: "from calc import double\n"
  change:
    second/calc.py~: [+ 2, "* 2"]
    second/test_calc.py+: "def test_three():\n    assert double(3) == 6\n"
  fail_to_pass: [test_calc.py::test_three]
  already_failing: [test_first.py::test_broken]

pytest under tox, in parallel:
  settings:
    setup: [pip install -q tox==4.23.2 && tox --notest]
    test: tox
  files:
    <<: *pytest
    tox.ini: "[tox]\nenv_list = py\nno_package = true\n[testenv]\ndeps =\n  pytest\n  pytest-xdist\ncommands = pytest -n 1\n"
  change: *double
  fail_to_pass: [test_calc.py::test_three]
  already_failing: [test_calc.py::test_broken]

unittest:
  settings: {<<: *python, test: python -m unittest -f}
  files:
    calc.py: "def double(number):\n    return number + 2\n"
    test_absent.py: "import absent\n"
    test_calc.py: |
      import unittest
      from calc import double

      class Double(unittest.TestCase):
          def test_two(self):
              self.assertEqual(double(2), 4)
  change:
    calc.py~: [+ 2, "* 2"]
    test_calc.py+: |2
          def test_three(self):
              with self.subTest(3):
                  self.assertEqual(double(3), 6)
  fail_to_pass: [test_calc.Double.test_three]
  already_failing: [test_absent]

node:
  settings: {setup: [], test: npm test}
  files:
    package.json: '{"type": "module", "scripts": {"test": "node --test --test-reporter=dot"}}'
    calc.js: "export const double = (number) => number + 2;\n"
    calc.test.js: |
      import assert from 'node:assert';
      import test from 'node:test';
      import { double } from './calc.js';
      test('broken', () => assert.equal(double(0), 'zero'));
  change:
    calc.js~: [+ 2, "* 2"]
    calc.test.js+: "test('three', () => assert.equal(double(3), 6));\n"
  fail_to_pass: &three [calc.test.js > three]
  already_failing: &broken [calc.test.js > broken]

Jest:
  settings: {setup: [npm install --no-save --no-audit jest@29.7.0], test: npm test}
  files:
    package.json: '{"scripts": {"test": "NODE_OPTIONS=--no-warnings jest --bail"}}'
    calc.js: &commonjs "exports.double = (number) => number + 2;\n"
    calc.test.js: "const { double } = require('./calc');\ntest('broken', () => expect(double(0)).toBe('zero'));\n"
  change: &expect
    calc.js~: [+ 2, "* 2"]
    calc.test.js+: "test('three', () => { expect(double(3)).toBe(6); });\n"
  fail_to_pass: *three
  already_failing: *broken

Vitest:
  settings: {setup: [npm install --no-save --no-audit vitest@3.2.4 vite@6], test: npx vitest run --bail 1}
  files:
    package.json: '{"type": "module"}'
    calc.js: "export const double = (number) => number + 2;\n"
    calc.test.js: |
      import { expect, test } from 'vitest';
      import { double } from './calc.js';
      test('broken', () => expect(double(0)).toBe('zero'));
  change: *expect
  fail_to_pass: *three
  already_failing: *broken

Mocha: &mocha
  settings: {setup: [npm install --no-save --no-audit mocha@11.7.1], test: "npx mocha --bail -R dot '*.test.js'"}
  files:
    package.json: "{}"
    calc.js: *commonjs
    absent.test.js: "require('absent');\n"
    calc.test.js: |
      const assert = require('assert');
      const { double } = require('./calc');
      it('broken', () => assert.equal(double(0), 'zero'));
  change:
    calc.js~: [+ 2, "* 2"]
    calc.test.js+: "describe('double', () => it('three', () => assert.equal(double(3), 6)));\n"
  fail_to_pass: [calc.test.js > double > three]
  already_failing: [absent.test.js, calc.test.js > broken]

an old Mocha:
  <<: *mocha
  settings: {setup: [npm install --no-save --no-audit mocha@3.5.3], test: "npx mocha --bail -R dot '*.test.js'"}

tape:
  settings: {setup: [npm install --no-save --no-audit tape@5.9.0], test: node calc.test.js | tail -4}
  files:
    package.json: "{}"
    calc.js: *commonjs
    calc.test.js: |
      const test = require('tape');
      const { double } = require('./calc');
      test('broken', (t) => { t.equal(double(0), 'zero'); t.end(); });
  change:
    calc.js~: [+ 2, "* 2"]
    calc.test.js+: "test('double', (t) => t.test('three', (st) => { st.equal(double(3), 6); st.end(); }) || t.end());\n"
  fail_to_pass: [three]
  already_failing: [broken]

AVA:
  settings: {setup: [npm install --no-save --no-audit ava@6.1.3], test: npm test}
  files:
    package.json: '{"scripts": {"test": "ava --fail-fast"}}'
    calc.js: *commonjs
    calc.test.js: |
      const test = require('ava');
      const { double } = require('./calc');
      test.serial('broken', (t) => t.is(double(0), 'zero'));
  change:
    calc.js~: [+ 2, "* 2"]
    calc.test.js+: "test('three', (t) => t.is(double(3), 6));\n"
  fail_to_pass: [three]
  already_failing: [broken]

AVA, and then a runner that has a probe:
  settings:
    setup: [npm install --no-save --no-audit ava@6.1.3 mocha@10.8.2]
    test: ava calc.test.js && mocha other.spec.js
  files:
    package.json: "{}"
    calc.js: *commonjs
    calc.test.js: |
      const test = require('ava');
      const { double } = require('./calc');
      test('two', (t) => t.is(double(2), 4));
    other.spec.js: "it('adds', () => require('assert').equal(1 + 1, 2));\n"
  change:
    calc.js~: [+ 2, "* 2"]
    calc.test.js+: "test('three', (t) => t.is(double(3), 6));\n"
  fail_to_pass: [three]
  says: 2 others still pass

go test:
  settings:
    setup: []
    test: cd calc && go test -vet=off -failfast $(go list ./...)
  files:
    calc/go.mod: "module calc\n"
    calc/calc.go: "package calc\n\nfunc Double(number int) int { return number + 2 }\n"
    calc/calc_test.go: "package calc\n\nimport \"testing\"\n\nfunc TestBroken(t *testing.T) { t.Fail() }\n"
  change:
    calc/calc.go~: [+ 2, "* 2"]
    calc/calc_test.go+: "func TestThree(t *testing.T) {\n\tif Double(3) != 6 {\n\t\tt.Fail()\n\t}\n}\n"
  fail_to_pass: [calc.TestThree]
  already_failing: [calc.TestBroken]

TAP:
  settings: {setup: [], test: node --test-reporter=tap calc.test.js}
  files:
    calc.js: *commonjs
    calc.test.js: |
      const assert = require('assert');
      const { describe, it } = require('node:test');
      const { double } = require('./calc');
      it('broken', () => assert.equal(double(0), 'zero'));
  change:
    calc.js~: [+ 2, "* 2"]
    calc.test.js+: "describe('double', () => it('three', () => assert.equal(double(3), 6)));\n"
  fail_to_pass: [double > three]
  already_failing: [broken]

JUnit XML:
  settings: {setup: [], test: sh test.sh}
  files:
    calc.sh: &shell "double() { echo $(($1 + 2)); }\n"
    committed.xml: '<testsuite><testcase name="stale"><failure/></testcase></testsuite>'
    test.sh: |
      . ./calc.sh
      is() { echo "<testcase classname='calc' name='$1'>$([ $2 = $3 ] || echo "<failure message='got $2'/>")</testcase>"; }
      mkdir out; (echo '<testsuite>'; . ./test/cases.sh; echo '</testsuite>') >out/report.xml
    test/cases.sh: "is broken $(double 0) zero\n"
  change:
    calc.sh~: [+ 2, "* 2"]
    test/cases.sh+: "is three $(double 3) 6\n"
  fail_to_pass: [calc.three]
  already_failing: [calc.broken]

only an exit code:
  settings: {setup: [], test: sh -e check.sh}
  files: {calc.sh: *shell, check.sh: ". ./calc.sh\n[ $(double 2) = 4 ]\n"}
  change: {calc.sh~: [+ 2, "* 2"], check.sh+: "[ $(double 3) = 6 ]\n"}
  fail_to_pass: [sh -e check.sh]
  says: this evidence is coarser
