"""The GitHub side, with Docker: how soon a run starts, what the receiver takes, and large threads and diffs."""

import asyncio
import hmac
import json
import math
import socket
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

from tests.bench.rows import Row
from tests.support import tabsplit
from tests.support.doors import Service, Workflow
from tests.support.github import GitHub, git
from tests.support.model import ScriptedModel, call

CONNECTIONS, REQUESTS = 8, 3000
GIVE_UP = call("finish", summary="Nothing to do.", kind="answer")
BARE_ROUTE = """
import sys, fastapi, uvicorn
app = fastapi.FastAPI()
@app.post("/webhook")
async def webhook(request: fastapi.Request):
    await request.body()
    return fastapi.responses.JSONResponse({})
uvicorn.run(app, fd=int(sys.argv[1]), log_level="error", access_log=False)
"""


def measure(folder):
    with GitHub(folder / "github") as github, ScriptedModel() as model:
        github.faults.writes_per_minute = math.inf
        variables = {
            "PROOFPATCH_HOME": str(folder / "home"),
            "PROOFPATCH_SANDBOX": "docker",
            "PROOFPATCH_MODEL": "scripted",
            "PROOFPATCH_MODEL_URL": model.url,
        }
        yield from receiver(github, github.as_app() | variables | {"PROOFPATCH_HOME": str(folder / "receiver")})
        with Service(github, github.as_app() | variables) as service:
            for files, target in ((500, 1), (50_000, 3)):
                seconds = first_request(repository(github, f"files-{files}", files), model, service)
                yield Row(f"Webhook to first model request, warm, {files:,} files", seconds, "s", at_most=target)
            yield from wide(repository(github, "service"), model, service, "Service")
        github.webhooks.url = None
        yield from wide(
            repository(github, "action"), model, Workflow(github, github.as_workflow() | variables), "Action"
        )


def repository(github, name, files=0):
    repo = github.create_repository(f"bench/{name}", tabsplit.FOLDER)
    modules = (f"M 644 inline lib/p{n // 100}/m{n}.py\ndata <<END\nVALUE = {n}\nEND\n" for n in range(files))
    head = f"commit refs/heads/main\ncommitter b <b@example.com> 0 +0000\ndata 0\nfrom {repo.branches['main']}\n"
    git.git(repo.path, "fast-import", "--quiet", stdin="".join([head, *modules]).encode())
    return repo


def first_request(repo, model, service):
    """The median of three runs, after one that fills the caches."""
    waits = []
    for _ in range(4):
        issue = repo.open_issue(tabsplit.TITLE, tabsplit.BODY)
        began = time.monotonic()
        model.extend([lambda request, began=began: waits.append(time.monotonic() - began) or GIVE_UP])
        issue.label("agent:fix")
        service.settle(seconds=600)
    assert len(waits) == 4, issue.replies
    return statistics.median(waits[1:])


def wide(repo, model, door, name):
    repo.push({".github/proofpatch.yml": repo.read("main", ".github/proofpatch.yml") + "limits: {files: 600}\n"})

    def to_pull_request(comments=0, files=0):
        issue = repo.open_issue(tabsplit.TITLE, tabsplit.BODY)
        for number in range(comments):
            issue.comment("The same happens to me. " * 20, by=f"user{number}")
        door.settle()
        generate = f"mkdir -p gen; for n in $(seq {files}); do echo VALUE = $n > gen/m$n.py; done"
        listed = {f"gen/m{number + 1}.py": "Generated." for number in range(files)}
        finish = call("finish", summary="Done.", files=listed)
        model.extend([[tabsplit.ADD_TEST, tabsplit.MEND, call("run", command=generate), finish]])
        began, before = time.monotonic(), len(repo.pulls)
        issue.label("agent:fix")
        door.settle()
        seconds = time.monotonic() - began
        assert len(repo.git("diff", "--name-only", "main", repo.pulls[before].head).split()) == files + 2
        return seconds

    to_pull_request()
    for size, what, larger in (("comments", "a thread of 300 comments", 300), ("files", "a diff of 500 files", 500)):
        tenth, whole = to_pull_request(**{size: larger // 10}), to_pull_request(**{size: larger})
        yield Row(f"{name}: label to pull request, {what}", whole, "s", tenth, "a tenth of the size")


def receiver(github, variables):
    """With no broker to be had, so that nothing but the receiver is at work."""
    issue = repository(github, "receiver").open_issue(tabsplit.TITLE, tabsplit.BODY)
    issue.comment("/agent fix")
    event = github.webhooks.events[-1].payload

    def deliveries(text):
        bodies = (json.dumps(event | {"comment": event["comment"] | {"id": n, "body": text}}) for n in range(REQUESTS))
        return [_signed(body.encode(), github.webhooks.secret) for body in bodies]

    with socket.socket() as nobody:
        nobody.bind(("127.0.0.1", 0))
        variables |= {"PROOFPATCH_BROKER_URL": f"redis://127.0.0.1:{nobody.getsockname()[1]}"}
        with Service(github, variables, "--runs", "0") as service:
            port = urlsplit(service.url).port
            ignored, _ = asyncio.run(_load(port, deliveries("Thanks, that works."), b"200"))
            stored, p99 = asyncio.run(_load(port, deliveries("/agent fix"), b"202"))
            assert service.bot.deliveries.count_pending() == REQUESTS
    with _bare_route() as port:
        floor, _ = asyncio.run(_load(port, deliveries("Thanks, that works."), b"200"))
    yield Row(f"Receiver: stored deliveries, {CONNECTIONS} connections", stored, "a second", at_least=500)
    yield Row("Receiver: p99 of those", p99 * 1000, "ms", at_most=50)
    yield Row("Receiver: ignored events", ignored, "a second", floor, "a bare FastAPI route", at_least=floor / 2)


def _signed(body, secret):
    signature = hmac.digest(secret.encode(), body, "sha256").hex()
    headers = f"X-GitHub-Event: issue_comment\r\nX-Hub-Signature-256: sha256={signature}\r\nContent-Length: {len(body)}"
    return f"POST /webhook HTTP/1.1\r\nHost: bench\r\n{headers}\r\n\r\n".encode() + body


async def _load(port, requests, status):
    """Requests a second, and the 99th percentile of their times. Raw sockets, to leave the cores to the server."""
    waits = []

    async def send(share):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for request in share:
            began = time.monotonic()
            writer.write(request)
            assert (await reader.readuntil(b"}")).split()[1] == status
            waits.append(time.monotonic() - began)
        writer.close()

    await send(requests[:1])
    began, waits[:] = time.monotonic(), []
    await asyncio.gather(*(send(requests[1 + n :: CONNECTIONS]) for n in range(CONNECTIONS)))
    return len(waits) / (time.monotonic() - began), statistics.quantiles(waits, n=100)[-1]


@contextmanager
def _bare_route():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        command = [sys.executable, "-c", BARE_ROUTE, str(listener.fileno())]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as process:
            try:
                yield listener.getsockname()[1]
            finally:
                process.terminate()
