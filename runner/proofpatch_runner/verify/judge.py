"""Runs the checks on a change and gives the verdict."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from proofpatch_runner.environment.build import SetupFailed
from proofpatch_runner.environment.project import Project
from proofpatch_runner.errors import Blocked
from proofpatch_runner.verify import obstacles, summary
from proofpatch_runner.verify.dividing import divide
from proofpatch_runner.verify.evidence import Baseline, Concern, Evidence
from proofpatch_runner.verify.findings import Finding
from proofpatch_runner.verify.frozen import run_frozen, run_with_old_helpers
from proofpatch_runner.verify.goal import shortfalls
from proofpatch_runner.verify.green import forgeries, run_green
from proofpatch_runner.verify.lab import Lab
from proofpatch_runner.verify.layers import check_layers
from proofpatch_runner.verify.pinning import pin
from proofpatch_runner.verify.proof import prove
from proofpatch_runner.verify.red import first_trial
from proofpatch_runner.verify.regressions import Regressions
from proofpatch_runner.verify.tampering import disturbed_tests, meddling

# A change that makes the tests hang should not cost the whole time limit.
_SHORTEST_WAIT, _SLOWEST = 180, 10

Refinement = Callable[[Evidence], Evidence]


def baseline(project: Project) -> Baseline:
    """Raises Blocked if the base cannot be set up."""
    if not project.recipe.test:
        return Baseline(outcome="no tests collected")
    lab = Lab(project)
    suite = lab.baseline()
    failing = {test.id: test.detail for test in suite.failing}
    passed, skipped = len(suite.passing), len(suite.results) - len(suite.passing) - len(failing)
    return Baseline(outcome=suite.outcome, passed=passed, skipped=skipped, failing=failing, runs=tuple(lab.runs))


def verify(project: Project, tree: str, goal: str = "", concerns: Sequence[Concern] = ()) -> Evidence:
    """Pinning adds to the evidence of a verified change, and never alters the verdict."""
    lab, tree = Lab(project), project.store.tree_of(tree)
    given = [_finding(concern) for concern in concerns]
    try:
        evidence, refine = _judge(lab, tree, goal, given)
    except Blocked as error:
        finding = obstacles.blocked(lab, error)
        evidence, refine = summary.untested(lab, tree, [*given, finding], "every check"), None
    return refine(evidence) if refine and evidence.verdict == "verified" else evidence


def _judge(lab: Lab, tree: str, goal: str, given: Sequence[Finding]) -> tuple[Evidence, Refinement | None]:
    project = lab.project
    project.environment(project.base)
    try:
        project.environment(tree)
    except SetupFailed as error:
        return summary.untested(lab, tree, [*given, obstacles.broken_setup(lab, error)], "every check"), None
    if not project.recipe.test:
        layers = check_layers(lab, divide(project, tree, ()))
        return summary.untested(lab, tree, [*given, obstacles.NO_COMMAND], "the tests", layers), None

    before = lab.baseline()
    lab = replace(lab, patience=_SHORTEST_WAIT + _SLOWEST * before.completed.seconds)
    sides = divide(project, tree, before.results.values())
    with ThreadPoolExecutor(4) as pool:
        red = pool.submit(first_trial, lab, sides, before)
        frozen = [pool.submit(run_frozen, lab, sides, before), pool.submit(run_with_old_helpers, lab, sides)]
        checked = pool.submit(check_layers, lab, sides)
        green = run_green(lab, sides, before)
    layers = checked.result()
    if obstacle := obstacles.in_the_way(project, before, green):
        return summary.untested(lab, tree, [*given, obstacle], f"the tests ({green.outcome})", layers), None

    regressions = Regressions(lab, sides, before, green)
    regressions.find([run for pending in frozen if (run := pending.result())])
    proof = prove(lab, sides, before, green, red.result())
    findings = [
        *given,
        *forgeries(lab, sides, before, green),
        *layers.findings,
        *regressions.findings,
        *meddling(sides, green),
        *shortfalls(goal, sides, green, proof, regressions),
        *disturbed_tests(sides, before),
    ]
    evidence = summary.tested(lab, sides, findings, (before, green), proof, regressions, layers)
    return evidence, partial(pin, lab, sides, green, proof)


def _finding(concern: Concern) -> Finding:
    advice = "Put this right, or leave it out of the change." if concern.caps == "failed" else ""
    return Finding(concern.caps, concern.text, advice=advice, path=concern.path, lines=concern.lines)
