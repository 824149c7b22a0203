"""Repositories, issues and pull requests, with what people do to them. A `view` is what the API shows."""

import itertools
import zlib
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tests.support.github import git

MAINTAINER = "maintainer"
SIGNED_COMMITS = "Commits must have verified signatures."
_seconds = itertools.count(1_800_000_000)


def now():
    """GitHub's times are whole seconds, and people are slower than tests: each reading is a second later."""
    return datetime.fromtimestamp(next(_seconds), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def user(login):
    return {"login": login, "id": zlib.crc32(login.encode()), "type": "Bot" if login.endswith("[bot]") else "User"}


@dataclass
class Comment:
    """A comment in the conversation or, with a `place`, on a line of the diff."""

    issue: "Issue" = field(repr=False)
    id: int
    author: str
    body: str
    place: dict = field(default_factory=dict)
    reactions: list = field(default_factory=list)
    earlier_bodies: list = field(default_factory=list)
    created_at: str = field(default_factory=now)
    edited_at: str | None = None

    def view(self):
        return self.place | {
            "id": self.id,
            "user": user(self.author),
            "body": self.body,
            "created_at": self.created_at,
            "updated_at": self.edited_at or self.created_at,
            "html_url": f"{self.issue.url}#issuecomment-{self.id}",
            "author_association": "MEMBER" if self.author == "reader" else "NONE",  # misleading, as GitHub's can be
        }

    def edit(self, body):
        self.earlier_bodies.append(self.body)
        self.body, self.edited_at = body, now()
        self.announce("edited")

    def announce(self, action):
        self.issue.repository.emit("issue_comment", action, self.author, issue=self.issue.view(), comment=self.view())


class Issue:
    def __init__(self, repository, title, body, author):
        self.repository, self.title, self.body, self.author = repository, title, body, author
        self.number = len(repository.issues) + 1
        self.state, self.labels, self.comments, self.reactions, self.images = "open", [], [], [], []
        self.url = f"{repository.url}/{'pull' if isinstance(self, Pull) else 'issues'}/{self.number}"
        repository.issues[self.number] = self

    def view(self):
        return {
            "id": self.repository.id * 1000 + self.number,
            "number": self.number,
            "title": self.title,
            "body": self.body or None,
            "state": self.state,
            "user": user(self.author),
            "labels": [{"name": name} for name in self.labels],
            "html_url": self.url,
            "updated_at": now(),
        }

    def announce(self, action, by, **more):
        return self.repository.emit("issues", action, by, issue=self.view(), **more)

    def label(self, name, by=MAINTAINER):
        self.labels.append(name)
        return self.announce("labeled", by, label={"name": name})

    def comment(self, body, by=MAINTAINER):
        comment = Comment(self, self.repository.github.next_id(), by, body)
        self.comments.append(comment)
        comment.announce("created")
        return comment

    def attach_image(self, content):
        self.images.append(self.repository.github.host(content, "image/png"))
        self.body += f"\n\n![screenshot]({self.repository.github.url}/user-attachments/assets/{len(self.images)})"

    @property
    def replies(self):
        """What proofpatch has said here, as it reads now."""
        return [comment.body for comment in self.comments if comment.author in self.repository.github.agents]


class Pull(Issue):
    def __init__(self, repository, title, body, author, *, source, branch, base, draft=False):
        super().__init__(repository, title, body, author)
        self.source, self.branch, self.base, self.draft = source, branch, base, draft
        self.merged, self.head, self.reviews, self.review_comments = False, None, [], []
        self.node_id = f"PR_{repository.id}_{self.number}"
        self.follow_branch(author)

    def view(self):
        return super().view() | {
            "pull_request": {"html_url": self.url},
            "node_id": self.node_id,
            "draft": self.draft,
            "merged": self.merged,
            "head": {"ref": self.branch, "sha": self.head, "repo": self.source.view()},
            "base": {"ref": self.base, "sha": self.base_sha, "repo": self.repository.view()},
        }

    def announce(self, action, by, **more):
        return self.repository.emit("pull_request", action, by, number=self.number, pull_request=self.view(), **more)

    def follow_branch(self, by):
        before, tip = self.head, self.source.branches.get(self.branch)
        if self.state == "open" and tip not in (before, None):
            self.head, self.base_sha = tip, self.repository.branches[self.base]
            self.repository.git("fetch", self.source.path, f"+refs/heads/{self.branch}:refs/pull/{self.number}/head")
            self.announce("synchronize" if before else "opened", by)

    def close(self, *, merged=False):
        self.state, self.merged = "closed", merged
        self.announce("closed", MAINTAINER)

    def add_review_comment(self, author, body, **place):
        comment = Comment(self, self.repository.github.next_id(), author, body, place | {"diff_hunk": "@@ -1 +1 @@"})
        self.review_comments.append(comment)
        return comment

    def review(self, state, body="", comments=(), by=MAINTAINER):
        """`comments` are (path, line, text). GitHub announces the review and then each of them."""
        review = {"id": self.repository.github.next_id(), "user": user(by), "body": body or None, "state": state}
        self.reviews.append(review)
        placed = [
            self.add_review_comment(by, text, path=path, line=line, pull_request_review_id=review["id"])
            for path, line, text in comments
        ]
        review["submitted_at"], announce = now(), self.repository.emit
        announce("pull_request_review", "submitted", by, pull_request=self.view(), review=review)
        for comment in placed:
            announce("pull_request_review_comment", "created", by, pull_request=self.view(), comment=comment.view())
        return placed

    def answers_to(self, thread):
        return [each.body for each in self.review_comments if each.place.get("in_reply_to_id") == thread.id]

    def fail_ci(self, log, *, commit=None):
        github = self.repository.github
        run = {"id": github.next_id(), "name": "CI", "conclusion": "failure", "event": "pull_request"}
        self.repository.ci_jobs += [
            {"id": github.next_id(), "run_id": run["id"], "name": "docs", "conclusion": "success", "log": "built"},
            {"id": github.next_id(), "run_id": run["id"], "name": "tests", "conclusion": "failure", "log": log},
        ]
        run |= {
            "head_sha": commit or self.head,
            "head_branch": self.branch,
            "head_repository": self.source.view(),
            "pull_requests": [{"number": self.number}] if self.source is self.repository else [],
        }
        return self.repository.emit("workflow_run", "completed", self.author, workflow_run=run)

    @property
    def checks(self):
        return [check for check in self.repository.check_runs if check["head_sha"] == self.head]


class Repository:
    def __init__(self, github, full_name, default_branch):
        self.github, self.full_name, self.default_branch = github, full_name, default_branch
        self.id, self.url, self.path = github.next_id(), f"{github.url}/{full_name}", github.root / f"{full_name}.git"
        self.roles = {MAINTAINER: "maintain", "triager": "triage", "reader": "read"}
        self.issues, self.check_runs, self.statuses, self.ci_jobs, self.signed = {}, [], [], [], set()
        self.branch_rule = None
        self.allows_drafts = self.actions_may_open_pulls = True
        git.create(self.path, default_branch)
        github.repositories[full_name] = self

    def view(self):
        owner, name = self.full_name.split("/")
        return {
            "id": self.id,
            "name": name,
            "full_name": self.full_name,
            "owner": user(owner),
            "default_branch": self.default_branch,
            "html_url": self.url,
            "clone_url": f"{self.url}.git",
        }

    def emit(self, event, action, sender, **payload):
        return self.github.webhooks.emit(
            event, {"action": action, "sender": user(sender), "repository": self.view(), **payload}
        )

    def git(self, *arguments, **options):
        return git.git(self.path, *arguments, **options)

    def read(self, revision, path):
        return self.git("cat-file", "blob", f"{revision}:{path}") + "\n"

    @property
    def branches(self):
        return {ref.removeprefix("refs/heads/"): sha for ref, sha in git.refs(self.path, "refs/heads/").items()}

    @property
    def records(self):
        return git.refs(self.path, "refs/proofpatch/")

    @property
    def pulls(self):
        return [issue for issue in self.issues.values() if isinstance(issue, Pull)]

    def push(self, files, *, branch=None, message="Change something", by=MAINTAINER):
        branch, tips = branch or self.default_branch, self.branches
        sha = git.commit(self.path, tips.get(branch) or tips.get(self.default_branch), files, message)
        self.git("update-ref", f"refs/heads/{branch}", sha)
        self.branches_moved(by)
        return sha

    def branches_moved(self, by):
        with self.github.lock:
            for repository in self.github.repositories.values():
                for pull in repository.pulls:
                    if pull.source is self:
                        pull.follow_branch(by)

    def fork(self, owner):
        fork = Repository(self.github, f"{owner}/{self.full_name.split('/')[1]}", self.default_branch)
        fork.git("fetch", self.path, "refs/heads/*:refs/heads/*")
        fork.roles = {owner: "admin"}
        return fork

    def open_issue(self, title, body="", by="reader"):
        with self.github.lock:
            issue = Issue(self, title, body, by)
        issue.announce("opened", by)
        return issue

    def open_pull(self, title, branch, *, body="", source=None, by=MAINTAINER):
        with self.github.lock:
            return Pull(self, title, body, by, source=source or self, branch=branch, base=self.default_branch)
