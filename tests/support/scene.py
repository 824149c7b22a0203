"""One run of the real agent, in a real sandbox, against a scripted model."""

from proofpatch_runner.record import events as e
from proofpatch_runner.record.request import Request
from proofpatch_runner.record.runs import Runs
from proofpatch_runner.record.storage import Storage
from proofpatch_runner.report.render import report
from proofpatch_runner.result import commit_change, tree_with
from proofpatch_runner.run import advance
from tests.support.calculator import GOAL


class Scene:
    def __init__(self, repo, operator, model, **request):
        self.repo, self.model = repo, model
        self.operator = operator
        self.store, self.runs = repo.store(operator), Runs(operator)
        defaults = {"repository": str(repo.path), "base": repo.base, "title": GOAL, "goal": GOAL}
        self.run_id = self.runs.create(Request(**defaults | request))
        self.storage = Storage(operator, self.run_id)

    def play(self, *replies, listener=None):
        """Go on until the run ends or waits."""
        self.model.extend(replies)
        with self.runs.take(self.run_id) as journal:
            journal.listeners += [listener] if listener else []
            advance(journal, self.operator)
            while not journal.settle():
                advance(journal, self.operator)
        return self

    def tell(self, text):
        assert self.runs.post(self.run_id, e.Instructed(text=text, by="maintainer"))
        return self

    def decide(self, approved, text="", subject=None):
        decision = e.Decided(
            subject=subject or self.state.waiting.subject, approved=approved, by="maintainer", text=text
        )
        assert self.runs.post(self.run_id, decision)
        return self

    @property
    def state(self):
        return self.runs.read(self.run_id)

    @property
    def results(self):
        """What each call gave the model."""
        return [seen.text for seen in self.state.all(e.Observed) if not seen.within]

    @property
    def briefing(self):
        return self.state.latest(e.Briefed).text

    @property
    def report(self):
        return report(self.state, self.store)

    @property
    def commit(self):
        return commit_change(self.state, self.store, self.storage)

    @property
    def published(self):
        """The files that the result changes, with their contents."""
        paths = [change.path for change in self.store.changes(self.repo.base, self.commit)]
        return dict.fromkeys(paths) | self.store.files(self.commit, paths)

    def file(self, path):
        """As the agent left it."""
        state = self.state
        return self.store.files(tree_with(state.edits, state, self.store, self.storage), [path]).get(path)
