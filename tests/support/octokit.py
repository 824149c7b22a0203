"""What GitHub publishes about itself: the OpenAPI description, the GraphQL schema and example webhooks.

They come from Octokit's npm packages on first use and stay in `.cache/`, so that the stand-in is held to GitHub's
word and not to ours.
"""

import fcntl
import hashlib
import json
import subprocess
import tarfile
import tempfile
from functools import cache
from pathlib import Path

CACHE = Path(__file__).parents[2] / ".cache" / "octokit"
OPENAPI = ("@octokit/openapi@24.0.0", "generated/api.github.com.json")
GRAPHQL = ("@octokit/graphql-schema@16.0.0", "schema.graphql")
EXAMPLES = ("@octokit/webhooks-examples@7.6.1", "api.github.com/index.json")


def _cached(key, make):
    path = CACHE / hashlib.sha256(repr(key).encode()).hexdigest()[:16]
    CACHE.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            path.with_suffix(".part").write_bytes(make())
            path.with_suffix(".part").rename(path)
    return path.read_bytes()


def _published(package, name):
    def download():
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(["npm", "pack", "--loglevel=error", package], cwd=folder, check=True, stdout=subprocess.PIPE)
            with tarfile.open(next(Path(folder).glob("*.tgz"))) as archive:
                return archive.extractfile(f"package/{name}").read()

    return _cached((package, name), download)


def _json_schema(node, spec):
    """OpenAPI 3.0 as plain JSON Schema: references inlined, `nullable` spelled out, prose dropped."""
    if isinstance(node, list):
        return [_json_schema(item, spec) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        _, _, kind, name = node["$ref"].split("/")
        return _json_schema(spec["components"][kind][name], spec)
    schema = {
        key: {name: _json_schema(field, spec) for name, field in value.items()}
        if key == "properties"
        else _json_schema(value, spec)
        for key, value in node.items()
        if key not in ("description", "example", "examples", "headers")
    }
    return {"anyOf": [schema, {"type": "null"}], "optional": True} if schema.pop("nullable", False) else schema


@cache
def operations(wanted):
    """The operations with these ids, each with its method, path, parameters, body and responses."""

    def cut():
        spec = json.loads(_published(*OPENAPI))
        found = {
            operation["operationId"]: _json_schema({**operation, "method": method.upper(), "path": path}, spec)
            for path, methods in spec["paths"].items()
            for method, operation in methods.items()
            if operation["operationId"] in wanted
        }
        return json.dumps({name: found[name] for name in wanted}).encode()

    return json.loads(_cached((OPENAPI, wanted), cut))


@cache
def graphql_schema():
    from graphql import build_schema

    return build_schema(_published(*GRAPHQL).decode(), assume_valid=True, no_location=True)


@cache
def webhook_examples():
    """Example payloads by event name."""
    return {event["name"]: event["examples"] for event in json.loads(_published(*EXAMPLES))}
