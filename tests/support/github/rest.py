"""The REST operations that proofpatch uses, by their ids in GitHub's description.

Each takes a `Call` and gives a status and what the stand-in knows of the reply.
"""

import re
import subprocess
from dataclasses import dataclass

from tests.support.github import access
from tests.support.github.access import Refusal, Token, invalid
from tests.support.github.world import SIGNED_COMMITS, Pull, user

PERMISSION_OF_ROLE = {"admin": "admin", "maintain": "write", "write": "write", "triage": "read", "read": "read"}
APP = {"id": access.APP_ID, "slug": "proofpatch", "name": "proofpatch"}


@dataclass
class Call:
    github: object
    token: Token | None
    repository: object
    path: dict
    query: dict
    body: dict
    accept: str

    @property
    def issue(self):
        number = int(self.path.get("issue_number") or self.path["pull_number"])
        kind = Pull if "pull_number" in self.path else object
        return _one(
            each for each in self.repository.issues.values() if each.number == number and isinstance(each, kind)
        )

    @property
    def comment(self):
        issues = self.repository.issues.values()
        return _one(each for issue in issues for each in issue.comments if each.id == int(self.path["comment_id"]))

    @property
    def review_comment(self):
        comments = (comment for pull in self.repository.pulls for comment in pull.review_comments)
        return _one(each for each in comments if each.id == int(self.path["comment_id"]))

    def text(self, limit=65_536):
        if len(self.body.get("body") or "") > limit:
            raise invalid("body is too long (maximum is 65536 characters)")
        return self.body.get("body")


def _one(candidates):
    for candidate in candidates:
        return candidate
    raise Refusal(404, "Not Found")


def create_token(call):
    granted = call.github.app_permissions
    wanted = call.body.get("permissions", granted)
    if int(call.path["installation_id"]) != access.INSTALLATION_ID:
        raise Refusal(404, "Not Found")
    if any(granted.get(name) not in ("write", level) for name, level in wanted.items()):
        raise Refusal(422, "The permissions requested are not granted to this installation.")
    token = call.github.new_token("proofpatch[bot]", wanted, call.body.get("repositories"))
    return 201, {"token": token, "expires_at": "2099-01-01T00:00:00Z", "permissions": wanted}


def create_app(call):
    if call.github.manifests.pop(call.path["code"], None) is None:
        raise Refusal(404, "Not Found")
    secrets = {"pem": access.app_private_key(), "webhook_secret": call.github.webhooks.secret}
    return 201, APP | secrets | {"html_url": f"{call.github.url}/apps/proofpatch"}


def redeliver(call):
    webhooks = call.github.webhooks
    guid = _one(each["guid"] for each in webhooks.attempts if each["id"] == int(call.path["delivery_id"]))
    webhooks.deliver(_one(event for event in webhooks.events if event.guid == guid))
    return 202, {}


def get_user(call):
    if call.token.login.endswith("[bot]"):
        raise Refusal(403, "Resource not accessible by integration")
    return 200, user(call.token.login)


def get_permission(call):
    role = call.repository.roles.get(call.path["username"])
    if role is None:
        raise Refusal(404, f"{call.path['username']} is not a user")
    return 200, {"permission": PERMISSION_OF_ROLE[role], "role_name": role}


def get_issue(call):
    html = "".join(f'<img src="{url}" alt="screenshot">' for url in call.issue.images)
    return 200, call.issue.view() | ({"body_html": html} if "full" in call.accept else {})


def update_comment(call):
    call.comment.edit(call.text())
    return 200, call.comment.view()


def react(target):
    def operation(call):
        reactions, content = getattr(call, target).reactions, call.body["content"]
        if content in reactions:
            return 200, {"content": content}
        reactions.append(content)
        return 201, {"content": content}

    return operation


