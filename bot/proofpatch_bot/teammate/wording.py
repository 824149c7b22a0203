"""What the bot says in its own voice. Each refusal gives the next thing to type."""

from proofpatch_bot.github.client import Refused
from proofpatch_bot.triggers.commands import Command, help_table
from proofpatch_runner.record.state import RunState
from proofpatch_runner.report.markdown import clip, code, fenced, inline, prose

QUEUED = "**Queued.** This comment will follow the run."
BEHIND = "**Queued** behind the run that is at work here."
HEARD = "Passed on. The run takes this in at its next step."
STOPPING = "Stopping at the next step. `/agent retry` picks the work up again."
ROLLING_BACK = "The run rolls its files back at its next step and carries on. `/agent stop` ends it."
NO_RUNS = "There has been no run here yet. `/agent fix` starts one."
NOT_RUNNING = "Nothing is running here. `/agent status` shows the latest run, and `/agent retry` continues it."
NOT_WAITING = "No run is waiting for a decision here. `/agent status` shows the latest run."
ALREADY_RUNNING = "A run is already at work here. `/agent` with some text steers it, and `/agent stop` ends it."
STILL_WAITING = "A run is waiting for a person here. Answer it or end it with `/agent stop`, then ask again."
TOO_EARLY = "That was written before the run asked, so it decides nothing. Read the request, then comment again."
NOTHING_TO_UNDO = "No run has pushed a change here, so there is nothing to roll back."
CANNOT_UNDO = (
    "That change cannot be undone by itself, because it is a merge or later commits build on it. "
    "Say what should go with `/agent retry` and some text."
)
GAVE_UP = "**Blocked.** The details follow below."
CANCELLED = "The workflow was cancelled or ran out of time."
FOLLOW_UP_LIMIT = (
    "This needs another run, but the limit on runs that nobody asked for is reached. `/agent retry` starts one."
)

FOLLOWING_UP = "Nothing was overwritten. A new run carries this work over and verifies it again."
ROLLED_BACK = "The latest run's change was rolled back. This is the verdict on what remains."
FORK = "proofpatch does not push to this pull request's branch."
FAILED_ON_THEIRS = "The change failed its checks, so it was not pushed to your branch."
BRANCH_MOVED = "Somebody pushed to the branch during this run, so the change was not pushed."
WORKFLOWS_MOVED = "The base branch's workflow files changed during this run, so GitHub refused the push."
NEEDS_WORKFLOWS = (
    "GitHub refused the push because it carries changes to `.github/workflows`, which takes the **Workflows: write** "
    "permission. Merge the base branch by hand, then comment `/agent retry`."
)
BRANCH_IN_THE_WAY = (
    "Git cannot make a branch under `proofpatch/` while there is one named `proofpatch`. "
    "Rename or delete that one, then comment `/agent retry`."
)
WORKFLOW_TOKEN = "This was pushed with the workflow's own token, so your CI may wait to be approved or started by hand."


def help_text() -> str:
    return f"{help_table()}\n\nCommands need write access, and count at the start of a line outside quotes and code."


def mistyped(command: str) -> str:
    return f"That is not a command. Did you mean `/agent {command}`? `/agent help` lists them all."


def not_allowed(login: str) -> str:
    return (
        f"{code(login)} has no write access to this repository, so nothing was started. A maintainer can ask instead."
    )


def access_unknown(login: str, error: Exception) -> str:
    unknown = f"GitHub did not say whether {code(login)} has write access ({inline(str(error))})"
    return f"{unknown}, so nothing was started. Ask again in a moment."


def pulls_only(command: Command) -> str:
    return f"`/agent {command}` works on a pull request. On an issue, try `/agent fix` or `/agent explain`."


def closed(number: int, *, merged: bool) -> str:
    if merged:
        return f"#{number} is merged, so nothing is pushed to its branch. For more, comment `/agent fix` on an issue."
    return f"#{number} is closed, so nothing is pushed to its branch. Reopen it, then comment `/agent retry`."


def capped(cap: str) -> str:
    return f"Nothing was started: the cap of {cap} is reached. Ask again later."


def no_checkpoint(state: RunState) -> str:
    listed = "\n".join(f"- {number}: {inline(each.label)}" for number, each in enumerate(state.checkpoints))
    return f"The run has no such checkpoint. `/agent rollback` takes one of these numbers:\n\n{listed}"


def could_not_start(error: Exception) -> str:
    return f"**Nothing was started.** {cause(error)}\n\nAsk again once that is mended."


def broke(run_id: str) -> str:
    return f"proofpatch itself failed here. Its operator will find the cause in the log under {run_id}."


def undelivered(error: str) -> str:
    return f"**The result could not be delivered.** {error}\n\nThe work is kept. `/agent retry` picks it up again."


def cause(error: Exception) -> str:
    said, _, output = str(error).partition("\n")
    needs = (
        f" This takes the permission {code(error.permission)}."
        if isinstance(error, Refused) and error.permission
        else ""
    )
    return (
        prose(said.rstrip(".:") + ".") + needs + (f"\n\n{fenced(clip(output.strip(), 2000))}" if output.strip() else "")
    )


def push_refused(error: Refused) -> str:
    return (
        "GitHub refused the push. It takes the **Contents: write** permission, and branch rules that let proofpatch "
        f"push to this branch. Comment `/agent retry` once that is so.\n\n{fenced(clip(str(error), 1500))}"
    )


def pull_refused(error: Refused, compare_url: str) -> str:
    why = (
        "Turn on **Allow GitHub Actions to create and approve pull requests** under Settings > Actions > General."
        if "not permitted to create" in str(error)
        else cause(error)
    )
    return f"The branch is pushed, but GitHub refused the pull request. [Open it yourself]({compare_url}). {why}"


def conflicts_left(paths: list[str]) -> str:
    return f"Nothing was pushed, because conflict markers are left in {', '.join(map(code, paths[:10]))}."


def check_command(base: str, head: str) -> str:
    return f"git fetch origin {head} &&\n  proofpatch verify --base {base[:12]} --head {head[:12]}"


def offer(clone_url: str, ref: str) -> str:
    return f"To take the change: {code(f'git pull {clone_url} {ref}')}"


def next_steps(state: RunState) -> str:
    if state.waiting:
        if state.waiting.topic == "question":
            return "Answer with `/agent` and your reply, or end the run with `/agent stop`."
        return "Comment `/agent approve`, or `/agent reject` with a reason to have it done another way."
    match state.request.mode:
        case "verify":
            return "`/agent verify` checks again. `/agent fix` works on what fails."
        case "explain" | "review" if state.status == "answered":
            return "`/agent fix` makes changes. `/agent help` lists the rest."
        case "explain" | "review":
            return f"`/agent {state.request.mode}` tries again."
    if state.status in ("verified", "unproven"):
        return "Request changes in a review, or comment `/agent retry` with instructions. `/agent help` has more."
    return "`/agent retry` continues from here, with any instructions that you add."
