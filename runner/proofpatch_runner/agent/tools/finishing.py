"""The model says that it is done. What follows is the harness's business."""

from itertools import takewhile

from pydantic import Field

from proofpatch_runner.agent.desk import Desk
from proofpatch_runner.agent.tools.calling import Result, SandboxPath, Tool
from proofpatch_runner.agent.tools.planning import check_steps
from proofpatch_runner.record import events as e


class Finish(Tool):
    """Submit your change for verification, or give your answer. Not before the work is done."""

    changes_files = True  # the plan's checks can

    summary: str = Field(description="for the reviewer: cause, change, assumptions")
    title: str | None = None
    kind: e.Kind = "fix"
    files: dict[SandboxPath, str] = Field(
        default_factory=dict, description="path: intent, for every file that belongs in the change"
    )
    risks: tuple[str, ...] = ()
    replies: dict[str, str] = Field(default_factory=dict, description="to review comments, by number")
    data: e.DataJob | None = Field(
        default=None, description="data tasks: the script's command, rerun to check its outputs"
    )

    def use(self, desk: Desk, subject: str) -> Result:
        unseen = list(takewhile(lambda turn: not isinstance(turn, e.Replied), reversed(desk.state.conversation)))
        if any(isinstance(turn, e.Instructed) for turn in unseen):
            return Result("Not finished: a new instruction has come. See below.", "error")
        if any(isinstance(turn, e.Observed) and turn.outcome in ("error", "invalid") for turn in unseen):
            return Result("Not finished: a call before this one failed. Look at it first.", "error")
        records = list[e.Event]()
        if plan := desk.state.latest(e.Planned):
            claimed = tuple(step.model_copy(update={"done": True}) for step in plan.steps)
            records += check_steps(desk, plan.model_copy(update={"steps": claimed})).records
        kind = "data" if self.data else self.kind
        account = e.Finished(**self.model_dump(exclude={"kind", "files"}), kind=kind, intents=self.files)
        return Result("Submitted.", records=[*records, account])