def create_pull(call):
    repository, body = call.repository, call.body
    if call.token.login == "github-actions[bot]" and not repository.actions_may_open_pulls:
        raise Refusal(403, "GitHub Actions is not permitted to create or approve pull requests.")
    if not {body["head"], body["base"]} <= repository.branches.keys():
        raise Refusal(422, "Validation Failed", errors=[{"field": "head", "code": "invalid"}])
    if any(pull.branch == body["head"] and pull.state == "open" for pull in repository.pulls):
        raise invalid(f"A pull request already exists for {body['head']}.")
    if not repository.git("rev-list", f"refs/heads/{body['base']}..refs/heads/{body['head']}"):
        raise invalid(f"No commits between {body['base']} and {body['head']}")
    if body.get("draft") and not repository.allows_drafts:
        raise invalid("Draft pull requests are not supported in this repository.")
    if len(body["title"]) > 256:
        raise invalid("title is too long (maximum is 256 characters)")
    place = {"source": repository, "branch": body["head"], "base": body["base"], "draft": body.get("draft", False)}
    return 201, Pull(repository, body["title"], call.text(), call.token.login, **place).view()


def update_pull(call):
    pull = call.issue
    pull.title, pull.body = call.body.get("title", pull.title), call.text() or pull.body
    pull.state = call.body.get("state", pull.state)
    return 200, pull.view()


def list_pulls(call):
    state, head = call.query.get("state", "open"), call.query.get("head", "")
    # GitHub ignores a `head` that lacks its owner.
    return 200, [
        pull.view()
        for pull in reversed(call.repository.pulls)
        if state in ("all", pull.state)
        and (":" not in head or head == f"{pull.source.full_name.split('/')[0]}:{pull.branch}")
    ]


def reply_in_thread(call):
    first = call.review_comment
    if "in_reply_to_id" in first.place:
        raise invalid("Replies to replies are not supported")
    place = first.place | {"in_reply_to_id": first.id, "pull_request_review_id": call.github.next_id()}
    return 201, call.issue.add_review_comment(call.token.login, call.text(), **place).view()


def write_check(call):
    checks, output = call.repository.check_runs, call.body.get("output", {})
    if len(output.get("summary", "").encode()) > 65_535:
        raise invalid("summary exceeds a maximum bytesize of 65535")
    if call.body.get("status") == "completed" and "conclusion" not in call.body:
        raise invalid("conclusion is required when status is completed")
    if "check_run_id" in call.path:
        status, check = 200, _one(each for each in checks if each["id"] == int(call.path["check_run_id"]))
    else:
        _commit(call, call.body["head_sha"])
        status, check = 201, {"id": call.github.next_id(), "status": "queued", "annotations": []}
        checks.append(check)
    check |= call.body | ({"status": "completed"} if "conclusion" in call.body else {})
    check["annotations"] += output.get("annotations", [])
    return status, check


def list_checks(call):
    found = [
        check
        for check in call.repository.check_runs
        if check["head_sha"] == call.path["ref"] and call.query.get("check_name") in (None, check["name"])
    ]
    return 200, {"total_count": len(found), "check_runs": found}


def create_status(call):
    if len(call.body.get("description", "")) > 140:
        raise invalid("description is too long (maximum is 140 characters)")
    call.repository.statuses.append(call.body | {"sha": _commit(call, call.path["sha"])})
    return 201, call.body


def list_ci_jobs(call):
    jobs = [job for job in call.repository.ci_jobs if job["run_id"] == int(call.path["run_id"])]
    return 200, {"total_count": len(jobs), "jobs": jobs}


def download_log(call):
    log = _one(job["log"] for job in call.repository.ci_jobs if job["id"] == int(call.path["job_id"]))
    stamped = re.sub(r"(?m)^(?=.)", "2027-01-02T03:04:05.0000000Z ", log)
    raise Refusal(302, "Found", headers={"Location": call.github.host(stamped.encode(), "text/plain")})


def _git(call, complaint, *arguments, **options):
    try:
        return call.repository.git(*arguments, **options)
    except subprocess.CalledProcessError:
        raise Refusal(422, complaint) from None


def _commit(call, sha):
    return _git(call, f"No commit found for SHA: {sha}", "rev-parse", "--verify", f"{sha}^{{commit}}")


def create_commit(call):
    parents = [word for parent in call.body.get("parents", []) for word in ("-p", parent)]
    author = {"GIT_AUTHOR_NAME": call.token.login, "GIT_COMMITTER_NAME": "GitHub"}
    tree, message = call.body["tree"], call.body["message"]
    sha = _git(call, "Tree SHA does not exist", "commit-tree", tree, *parents, "-m", message, **author)
    signed = call.token.login.endswith("[bot]") and not call.body.keys() & {"author", "committer", "signature"}
    if signed:
        call.repository.signed.add(sha)
    return 201, {"sha": sha, "tree": {"sha": tree}, "verification": {"verified": signed}}


