"""Real repositories behind the stand-in, served by `git http-backend`."""

import os
import subprocess
import tempfile
from pathlib import Path

ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{role}_NAME": "maintainer" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "maintainer@example.com" for role in ("AUTHOR", "COMMITTER")},
}

# GitHub's refusals, in the words that its users report.
PRE_RECEIVE = r"""#!/bin/sh
while read -r old new ref; do
    case $ref in
        refs/pull/*) echo "deny updating a hidden ref"; exit 1;;
        refs/heads/*) ;;
        *) continue;;
    esac
    git cat-file -e "$old" 2>/dev/null || old=HEAD
    workflow=$(git diff --name-only "$old" "$new" -- .github/workflows | head -1)
    if [ -n "$workflow" ] && [ -z "$MAY_WRITE_WORKFLOWS" ]; then
        echo "refusing to allow a GitHub App to create or update workflow \`$workflow\`" \
            "without \`workflows\` permission"
        exit 1
    fi
    if [ -n "$RULE" ]; then
        printf 'error: GH013: Repository rule violations found for %s.\n\n- %s\n' "$ref" "$RULE"
        exit 1
    fi
done
"""


def git(path, *arguments, stdin=None, **environment):
    done = subprocess.run(
        ["git", "-C", path, *arguments], input=stdin, env=ENVIRONMENT | environment, capture_output=True, check=True
    )
    return done.stdout.decode(errors="replace").removesuffix("\n")


def create(path, default_branch):
    path.mkdir(parents=True)
    git(path, "init", "--bare", "--template=", f"--initial-branch={default_branch}")
    git(path, "config", "receive.denyNonFastForwards", "true")
    git(path, "config", "uploadpack.allowAnySHA1InWant", "true")
    hook = path / "hooks" / "pre-receive"
    hook.parent.mkdir()
    hook.write_text(PRE_RECEIVE)
    hook.chmod(0o755)


def commit(path, parent, files, message):
    """A commit on top of `parent`. `files` is a folder, or maps paths to their text (None deletes)."""
    with tempfile.TemporaryDirectory() as scratch:
        place = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_WORK_TREE": scratch, "GIT_DIR": str(path)}
        git(path, "read-tree", parent or "--empty", **place)
        if isinstance(files, Path):
            git(files, "add", "--all", **place | {"GIT_WORK_TREE": str(files)})
            files = {}
        for name, text in files.items():
            if text is None:
                git(path, "update-index", "--force-remove", name, **place)
            else:
                blob = git(path, "hash-object", "-w", "--stdin", stdin=text.encode() if isinstance(text, str) else text)
                git(path, "update-index", "--add", "--cacheinfo", f"100644,{blob},{name}", **place)
        tree = git(path, "write-tree", **place)
    return git(path, "commit-tree", tree, *(["-p", parent] if parent else []), "-m", message)


def refs(path, prefix="refs/"):
    lines = git(path, "for-each-ref", "--format=%(refname) %(objectname)", prefix).splitlines()
    return dict(line.split() for line in lines)


def serve(root, request, **hook_environment):
    """Answer one request of git's smart HTTP protocol: status, headers and body."""
    cgi = {
        "GIT_PROJECT_ROOT": str(root),
        "GIT_HTTP_EXPORT_ALL": "1",
        "REMOTE_USER": "x-access-token",
        "REQUEST_METHOD": request.method,
        "PATH_INFO": request.path,
        "QUERY_STRING": request.query_string,
        "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
        "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
    }
    output = subprocess.run(
        ["git", "http-backend"], input=request.body, env=ENVIRONMENT | cgi | hook_environment, capture_output=True
    ).stdout
    head, _, body = output.partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
    return int(headers.pop("Status", "200").split()[0]), headers, body
