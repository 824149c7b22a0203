"""From a webhook or workflow event to the one request in it, if there is any."""

import hashlib
from typing import Any

from pydantic import ValidationError

from proofpatch_bot.github.models import (
    BRANCH_PREFIX,
    CHECK_NAME,
    CheckRun,
    Comment,
    Issue,
    Model,
    Named,
    Pull,
    RepositoryName,
    Review,
    ReviewComment,
    User,
    WorkflowRun,
)
from proofpatch_bot.triggers.commands import LABELS, Command, parse

Fields = dict[str, Any]

_PULL_EVENTS = ("pull_request", "pull_request_target")
_NEW_CODE = ("opened", "reopened", "synchronize", "ready_for_review")


class Trigger(Model):
    """A request as it stood when it was made."""

    key: str
    """The same for every delivery, and every event, that carries this request."""
    repository: str
    installation: int | None = None
    sender: str
    command: Command
    text: str = ""
    number: int
    on_pull: bool = False
    subject: Issue | None = None
    at: str = ""
    automatic: bool = False
    """Nobody asked: it follows up on an earlier run, on the authority of whoever started that."""
    gate: bool = False
    """A workflow asks for a verdict on every pull request."""
    head: str | None = None
    comment: int | None = None
    review: int | None = None
    review_comment: int | None = None
    workflow_run: int | None = None

    @property
    def id(self) -> str:
        """Also the id of the run that this starts, so that a repeated request starts no second one."""
        return hashlib.sha256(self.key.encode()).hexdigest()[:12]


class Installation(Model):
    id: int


class Event(Model):
    action: str = ""
    sender: User | None = None
    repository: RepositoryName | None = None
    installation: Installation | None = None


def read(name: str, payload: Any, *, in_workflow: bool = False) -> Trigger | None:
    """Raises `ValidationError` for a payload that is not what its name says."""
    event = Event.model_validate(payload)
    if not (event.sender and event.repository):
        return None
    fields = _request(name, event, payload)
    if in_workflow and name in _PULL_EVENTS:
        pull = Pull.model_validate(payload.get("pull_request"))
        # On a fork's pull request the job's token cannot write, so the job's own result has to be the answer.
        if event.action in _NEW_CODE or (pull.from_fork and fields and fields["command"] == Command.VERIFY):
            fields = _verification(pull) | {"gate": True}
    if fields is None or (event.sender.is_bot and not fields.get("automatic")):
        return None
    return Trigger(
        **fields | {"key": f"{event.repository.full_name}:{fields['key']}"},
        repository=event.repository.full_name,
        installation=event.installation.id if event.installation else None,
        sender=event.sender.login,
    )


def read_comment(earlier: Trigger, comment: Comment) -> Trigger | None:
    """The request in a comment that was fetched from the conversation of an earlier request."""
    if not earlier.subject or comment.updated_at != comment.created_at:
        return None
    issue: Fields = earlier.subject.model_dump() | {"pull_request": {} if earlier.on_pull else None}
    event = {"action": "created", "sender": comment.user, "repository": {"full_name": earlier.repository}}
    return read("issue_comment", event | {"issue": issue, "comment": comment})


def opened_or_closed(name: str, payload: Any) -> Pull | None:
    is_such = name == "pull_request" and Event.model_validate(payload).action in ("opened", "reopened", "closed")
    return Pull.model_validate(payload.get("pull_request")) if is_such else None


def malformed(name: str, error: ValidationError) -> str:
    problem = error.errors()[0]
    field = ".".join(map(str, [error.title.lower(), *problem["loc"]]))
    return f"The payload is not that of an event named {name} ({field}: {problem['msg']})."


