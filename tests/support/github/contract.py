"""Holds requests and replies to GitHub's OpenAPI description."""

import re
from urllib.parse import unquote

from jsonschema import Draft4Validator

BLANK = {"string": "", "integer": 0, "number": 0, "boolean": False, "array": []}


def route(operations, method, path):
    """The id of the operation that GitHub would run, and the path's parameters."""
    for name, operation in operations.items():
        pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", operation["path"].replace("refs/{ref}", "refs/(?P<ref>.+)"))
        if operation["method"] == method and (match := re.fullmatch(pattern, path)):
            return name, {key: unquote(value) for key, value in match.groupdict().items()}
    return None, {}


def request_faults(operation, query, body):
    parameters = {parameter["name"] for parameter in operation.get("parameters", [])}
    faults = [f"unknown query parameter {name}" for name in query.keys() - parameters]
    if schema := _schema_of(operation.get("requestBody", {})):
        faults += [f"unknown field {name}" for name in body.keys() - schema["properties"].keys()]
        faults += _errors(schema, body)
    return faults


def reply(operation, status, known):
    """A whole reply from what the stand-in knows, and the ways in which it departs from the description."""
    schema = _schema_of(operation["responses"][str(status)])
    if not schema:
        return known, []
    whole = _complete(schema, known)
    return whole, _errors(schema, whole)


def _schema_of(message):
    return message.get("content", {}).get("application/json", {}).get("schema")


def _errors(schema, value):
    return [f"{error.json_path}: {error.message[:200]}" for error in Draft4Validator(schema).iter_errors(value)]


def _complete(schema, known):
    """Add what the schema requires and drop what it does not name, so that no client can lean on an invention."""
    if known is None and schema.get("optional"):
        return None
    if "allOf" in schema:
        return {key: value for part in schema["allOf"] for key, value in _complete(part, known).items()}
    if "properties" in schema:
        known, fields = known or {}, schema["properties"]
        names = {*schema.get("required", []), *known.keys() & fields.keys()}
        extra = known if schema.get("additionalProperties") else {}
        return extra | {name: _complete(fields.get(name, {}), known.get(name)) for name in sorted(names)}
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        attempts = [_complete(choice, known) for choice in choices]
        return next((attempt for attempt in attempts if not _errors(schema, attempt)), attempts[0])
    if isinstance(known, list):
        return [_complete(schema.get("items", {}), item) for item in known]
    if known is not None:
        return known
    return schema["enum"][0] if "enum" in schema else BLANK.get(schema.get("type"), {})
