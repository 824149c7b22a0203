"""What proofpatch does in one repository on GitHub. Every verb can be repeated without a second effect."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import quote

from proofpatch_bot.github.client import Client, Refused, persistent
from proofpatch_bot.github.models import (
    CHECK_NAME,
    Check,
    CheckRun,
    Comment,
    Issue,
    Model,
    Pull,
    Repository,
    Review,
    ReviewComment,
    WorkflowJob,
    marker,
)

M = TypeVar("M", bound=Model)

_ANNOTATIONS_PER_REQUEST = 50
_STATUS_LENGTH = 140
_FLIP = "mutation($id: ID!) { %s(input: {pullRequestId: $id}) { pullRequest { isDraft } } }"


class RepositoryApi:
    def __init__(self, client: Client, name: str) -> None:
        self.client, self.name = client, name
        self._root = f"/repos/{name}"
        self._posted: dict[tuple[int, str], Comment] = {}

    @persistent
    def repository(self) -> Repository:
        return self._get(Repository, "")

    @persistent
    def may_write(self, login: str) -> bool:
        try:
            reply = self._call("GET", f"/collaborators/{quote(login, safe='')}/permission")
        except Refused as refusal:
            if refusal.status == 404:
                return False
            raise
        return reply.get("permission") in ("admin", "write")

    @persistent
    def rendered_issue(self, number: int) -> Issue:
        """With `body_html`, the only place where a private repository's images have links that work."""
        reply = self.client.request("GET", f"{self._root}/issues/{number}", accept="application/vnd.github.full+json")
        return Issue.model_validate(reply.json())

    @persistent
    def comments(self, number: int, **since: str) -> list[Comment]:
        return list(self._list(Comment, f"/issues/{number}/comments", **since))

    @persistent
    def find_comment(self, number: int, key: str) -> Comment | None:
        return self._find_comment(number, key)

    @persistent
    def say(self, number: int, key: str, text: str) -> Comment:
        """Make our comment with this key read `text`, posting it if it is not there."""
        body = f"{marker(key)}\n{text}"
        comment = self._posted.pop((number, key), None) or self._find_comment(number, key)
        if comment and comment.body != body:
            try:
                comment = Comment.model_validate(self._call("PATCH", f"/issues/comments/{comment.id}", body=body))
            except Refused as refusal:
                if refusal.status != 404:
                    raise
                comment = None
        comment = comment or Comment.model_validate(self._call("POST", f"/issues/{number}/comments", body=body))
        self._posted[number, key] = comment
        return comment

    @persistent
    def react(self, number: int, comment: int | None = None, review_comment: int | None = None) -> None:
        target = f"/issues/comments/{comment}" if comment else f"/issues/{number}"
        self._call(
            "POST", f"{f'/pulls/comments/{review_comment}' if review_comment else target}/reactions", content="eyes"
        )

    @persistent
    def pull(self, number: int) -> Pull:
        return self._get(Pull, f"/pulls/{number}")

    @persistent
    def pull_from(self, branch: str) -> Pull | None:
        """The latest pull request from one of the repository's own branches, open or not."""
        return self._pull_from(branch)

    @persistent
    def open_pull(self, branch: str, base: str, title: str, body: str, *, draft: bool) -> Pull:
        if pull := self._pull_from(branch):
            return pull
        fields = {"head": branch, "base": base, "title": title, "body": body}
        try:
            return Pull.model_validate(self._call("POST", "/pulls", **fields, draft=draft))
        except Refused as refusal:
            if "draft" not in str(refusal).lower():
                raise
        return Pull.model_validate(self._call("POST", "/pulls", **fields))

    @persistent
    def describe_pull(self, pull: Pull, body: str, *, draft: bool) -> None:
        if pull.body != body:
            self._call("PATCH", f"/pulls/{pull.number}", body=body)
        if pull.draft != draft:
            mutation = "convertPullRequestToDraft" if draft else "markPullRequestReadyForReview"
            with suppress(Refused):  # some repositories have no drafts; the body and the check still carry the verdict
                self.client.graphql(_FLIP % mutation, id=pull.node_id)

    @persistent
    def review(self, number: int, review: int) -> Review:
        return self._get(Review, f"/pulls/{number}/reviews/{review}")

    @persistent
    def review_comments(self, number: int) -> list[ReviewComment]:
        return list(self._list(ReviewComment, f"/pulls/{number}/comments"))

    @persistent
    def answer_thread(self, number: int, thread: int, key: str, text: str) -> None:
        comments = self._list(ReviewComment, f"/pulls/{number}/comments")
        if not any(comment.thread == thread and self._is_ours(comment, key) for comment in comments):
            self._call("POST", f"/pulls/{number}/comments/{thread}/replies", body=f"{marker(key)}\n{text}")

    @persistent
    def report_check(self, check: Check) -> None:
        """As a check run or, where the token cannot make one, as a commit status."""
        try:
            listed = self.client.call("GET", f"{self._root}/commits/{check.commit}/check-runs", check_name=CHECK_NAME)
            if not any(CheckRun.model_validate(each).external_id == check.key for each in listed["check_runs"]):
                self._create_check_run(check)
        except Refused:
            state = "success" if check.conclusion == "success" else "failure"
            fields = {"description": check.title[:_STATUS_LENGTH], "target_url": check.url}
            self._call("POST", f"/statuses/{check.commit}", context=CHECK_NAME, state=state, **fields)

    @persistent
    def failed_jobs(self, workflow_run: int) -> list[WorkflowJob]:
        pages = self.client.pages(f"{self._root}/actions/runs/{workflow_run}/jobs")
        jobs = (WorkflowJob.model_validate(job) for page in pages for job in page["jobs"])
        return [job for job in jobs if job.conclusion == "failure"]

    @persistent
    def job_log(self, job: int) -> str:
        return self.client.request("GET", f"{self._root}/actions/jobs/{job}/logs").text

    @persistent
    def signed_commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        """GitHub signs an App's commit only if the request names no author or committer."""
        commit = self._call("POST", "/git/commits", tree=tree, parents=list(parents), message=message)
        if not commit["verification"]["verified"]:
            raise Refused("A rule requires signed commits, and GitHub signs only those of an App or a workflow")
        return str(commit["sha"])

    def move_branch(self, branch: str, commit: str, *, exists: bool) -> None:
        if exists:
            self._call("PATCH", f"/git/refs/heads/{quote(branch)}", sha=commit, force=False)
        else:
            self._call("POST", "/git/refs", ref=f"refs/heads/{branch}", sha=commit)

    def _create_check_run(self, check: Check) -> None:
        annotations = [annotation.model_dump() for annotation in check.annotations[:_ANNOTATIONS_PER_REQUEST]]
        output = {"title": check.title, "summary": check.summary, "annotations": annotations}
        fields = {"external_id": check.key, "conclusion": check.conclusion, "details_url": check.url}
        self._call("POST", "/check-runs", name=CHECK_NAME, head_sha=check.commit, output=output, **fields)

    def _pull_from(self, branch: str) -> Pull | None:
        owner = self.name.partition("/")[0]
        return next(self._list(Pull, "/pulls", head=f"{owner}:{branch}", state="all"), None)

    def _find_comment(self, number: int, key: str) -> Comment | None:
        comments = self._list(Comment, f"/issues/{number}/comments")
        return next((comment for comment in comments if self._is_ours(comment, key)), None)

    def _is_ours(self, comment: Comment, key: str) -> bool:
        """Anybody can type a marker, so the author counts too."""
        return comment.body.startswith(marker(key)) and (comment.user.is_bot or comment.user.login == self._login)

    @cached_property
    def _login(self) -> str | None:
        """None for an App or a workflow, which have no user of their own."""
        try:
            return str(self.client.call("GET", "/user")["login"])
        except Refused:
            return None

    def _call(self, method: str, path: str, /, **fields: Any) -> Any:
        return self.client.call(method, self._root + path, fields or None)

    def _get(self, model: type[M], path: str) -> M:
        return model.model_validate(self._call("GET", path))

    def _list(self, model: type[M], path: str, **query: str) -> Iterator[M]:
        return (model.model_validate(item) for page in self.client.pages(self._root + path, **query) for item in page)