def _request(name: str, event: Event, payload: dict[str, Any]) -> Fields | None:
    def issue() -> Issue:
        return Issue.model_validate(payload.get("issue"))

    def pull() -> Pull:
        return Pull.model_validate(payload.get("pull_request"))

    match name, event.action:
        case "issues", "labeled" if "label" in payload:
            return _labelled(issue(), Named.model_validate(payload["label"]))
        case "pull_request", "labeled" if "label" in payload:
            return _labelled(pull(), Named.model_validate(payload["label"]))
        case "issue_comment", "created":
            return _commented(issue(), Comment.model_validate(payload.get("comment")))
        case "pull_request_review", "submitted":
            return _reviewed(pull(), Review.model_validate(payload.get("review")))
        case "pull_request_review_comment", "created":
            return _commented_on_line(pull(), ReviewComment.model_validate(payload.get("comment")))
        case "pull_request", "synchronize":
            return _pushed(pull())
        case "workflow_run", "completed":
            return _ci_ended(WorkflowRun.model_validate(payload.get("workflow_run")), event)
        case "check_run", "rerequested":
            return _rerun(CheckRun.model_validate(payload.get("check_run")))
    return None


def _about(subject: Issue) -> Fields:
    fields: Fields = {"number": subject.number, "subject": subject, "at": subject.updated_at}
    if isinstance(subject, Pull):
        return fields | {"on_pull": True, "head": subject.head.sha}
    return fields | {"on_pull": subject.pull_request is not None}


def _typed(subject: Issue, comment: Comment) -> Fields | None:
    if comment.is_marked or not (found := parse(comment.body)):
        return None
    return _about(subject) | {"command": found[0], "text": found[1], "at": comment.created_at}


def _labelled(subject: Issue, label: Named) -> Fields | None:
    if command := LABELS.get(label.name.lower()):
        return _about(subject) | {"key": f"label-{subject.number}-{command}-{subject.updated_at}", "command": command}
    return None


def _commented(issue: Issue, comment: Comment) -> Fields | None:
    fields = _typed(issue, comment)
    return fields and fields | {"key": f"comment-{comment.id}", "comment": comment.id}


def _reviewed(pull: Pull, review: Review) -> Fields | None:
    fields = _typed(pull, review)
    if not fields and pull.is_ours and review.state.lower() == "changes_requested":
        fields = _about(pull) | {"command": Command.ADDRESS_REVIEW}
    return fields and fields | {"key": f"review-{review.id}", "review": review.id, "at": review.submitted_at}


def _commented_on_line(pull: Pull, comment: ReviewComment) -> Fields | None:
    # A review arrives as one event for itself and one for each of its comments. They share a key, and so a run.
    review = comment.pull_request_review_id
    key = f"review-{review}" if review else f"review-comment-{comment.id}"
    fields = _typed(pull, comment)
    return fields and fields | {"key": key, "review": review, "review_comment": comment.id}


def _pushed(pull: Pull) -> Fields | None:
    watched = pull.is_ours or any(LABELS.get(label.name.lower()) == Command.VERIFY for label in pull.labels)
    return _verification(pull) if watched else None


def _verification(pull: Pull) -> Fields:
    return _about(pull) | {"key": f"push-{pull.number}-{pull.head.sha}", "command": Command.VERIFY, "automatic": True}


def _ci_ended(run: WorkflowRun, event: Event) -> Fields | None:
    ours = run.head_branch.startswith(BRANCH_PREFIX) and run.head_repository == event.repository
    if not (ours and run.conclusion == "failure" and run.pull_requests) or run.name.startswith(CHECK_NAME):
        return None
    return {
        "key": f"ci-{run.head_sha}",
        "command": Command.REPAIR_CI,
        "number": run.pull_requests[0].number,
        "on_pull": True,
        "automatic": True,
        "head": run.head_sha,
        "workflow_run": run.id,
    }


def _rerun(check: CheckRun) -> Fields | None:
    # The event lists no pull requests for a fork, so our check runs carry the number in their own id.
    number = check.external_id.partition(":")[0]
    if check.name != CHECK_NAME or not number.isdecimal():
        return None
    return {"key": f"rerun-{check.id}", "command": Command.VERIFY, "number": int(number), "on_pull": True}
