"""Puts what the checks found into the words and rows of the evidence."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from proofpatch_runner.verify.evidence import Check, Evidence
from proofpatch_runner.verify.findings import Finding, code, counted, gravest_first
from proofpatch_runner.verify.lab import Lab
from proofpatch_runner.verify.layers import Layers
from proofpatch_runner.verify.proof import Proof
from proofpatch_runner.verify.regressions import Regressions
from proofpatch_runner.verify.sides import Sides
from proofpatch_runner.verify.suite import Result, Suite

_STAGES = ("set-up", "baseline", "red", "control", "green", "frozen", "rerun", "build", "lint", "smoke", "integration")
_TALLIED = {"passed": "passed", "failed": "failed", "skipped": "skipped", "expected": "expected to fail"}
_ROWS = 20
_ADVISED = 10


def untested(lab: Lab, tree: str, findings: Sequence[Finding], not_run: str, layers: Layers | None = None) -> Evidence:
    layers = layers or Layers()
    evidence = _concluded(lab, tree, [*findings, *layers.findings])
    return evidence.model_copy(update={"checks": tuple(layers.checks), "not_run": (not_run, *layers.not_run)})


def tested(
    lab: Lab,
    sides: Sides,
    findings: Sequence[Finding],
    suites: tuple[Suite, Suite],
    proof: Proof,
    regressions: Regressions,
    layers: Layers,
) -> Evidence:
    """`suites` are the baseline and the green run."""
    evidence, broken = _concluded(lab, sides.tree, findings), set(_ids(regressions.broken))
    proof = replace(proof, tests=[test for test in proof.tests if test.id not in broken])  # rewritten to fit
    facts = {
        "headline": _headline(evidence, suites[1], proof),
        "checks": (*_rows(*suites, proof, regressions), *layers.checks),
        "fail_to_pass": _ids(proof.tests),
        "broken": _ids(regressions.broken),
        "already_failing": _ids(regressions.already_failing),
        "flaky": tuple(sorted({*regressions.flaky, *proof.flaky})),
        "not_run": (*_not_run(*suites, sides), *layers.not_run),
    }
    return evidence.model_copy(update=facts)


def _concluded(lab: Lab, tree: str, findings: Sequence[Finding]) -> Evidence:
    ordered = gravest_first(findings)
    gravest = ordered[0] if ordered and ordered[0].caps != "verified" else Finding("verified", "")
    concerns = (finding.concern(gravest.caps, is_headline=finding is gravest) for finding in ordered)
    return Evidence(
        verdict=gravest.caps,
        tree=tree,
        headline=gravest.summary,
        concerns=tuple(filter(None, concerns)),
        runs=tuple(sorted(lab.runs, key=lambda run: _STAGES.index(run.stage))),
        feedback="\n\n".join(filter(None, (finding.feedback() for finding in ordered[:_ADVISED]))),
    )


def _headline(evidence: Evidence, green: Suite, proof: Proof) -> str:
    shown, others = len(proof.tests), len(green.passing) - len(proof.tests)
    if evidence.verdict != "verified":
        is_calm = evidence.verdict == "unproven" and green.runners and others and not (shown or green.failing)
        return evidence.headline + (f" {counted(others, 'test passes', 'tests pass')}." if is_calm else "")
    if not green.runners:
        coarse = "It gave only an exit code, so this evidence is coarser: it cannot tell one test from another."
        return f"The test command fails before this change and passes after it. {coarse}"
    tests = counted(shown, "test fails before this change and passes", "tests fail before this change and pass")
    return f"{tests} after it." + (f" {counted(others, 'other still passes', 'others still pass')}." if others else "")


def _rows(baseline: Suite, green: Suite, proof: Proof, regressions: Regressions) -> Iterator[Check]:
    for test in proof.tests[:_ROWS]:
        yield Check(name=code(test.id), before=_failure(test), after="passed")
    for test in regressions.broken[:_ROWS]:
        yield Check(name=code(test.id), before="passed", after=_failure(test) if test.failed else "did not run")
    if green.runners or baseline.runners or not (proof.tests or regressions.broken):
        yield Check(name=f"Whole suite: {code(green.completed.command)}", before=_tally(baseline), after=_tally(green))
    if frozen := regressions.frozen:
        scope = "The old tests, untouched" if frozen.files is None else "The edited test files, as they were"
        yield Check(name=scope, before="", after=_tally(frozen.suite))


def _not_run(baseline: Suite, green: Suite, sides: Sides) -> Iterator[str]:
    for error in [test for test in green.failing if test.file and not test.name][:_ROWS]:
        yield f"the tests in {code(error.id)} (could not be loaded)"
    skipped = [test for test in green.results.values() if test.outcome == "skipped"]
    new = [test for test in skipped if test.id not in baseline.results and sides.is_written(test)][:_ROWS]
    yield from (f"{code(test.id)} (new, and skipped)" for test in new)
    if len(skipped) > len(new):
        yield counted(len(skipped) - len(new), "skipped test")
    if green.command_failed and baseline.command_failed and green.runners:
        yield "the rest of the test command, which fails with or without this change"
    if green.results and not green.runners:
        yield "results test by test (the command gave only an exit code, so the evidence is coarser)"
    if green.passing and not any(test.failed or test.passed for test in green.planted):
        yield "a planted test that must fail"


def _ids(tests: Sequence[Result]) -> tuple[str, ...]:
    return tuple(test.id for test in tests)


def _failure(test: Result) -> str:
    """pytest's first line says it all. Jest's and node's only introduce the values."""
    first, *rest = test.detail.split("\n")
    said = " ".join([first, *rest[:2]]) if first.endswith(":") or "expect(" in first else first
    return f"failed: {code(said)}" if said else "failed"


def _tally(suite: Suite) -> str:
    if not suite.runners or not any(test.name for test in suite.results.values()):
        return suite.outcome
    counts = Counter(test.outcome for test in suite.results.values())
    text = ", ".join(f"{counts[outcome]:,} {word}" for outcome, word in _TALLIED.items() if counts[outcome])
    return text if suite.outcome in ("passed", "test failed") else f"{text} ({suite.outcome})"