def write_ref(call):
    repository, sha, creating = call.repository, _commit(call, call.body["sha"]), "ref" in call.body
    ref = call.body["ref"] if creating else f"refs/{call.path['ref']}"
    if repository.branch_rule and not (repository.branch_rule == SIGNED_COMMITS and sha in repository.signed):
        raise Refusal(422, f"Repository rule violations found\n\n{repository.branch_rule}")
    if not creating:
        _git(call, "Update is not a fast forward", "merge-base", "--is-ancestor", ref, sha)
    _git(call, "Reference already exists", "update-ref", ref, sha, *([""] if creating else []))
    repository.branches_moved(call.token.login)
    return 201 if creating else 200, {"ref": ref, "object": {"sha": sha}}


def list_comments(call):
    views = [comment.view() for comment in call.issue.comments]
    return 200, [view for view in views if view["updated_at"] >= call.query.get("since", "")]


def get_review(call):
    review = _one(each for each in call.issue.reviews if each["id"] == int(call.path["review_id"]))
    return 200, review | {"state": review["state"].upper()}


def _granted(call):
    return {"permissions": call.github.app_permissions, "events": call.github.app_events}


def _access(call):
    return {"permissions": {"pull": True, "push": call.token.may("contents:write")}}


def get_installation(call):
    _one(name for name in call.github.repositories if name == "{owner}/{repo}".format(**call.path))
    return 200, {"id": access.INSTALLATION_ID, "suspended_at": None} | _granted(call)


AS_APP, ANYONE = "app", "anyone"
READ_ISSUE, WRITE_ISSUE = "issues:read pull_requests:read", "issues:write pull_requests:write"

# id: (who may call it, what it does)
OPERATIONS = {
    "apps/get-authenticated": (AS_APP, lambda call: (200, APP | _granted(call))),
    "apps/get-repo-installation": (AS_APP, get_installation),
    "apps/create-installation-access-token": (AS_APP, create_token),
    "apps/list-webhook-deliveries": (AS_APP, lambda call: (200, call.github.webhooks.attempts[::-1])),
    "apps/redeliver-webhook-delivery": (AS_APP, redeliver),
    "apps/create-from-manifest": (ANYONE, create_app),
    "users/get-authenticated": ("metadata:read", get_user),
    "repos/get": ("metadata:read", lambda call: (200, call.repository.view() | _access(call))),
    "repos/get-collaborator-permission-level": ("metadata:read", get_permission),
    "repos/create-commit-status": ("statuses:write", create_status),
    "issues/get": (READ_ISSUE, get_issue),
    "issues/list-comments": (READ_ISSUE, list_comments),
    "issues/create-comment": (
        WRITE_ISSUE,
        lambda call: (201, call.issue.comment(call.text(), call.token.login).view()),
    ),
    "issues/update-comment": (WRITE_ISSUE, update_comment),
    "reactions/create-for-issue": (WRITE_ISSUE, react("issue")),
    "reactions/create-for-issue-comment": (WRITE_ISSUE, react("comment")),
    "reactions/create-for-pull-request-review-comment": ("pull_requests:write", react("review_comment")),
    "pulls/get": ("pull_requests:read", lambda call: (200, call.issue.view())),
    "pulls/list": ("pull_requests:read", list_pulls),
    "pulls/create": ("pull_requests:write", create_pull),
    "pulls/update": ("pull_requests:write", update_pull),
    "pulls/get-review": ("pull_requests:read", get_review),
    "pulls/list-review-comments": (
        "pull_requests:read",
        lambda call: (200, [comment.view() for comment in call.issue.review_comments]),
    ),
    "pulls/create-reply-for-review-comment": ("pull_requests:write", reply_in_thread),
    "checks/create": ("checks:write", write_check),
    "checks/update": ("checks:write", write_check),
    "checks/list-for-ref": ("checks:read", list_checks),
    "actions/list-jobs-for-workflow-run": ("actions:read", list_ci_jobs),
    "actions/download-job-logs-for-workflow-run": ("actions:read", download_log),
    "git/create-commit": ("contents:write", create_commit),
    "git/create-ref": ("contents:write", write_ref),
    "git/update-ref": ("contents:write", write_ref),
}
