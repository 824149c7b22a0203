"""The stand-in's HTTP front: authentication, routing, paging and the check against GitHub's description."""

import base64
import itertools
import json
import secrets
import threading
import traceback
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode

from tests.support import octokit
from tests.support.github import access, contract, drafts, git, rest
from tests.support.github.access import Refusal, Token
from tests.support.github.faults import Faults
from tests.support.github.webhooks import Webhooks
from tests.support.github.world import Repository


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query_string: str
    headers: object
    body: bytes

    @property
    def query(self):
        return dict(parse_qsl(self.query_string))

    @property
    def credential(self):
        scheme, _, value = self.headers.get("Authorization", "").partition(" ")
        return base64.b64decode(value).decode().partition(":")[2] if scheme.lower() == "basic" else value


class GitHub:
    """Laid out like Enterprise Server: git at `url`, the API at `api_url`. Leaving it raises on any `violations`."""

    def __init__(self, root):
        self.root, self.lock, self.next_id = root, threading.RLock(), itertools.count(1000).__next__
        self.repositories, self.tokens, self.files, self.manifests = {}, {}, {}, {}
        self.calls, self.violations, self.agents = [], [], set()
        self.app_permissions = dict(access.EVERYTHING_USUAL)
        self.app_events = list(access.USUAL_EVENTS)
        self.faults, self.webhooks = Faults(), Webhooks(self.next_id)
        self._operations = octokit.operations(tuple(rest.OPERATIONS))
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.github = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.api_url = f"{self.url}/api/v3"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.webhooks.close()
        self._server.shutdown()
        self._server.server_close()
        assert not self.violations, "\n".join(self.violations)

    def create_repository(self, full_name, files, *, default_branch="main"):
        repository = Repository(self, full_name, default_branch)
        repository.push(files, message="Start the project")
        return repository

    def new_token(self, login, permissions, repositories=None):
        token = Token.new(login, permissions, repositories)
        self.tokens[token.value] = token
        self.agents.add(login)
        return token.value

    def as_app(self):
        """The environment that lets proofpatch in as a GitHub App."""
        return self._environment(APP_ID=str(access.APP_ID), APP_PRIVATE_KEY=access.app_private_key())

    def as_user(self, login="machine-account"):
        """The same with a personal token, which cannot make check runs."""
        permissions = access.EVERYTHING_USUAL | {"checks": "read", "statuses": "write"}
        return self._environment(TOKEN=self.new_token(login, permissions))

    def as_workflow(self, **permissions):
        """The same with a workflow's own token."""
        return self._environment(TOKEN=self.new_token("github-actions[bot]", access.EVERYTHING_USUAL | permissions))

    def _environment(self, **credentials):
        github = {f"PROOFPATCH_GITHUB_{name}": value for name, value in {"URL": self.api_url, **credentials}.items()}
        return github | {"PROOFPATCH_WEBHOOK_SECRET": self.webhooks.secret}

    def expire_tokens(self):
        for token in list(self.tokens.values()):
            token.expired = True

    def host(self, content, media_type):
        """A signed link of the kind that images and job logs have."""
        path = f"/storage/{secrets.token_hex(8)}"
        self.files[path] = (200, {"Content-Type": media_type}, content)
        return f"{self.url}{path}?jwt=signed"

    def answer(self, request):
        try:
            if request.path in self.files:
                return self.files[request.path]
            if request.path.endswith("/settings/apps/new"):
                return self._register_app(request)
            if ".git/" in request.path:
                return self._serve_git(request)
            with self.lock:
                return self._serve_graphql(request) if request.path == "/api/graphql" else self._serve_rest(request)
        except Refusal as refusal:
            return _json(refusal.status, refusal.body, refusal.headers)
        except Exception:
            self.violations.append(traceback.format_exc())
            return _json(500, {"message": "The stand-in broke"})

    def _token(self, request):
        token = self.tokens.get(request.credential)
        if token is None or token.expired:
            raise Refusal(401, "Bad credentials", headers={"WWW-Authenticate": 'Basic realm="GitHub"'})
        return token

    def _repository(self, token, full_name):
        repository = self.repositories.get(full_name)
        if repository is None or (token.repositories and full_name.split("/")[1] not in token.repositories):
            raise Refusal(404, "Not Found")
        return repository

    def _perform(self, operation, effect):
        self.calls.append(operation)
        self.faults.strike(operation, after=False)
        result = effect()
        self.faults.strike(operation, after=True)
        return result

    def _serve_git(self, request):
        token = self._token(request)
        repository = self._repository(token, request.path[1:].partition(".git/")[0])
        pushing = "receive-pack" in request.path + request.query_string
        token.require("contents:write" if pushing else "contents:read")
        if pushing and "maintainer" not in repository.roles:
            raise Refusal(403, f"Permission to {repository.full_name}.git denied to {token.login}.")

        def effect():
            workflows = "yes" if token.may("workflows:write") else ""
            reply = git.serve(self.root, request, MAY_WRITE_WORKFLOWS=workflows, RULE=repository.branch_rule or "")
            if pushing:
                repository.branches_moved(token.login)
            return reply

        return effect() if request.method == "GET" else self._perform("git/push" if pushing else "git/fetch", effect)

    def _serve_graphql(self, request):
        token = self._token(request)
        return _json(200, self._perform("graphql", lambda: drafts.execute(self, token, json.loads(request.body))))

    def _serve_rest(self, request):
        name, path = contract.route(self._operations, request.method, request.path.removeprefix("/api/v3"))
        if name is None:
            self.violations.append(f"no such operation here: {request.method} {request.path}")
            raise Refusal(404, "Not Found")
        operation, (allowed, act), body = (
            self._operations[name],
            rest.OPERATIONS[name],
            json.loads(request.body or "{}"),
        )
        faults = contract.request_faults(operation, request.query, body)
        faults += [] if "X-GitHub-Api-Version" in request.headers else ["no API version"]
        if faults:
            self.violations += [f"{name} request: {fault}" for fault in faults]
            raise Refusal(422, "Invalid request")

        token = repository = None
        if allowed == rest.AS_APP:
            access.require_app(request.credential)
        elif allowed != rest.ANYONE:
            token = self._token(request)
            repository = self._repository(token, "{owner}/{repo}".format(**path)) if "repo" in path else None
            token.require(*allowed.split())
            if request.method != "GET":
                self.faults.count_write()

        call = rest.Call(self, token, repository, path, request.query, body, request.headers.get("Accept", ""))
        status, known = self._perform(name, lambda: act(call))
        known, headers = self._page(request, known, "cursor" if "deliveries" in name else "page")
        reply, faults = contract.reply(operation, status, known)
        self.violations += [f"{name} reply: {fault}" for fault in faults]
        return _json(status, reply, headers)

    def _page(self, request, items, parameter):
        if not isinstance(items, list):
            return items, {}
        size, page = min(int(request.query.get("per_page", 30)), 100), int(request.query.get(parameter, 1))
        following = f"{self.url}{request.path}?{urlencode(request.query | {parameter: page + 1})}"
        more = {"Link": f'<{following}>; rel="next"'} if len(items) > page * size else {}
        return items[(page - 1) * size : page * size], more

    def _register_app(self, request):
        """The page on which a person presses "Create GitHub App"."""
        code, manifest = secrets.token_hex(8), json.loads(dict(parse_qsl(request.body.decode()))["manifest"])
        self.manifests[code], self.app_permissions = manifest, manifest["default_permissions"]
        back = f"{manifest['redirect_url']}?{urlencode({'code': code, 'state': request.query['state']})}"
        return 302, {"Location": back}, b""


def _json(status, value, headers=None):
    return status, {"Content-Type": "application/json", **(headers or {})}, json.dumps(value).encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # tests kill clients on purpose
            super().handle()

    def respond(self):
        path, _, query = self.path.partition("?")
        status, headers, body = self.server.github.answer(Request(self.command, path, query, self.headers, self.body()))
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PATCH = respond  # noqa: N815

    def body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            chunks.append(chunk)
        return b"".join(chunks)

    def log_message(self, *_):
        pass
