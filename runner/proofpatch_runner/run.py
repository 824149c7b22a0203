"""The runner's front door: take a run as far as it can go."""

from dataclasses import replace

from proofpatch_runner.agent.desk import Desk
from proofpatch_runner.agent.loop import work
from proofpatch_runner.agent.setup_repair import repair_setup, with_proposed
from proofpatch_runner.environment.build import SetupFailed
from proofpatch_runner.environment.detect import detect_recipe
from proofpatch_runner.environment.project import Project
from proofpatch_runner.errors import Blocked
from proofpatch_runner.git.store import Store
from proofpatch_runner.git.stores import store_for
from proofpatch_runner.model.choose import loading_ahead
from proofpatch_runner.policy.changes import concerns_for_any_author
from proofpatch_runner.record import events as e
from proofpatch_runner.record.journal import Journal
from proofpatch_runner.sandbox.choose import choose_backend
from proofpatch_runner.sandbox.output import Completed
from proofpatch_runner.settings.loading import load_settings
from proofpatch_runner.settings.operator import Operator
from proofpatch_runner.verify.judge import baseline, verify
from proofpatch_runner.verify.logs import telling_lines

_SETUP_LOG_CHARACTERS, _REASON_CHARACTERS = 1500, 4000


def advance(journal: Journal, operator: Operator) -> None:
    """Returns once the run has ended or waits for a person. Starting and resuming are the same."""
    state = journal.state
    store = store_for(operator.home, state.request.repository)
    journal.redactor.learn_request(store, state.request)
    if state.is_under_way:
        journal.append(e.Resumed())
    journal.listen()
    try:
        if state.ended or state.waiting:
            return
        if state.halted and not state.edits:
            journal.append(e.Ended(state="stopped", reason=f"{state.halted.by} stopped the run.", withdrawn=True))
        elif state.request.mode == "verify":
            _verify(journal, _configure(journal, store, operator))
        else:
            with loading_ahead(operator), Desk(journal, _configure(journal, store, operator)) as desk:
                _prepare(desk)
                work(desk)
    except Blocked as error:
        summary, gap, log = journal.redactor.redact(str(error)).partition("\n\n")
        journal.append(e.Ended(state="blocked", reason=summary + gap + telling_lines(log, _REASON_CHARACTERS)))


def project_at(store: Store, base: str, policy: str, operator: Operator, run_id: str) -> Project:
    """With the settings of the `policy` commit, inside the operator's ceilings."""
    settings = load_settings(store, policy)
    settings = settings.model_copy(update={"limits": settings.limits.within(operator.max)})
    recipe = detect_recipe(store, base, settings, operator.image)
    is_merged = base == policy or store.merge_base(base, policy) == base
    return Project(store, base, settings, recipe, operator, choose_backend(operator), run_id, trusted=is_merged)


def _configure(journal: Journal, store: Store, operator: Operator) -> Project:
    request = journal.state.request

    def record_setup(step: Completed) -> None:
        output = telling_lines(journal.redactor.redact(step.output), _SETUP_LOG_CHARACTERS)
        journal.append(e.SetUp(completed=replace(step, output=output)))

    project = project_at(store, request.base, request.policy or request.base, operator, journal.state.run_id)
    project = replace(project, on_setup=record_setup)
    if not (configured := journal.state.latest(e.Configured)):
        journal.append(e.Configured(settings=project.settings, recipe=project.recipe, sandbox=project.backend.name))
    return with_proposed(project, configured.recipe) if configured and configured.proposed else project


def _prepare(desk: Desk) -> None:
    """Set up and take the baseline, before the task costs anything."""
    state = desk.state
    try:
        environment = desk.project.environment(desk.project.base)
    except SetupFailed as failure:
        if state.request.mode != "change":  # reading needs no dependencies
            desk.project = replace(
                desk.project, recipe=desk.project.recipe.model_copy(update={"setup": (), "fallback": ()})
            )
        elif desk.settings.setup is None:
            desk.project = repair_setup(desk, failure)
        else:
            raise
    else:
        if not state.latest(e.SetUp):  # it came from the cache, and the trace still shows how it was made
            for step in environment.manifest.steps:
                desk.project.on_setup(step)
    desk.start_workspace()
    if state.request.mode == "change" and desk.project.recipe.test and not state.latest(e.Measured):
        desk.journal.append(e.Measured(baseline=baseline(desk.project)))


def _verify(journal: Journal, project: Project) -> None:
    request, store = journal.state.request, project.store
    tree = store.tree_of(request.start)
    concerns = concerns_for_any_author(store, store.changes(request.base, tree), project.settings, journal.redactor)
    evidence = verify(project, tree, request.goal, concerns)
    journal.append(e.Verified(evidence=evidence), e.Ended(state=evidence.verdict))
