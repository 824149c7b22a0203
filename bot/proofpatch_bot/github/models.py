"""The few fields of GitHub's objects that we read. githubkit's own models reject payloads that GitHub really sends."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

CHECK_NAME = "proofpatch"
BRANCH_PREFIX = "proofpatch/"
MARKER_PREFIX = "<!-- proofpatch "

Text = Annotated[str, BeforeValidator(lambda text: text or "")]
Conclusion = Literal["success", "action_required", "failure"]
Level = Literal["notice", "warning", "failure"]


def marker(key: str) -> str:
    """Opens everything that we post, so that we can find it again and never take it for a command."""
    return f"{MARKER_PREFIX}{key} -->"


class Model(BaseModel):
    model_config = ConfigDict(frozen=True)


class User(Model):
    login: str
    id: int = 0
    type: str = "User"

    @property
    def is_bot(self) -> bool:
        return self.type == "Bot" or self.login.endswith("[bot]")

    @property
    def git_identity(self) -> tuple[str, str]:
        return self.login, f"{self.id}+{self.login}@users.noreply.github.com"


Author = Annotated[User, BeforeValidator(lambda user: user or {"login": "ghost"})]
GHOST = User(login="ghost")


class Named(Model):
    name: str


class Numbered(Model):
    number: int


class RepositoryName(Model):
    full_name: str


class Repository(RepositoryName):
    default_branch: str
    html_url: str
    clone_url: str


class Issue(Numbered):
    title: str = ""
    body: Text = ""
    body_html: Text = ""
    user: Author = GHOST
    state: str = "open"
    labels: tuple[Named, ...] = ()
    updated_at: str = ""
    pull_request: dict[str, object] | None = None


class Branch(Model):
    ref: str
    sha: str
    repo: RepositoryName | None = None  # absent once a fork is deleted


class Pull(Issue):
    node_id: str = ""
    html_url: str = ""
    draft: bool = False
    merged: bool = False
    head: Branch
    base: Branch

    @property
    def from_fork(self) -> bool:
        return self.head.repo != self.base.repo

    @property
    def is_ours(self) -> bool:
        return not self.from_fork and self.head.ref.startswith(BRANCH_PREFIX)


class Comment(Model):
    id: int
    body: Text = ""
    user: Author = GHOST
    created_at: str = ""
    updated_at: str = ""

    @property
    def is_marked(self) -> bool:
        return self.body.startswith(MARKER_PREFIX)


class ReviewComment(Comment):
    path: str
    line: int | None = None
    diff_hunk: str = ""
    in_reply_to_id: int | None = None
    pull_request_review_id: int | None = None

    @property
    def thread(self) -> int:
        return self.in_reply_to_id or self.id


class Review(Comment):
    state: str
    submitted_at: Text = ""


class WorkflowRun(Model):
    id: int
    name: Text = ""
    conclusion: str | None
    head_sha: str
    head_branch: Text
    head_repository: RepositoryName | None = None
    pull_requests: tuple[Numbered, ...] = ()


class WorkflowJob(Named):
    id: int
    conclusion: str | None


class CheckRun(Named):
    id: int
    external_id: Text = ""


class Annotation(Model):
    path: str
    start_line: int
    end_line: int
    annotation_level: Level
    message: str


class Check(Model):
    """A verdict on a commit, as we report it."""

    key: str
    commit: str
    conclusion: Conclusion
    title: str
    summary: str
    url: str
    annotations: tuple[Annotation, ...]


class Delivery(Model):
    id: int
    guid: str
    status_code: int
    delivered_at: str


class App(Model):
    id: int
    html_url: str
    pem: str = ""
    webhook_secret: Text = ""
