"""Runs the checks on a change and gives the verdict."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from proofpatch_runner.environment.build import SetupFailed
from proofpatch_runner.environment.project import Project
from proofpatch_runner.errors import Blocked
from proofpatch_runner.verify import summary
from proofpatch_runner.verify.dividing import divide
from proofpatch_runner.verify.evidence import Baseline, CheckRun, Concern, Evidence
from proofpatch_runner.verify.findings import Finding, gravest_first
from proofpatch_runner.verify.frozen import run_frozen, run_with_old_helpers
from proofpatch_runner.verify.green import forgeries, run_green
from proofpatch_runner.verify.lab import Lab
from proofpatch_runner.verify.layers import check_layers
from proofpatch_runner.verify.logs import telling_lines
from proofpatch_runner.verify.outcome import CANNOT_RUN, classify
from proofpatch_runner.verify.paths import is_code, is_test_file
from proofpatch_runner.verify.pinning import pin
from proofpatch_runner.verify.proof import prove
from proofpatch_runner.verify.red import first_trial
from proofpatch_runner.verify.regressions import find_regressions
from proofpatch_runner.verify.suite import LOG_BUDGET, Suite
from proofpatch_runner.verify.tampering import disturbed_tests, meddling

# A change that makes the tests hang should not cost the whole time limit.
_SHORTEST_WAIT, _SLOWEST = 180, 10
_STAGES = ("set-up", "baseline", "red", "control", "green", "frozen", "rerun", "build", "lint", "smoke", "integration")


def baseline(project: Project) -> Baseline:
    """Raises Blocked if the base cannot be set up."""
    if not project.recipe.test:
        return Baseline(outcome="no tests collected")
    lab = Lab(project)
    suite = lab.baseline()
    failing = {test.id: test.detail for test in suite.failing}
    return Baseline(outcome=suite.outcome, passed=len(suite.passing), failing=failing, runs=tuple(lab.runs))


def verify(
    project: Project,
    tree: str,
    goal: str = "",
    concerns: Sequence[Concern] = (),
    on_verdict: Callable[[Evidence], object] = lambda _: None,
) -> Evidence:
    """`on_verdict` is told as soon as the verdict is known. Pinning may then add to the evidence, but not change it."""
    lab, tree = Lab(project), project.store.tree_of(tree)
    given = [Finding(each.caps, each.text, advice=_advice(each), path=each.path, lines=each.lines) for each in concerns]
    try:
        project.environment(project.base)
        if failure := _set_up(lab, tree):
            evidence = _evidence(lab, tree, [*given, failure], not_run=("every check",))
        elif project.recipe.test:
            return _judge(lab, tree, goal, given, on_verdict)
        else:
            evidence = _without_tests(lab, tree, given)
    except Blocked as error:
        cause, _, output = str(error).partition("\n")
        finding = Finding("blocked", f"The checks could not run. {cause}", output=telling_lines(output.strip(), 600))
        if isinstance(error, SetupFailed):
            _note_setup(lab, error)
        evidence = _evidence(lab, tree, [*given, finding], not_run=("every check",))
    on_verdict(evidence)
    return evidence


def _judge(lab: Lab, tree: str, goal: str, given: list[Finding], on_verdict: Callable[[Evidence], object]) -> Evidence:
    before = lab.baseline()
    lab = replace(lab, patience=_SHORTEST_WAIT + _SLOWEST * before.completed.seconds)
    sides = divide(lab.project, tree, before.results.values())
    with ThreadPoolExecutor(4) as pool:
        first = pool.submit(first_trial, lab, sides, before)
        frozen = [pool.submit(run_frozen, lab, sides, before), pool.submit(run_with_old_helpers, lab, sides)]
        checked = pool.submit(check_layers, lab, sides)
        green = run_green(lab, sides, before)
    layers = checked.result()
    if obstacle := _obstacle(lab, before, green):
        not_run = (f"the tests ({green.outcome})", *layers.not_run)
        evidence = _evidence(lab, tree, [*given, *layers.findings, obstacle], checks=layers.checks, not_run=not_run)
        on_verdict(evidence)
        return evidence

    found = find_regressions(lab, sides, before, green, [run for pending in frozen if (run := pending.result())])
    proof = prove(lab, sides, before, green, first.result())
    findings = [
        *given,
        *forgeries(lab, sides, before, green),
        *layers.findings,
        *found.findings,
        *meddling(sides, green),
    ]
    findings += [*summary.of_proof(goal, sides, green, proof, found), *disturbed_tests(sides, before)]
    evidence = _evidence(
        lab,
        tree,
        findings,
        headline=summary.headline(green, proof, gravest_first(findings)),
        checks=[*summary.rows(before, green, proof, found), *layers.checks],
        fail_to_pass=[test.id for test in proof.tests],
        broken=[test.id for test in found.broken],
        already_failing=[test.id for test in found.already_failing],
        flaky=sorted({*found.flaky, *proof.flaky}),
        not_run=[*summary.not_run(before, green, sides), *layers.not_run],
    )
    on_verdict(evidence)
    if evidence.verdict != "verified":
        return evidence
    try:
        loose, untried = pin(lab, sides, green, proof)
    except Blocked:
        loose, untried = [], ["undoing each part of the change (its sandbox was lost)"]
    return evidence.model_copy(
        update={"concerns": (*evidence.concerns, *loose), "not_run": (*evidence.not_run, *untried)}
    )


def _without_tests(lab: Lab, tree: str, given: list[Finding]) -> Evidence:
    layers = check_layers(lab, divide(lab.project, tree, ()))
    lack = Finding("unproven", "No test command is known, so no test ran. Set `test` in .github/proofpatch.yml.")
    not_run = ("the tests (no test command)", *layers.not_run)
    return _evidence(lab, tree, [*given, *layers.findings, lack], checks=layers.checks, not_run=not_run)


def _set_up(lab: Lab, tree: str) -> Finding | None:
    try:
        lab.project.environment(tree)
    except SetupFailed as error:
        summary = "Set-up works before this change, and fails after it."
        return Finding(
            "failed", summary, output=_note_setup(lab, error), advice=f"Make `{error.step.command}` succeed."
        )
    return None


def _note_setup(lab: Lab, error: SetupFailed) -> str:
    step = replace(error.step, output=telling_lines(error.step.output, LOG_BUDGET))
    lab.runs.append(CheckRun(stage="set-up", outcome=classify(error.step), completed=step))
    return step.output


def _obstacle(lab: Lab, before: Suite, green: Suite) -> Finding | None:
    """What keeps the tests from running, with the change or without it."""
    ran = any(test.name for test in green.results.values())
    if green.outcome == before.outcome == "no tests collected":
        expected = lab.project.settings.test or any(
            is_test_file(p) and is_code(p) for p in lab.project.store.entries(lab.project.base)
        )
        advice = "Add a test that fails without your change, in a place where the test command finds it."
        return Finding("blocked" if expected else "unproven", "The test command finds no tests.", advice=advice)
    nothing_passed = not green.passing and not before.passing
    cannot_start = (
        nothing_passed
        and before.outcome == green.outcome
        and (green.outcome in CANNOT_RUN or (green.runners and not ran))
    )
    if cannot_start or (green.cut_short and before.cut_short):
        summary = f"The tests cannot run here, with or without this change ({green.outcome})."
        return Finding("blocked", summary, green.failing, "" if green.failing else green.completed.output)
    return None


def _advice(concern: Concern) -> str:
    return "Put this right, or leave it out of the change." if concern.caps == "failed" else ""


def _evidence(lab: Lab, tree: str, findings: Sequence[Finding], **facts: object) -> Evidence:
    ordered = gravest_first(findings)
    gravest = ordered[0] if ordered else Finding("verified", "")
    return Evidence.model_validate(
        {
            "verdict": gravest.caps,
            "tree": tree,
            "headline": gravest.summary,
            "concerns": [finding.concern() for finding in ordered if finding is not gravest or finding.has_particulars],
            "runs": sorted(lab.runs, key=lambda run: _STAGES.index(run.stage)),
            "feedback": "\n\n".join(filter(None, (finding.feedback() for finding in ordered[:10]))),
        }
        | facts
    )
