"""The plan that people see as progress, and questions to them."""

from pydantic import BaseModel, Field, model_validator

from proofpatch_runner.agent.desk import Desk
from proofpatch_runner.agent.tools.calling import Result, Tool
from proofpatch_runner.agent.tools.running import execute
from proofpatch_runner.policy.commands import rule_on
from proofpatch_runner.record import events as e


class PlannedStep(BaseModel):
    text: str
    check: str | None = Field(default=None, description="command that must pass; run when you mark it done")
    done: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, step: object) -> object:
        return {"text": step} if isinstance(step, str) else step


class Plan(Tool):
    """Set or update the short plan that people see as progress. Send it along with other calls, never alone."""

    changes_files = True  # its checks can

    steps: list[PlannedStep] = Field(min_length=1, max_length=20)
    facts: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()

    def use(self, desk: Desk, subject: str) -> Result | e.Asked:
        steps = tuple(e.Step(**step.model_dump()) for step in self.steps)
        plan = e.Planned(steps=steps, facts=self.facts, assumptions=self.assumptions)
        decided = desk.state.decisions.get(subject)
        if desk.plan_needs_approval and not decided:
            return e.Asked(topic="plan", text=_in_words(plan), subject=subject)
        if decided and not decided.approved:
            return Result(f"{decided.by} did not approve this plan. {decided.text}\nPropose another.", "denied")
        checked = check_steps(desk, plan)
        approval = f"{decided.by} approved the plan. {decided.text}" if decided else ""
        return Result(f"{approval}\n{checked.text}".strip() or "Noted.", records=checked.records)


class Ask(Tool):
    """Ask the maintainers, and wait for hours. Not for what the code can tell you."""

    question: str = Field(min_length=1)

    def use(self, desk: Desk, subject: str) -> Result | e.Asked:
        if answer := desk.state.decisions.get(subject):
            return Result(f"{answer.by} answers: {answer.text or ('Yes.' if answer.approved else 'No.')}")
        return e.Asked(topic="question", text=self.question, subject=subject)


def check_steps(desk: Desk, plan: e.Planned) -> Result:
    """Record a plan. A step that has a check is done only once the harness has seen that check pass."""
    earlier = desk.state.latest(e.Planned)
    proven = {step.check for step in earlier.steps if step.done} if earlier else set()
    steps, notes, records = [], [], list[e.Event]()
    for step in plan.steps:
        if step.done and step.check and step.check not in proven:
            if (ruling := rule_on(step.check, desk.settings.commands)).action == "allow":
                result = execute(desk, step.check, None, is_check=True)
            else:
                result = Result(f"It was not run: {ruling.reason}.")
            has_checkpoint = any(isinstance(record, e.Checkpointed) for record in records)
            records += result.records[: 1 if has_checkpoint else None]
            if any(isinstance(ran, e.Ran) and not ran.completed.exit_code for ran in result.records):
                proven.add(step.check)
            else:
                notes.append(f'"{step.text}" is not done: its check did not pass.\n{result.text}')
        steps.append(step.model_copy(update={"done": step.done and (not step.check or step.check in proven)}))
    return Result("\n".join(notes), records=[*records, plan.model_copy(update={"steps": tuple(steps)})])


def _in_words(plan: e.Planned) -> str:
    steps = [
        f"{n}. {step.text}" + f" (check: `{step.check}`)" * bool(step.check) for n, step in enumerate(plan.steps, 1)
    ]
    remarks = [*(f"- Seen: {fact}" for fact in plan.facts), *(f"- Assumed: {guess}" for guess in plan.assumptions)]
    return "\n".join([*steps, "", *remarks]).strip()
