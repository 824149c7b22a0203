"""What a tool is, and the one route by which a call is checked, run and recorded."""

import inspect
import json
import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from proofpatch_runner.agent.desk import Desk
from proofpatch_runner.model.interface import ToolSchema
from proofpatch_runner.record import events as e
from proofpatch_runner.sandbox.backend import REPO
from proofpatch_runner.sandbox.session import SandboxLost, ScriptFailed

SandboxPath = Annotated[str, AfterValidator(lambda path: posixpath.normpath(path).removeprefix(f"{REPO}/"))]


@dataclass(frozen=True)
class Result:
    text: str
    outcome: Literal["ok", "error", "invalid", "denied"] = "ok"
    records: Sequence[e.Event] = ()
    """Stored together with the result, so that neither exists without the other."""


class Tool(BaseModel):
    """A subclass's fields are the arguments, and its docstring is what the model reads."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, defer_build=True)
    changes_files: ClassVar[bool] = False

    def use(self, desk: Desk, subject: str) -> Result | e.Asked:
        """`subject` names this very call. After an `Asked`, the call is made again once a person has decided."""
        raise NotImplementedError

    @classmethod
    def describe(cls) -> ToolSchema:
        schema = cls.model_json_schema()
        description = " ".join(inspect.cleandoc(schema.pop("description")).split())
        return ToolSchema(cls.__name__.lower(), description, _compact(schema, schema.get("$defs", {})))


def by_name(*tools: type[Tool]) -> Mapping[str, type[Tool]]:
    return {tool.__name__.lower(): tool for tool in tools}


def perform(
    desk: Desk, tools: Mapping[str, type[Tool]], call: e.Call, subject: str, within: str | None = None
) -> list[e.Event]:
    tool = parse(tools, call)
    result = tool if isinstance(tool, Result) else _use(desk, tool, subject)
    if isinstance(result, e.Asked):
        return [result]
    decision: e.Decision = "denied" if result.outcome == "denied" else "allowed"
    if decided := desk.state.decisions.get(subject):
        decision = "approved" if decided.approved else "rejected"
    seen = e.Observed(call_id=call.id, text=result.text, outcome=result.outcome, decision=decision, within=within)
    return [seen, *result.records]


def parse(tools: Mapping[str, type[Tool]], call: e.Call) -> Tool | Result:
    if call.name not in tools:
        return Result(f"There is no tool {call.name!r}. Use one of: {', '.join(tools)}.", "invalid")
    if call.arguments is None:
        return Result("Not run: the arguments were cut off or were not JSON. Send less at a time.", "invalid")
    tool = tools[call.name]
    try:
        return tool.model_validate(
            {name: _decoded(tool, name, value) for name, value in call.arguments.items() if value is not None}
        )
    except ValidationError as error:
        problems = "; ".join(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
        return Result(f"Not run. {problems}. The arguments are: {', '.join(tool.model_fields)}.", "invalid")


def _decoded(tool: type[Tool], name: str, value: object) -> object:
    """Models sometimes send a list or an object as a string of JSON."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        kind = tool.describe().parameters["properties"].get(name, {}).get("type")
        if kind in ("array", "object"):
            try:
                return json.loads(value)
            except ValueError:
                pass
    return value


def _use(desk: Desk, tool: Tool, subject: str) -> Result | e.Asked:
    try:
        try:
            result = tool.use(desk, subject)
        except ScriptFailed as error:
            result = Result(f"That failed: {error}", "error")
        if isinstance(result, e.Asked) or not tool.changes_files:
            return result
        edited, undone = desk.collect()
    except (SandboxLost, ScriptFailed):
        desk.close_workspace()
        return Result(
            "The sandbox died, perhaps for lack of memory or disk. A new one has your earlier edits.", "error"
        )
    if not undone:
        return Result(result.text, result.outcome, [*edited, *result.records])
    refusals = [f"Policy undid the change to {path}: {reason}." for path, reason in undone.items()]
    ran = [record for record in result.records if not isinstance(record, e.Checkpointed)]
    return Result("\n".join([result.text, *refusals] if ran else refusals), "denied", [*edited, *ran])


def _compact(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """The same schema without what only costs tokens: titles, defaults, references and null."""
    if "anyOf" in schema:
        schema = schema["anyOf"][0] | schema
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | {"description": None} | schema
    compact = {key: schema[key] for key in ("type", "enum", "description", "required") if schema.get(key)}
    if "properties" in schema:
        compact["properties"] = {name: _compact(part, definitions) for name, part in schema["properties"].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            compact[key] = _compact(schema[key], definitions)
    return compact
