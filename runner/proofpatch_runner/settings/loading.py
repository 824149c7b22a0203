"""Reads a repository's settings, and says exactly what is wrong with them."""

import difflib
from collections.abc import Iterator, Sequence
from typing import get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from proofpatch_runner.errors import Blocked
from proofpatch_runner.git.store import Store
from proofpatch_runner.settings.repository import Settings

SETTINGS_PATHS = (".github/proofpatch.yml", ".github/proofpatch.yaml")
SIZE_LIMIT = 64 * 1024
_VALUE_LIMIT = 10_000
_EXPECTED = {
    "string_type": "it must be one piece of text; put it in quotes if it holds a colon",
    "tuple_type": "it must be a list",
    "model_type": "it must hold `key: value` lines",
    "dict_type": "it must hold `key: value` lines",
}


def load_settings(store: Store, commit: str) -> Settings:
    found = store.files(commit, SETTINGS_PATHS)
    if len(found) > 1:
        raise Blocked(f"Both {' and '.join(found)} exist. Delete one of them.")
    return next((parse_settings(content, path) for path, content in found.items()), Settings())


def parse_settings(content: bytes, path: str = SETTINGS_PATHS[0]) -> Settings:
    if len(content) > SIZE_LIMIT:
        raise Blocked(f"{path} is larger than the limit of {SIZE_LIMIT // 1024} KiB.")
    try:
        root = yaml.compose(content, yaml.SafeLoader)
        return Settings.model_validate((root and _plain(root, iter(range(_VALUE_LIMIT)))) or {})
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = " (indent with spaces, not tabs)" if "\\t" in str(error.problem) else ""
        raise Blocked(f"{path}, line {line}: {error.problem}{hint}.") from None
    except yaml.YAMLError as error:
        raise Blocked(f"{path} must be saved as UTF-8 text: {str(error).splitlines()[0]}.") from None
    except RecursionError:
        raise Blocked(f"{path} is nested too deeply.") from None
    except ValidationError as error:
        assert root
        problems = [f"{path}, line {_line(root, problem['loc'])}: {_explain(problem)}" for problem in error.errors()]
        raise Blocked("\n".join(problems[:10])) from None


def _plain(node: yaml.Node, budget: Iterator[int]) -> object:
    """Scalars stay as typed, so `test: true` is a command and `3.10` keeps its zero. The schema converts them."""
    if next(budget, None) is None:
        raise yaml.MarkedYAMLError(problem="its aliases expand to too many values", problem_mark=node.start_mark)
    if isinstance(node, yaml.SequenceNode):
        return [_plain(item, budget) for item in node.value]
    if not isinstance(node, yaml.MappingNode):
        return None if node.tag.endswith(":null") else node.value
    mapping: dict[str, object] = {}
    for key, value in node.value:
        if (name := str(key.value)) in mapping:
            raise yaml.MarkedYAMLError(problem=f"`{name}` is set twice", problem_mark=key.start_mark)
        mapping[name] = _plain(value, budget)
    return mapping


def _line(node: yaml.Node, location: Sequence[str | int]) -> int:
    named = node
    for step in location:
        if isinstance(node, yaml.MappingNode):
            named, node = next(((key, value) for key, value in node.value if key.value == step), (named, node))
        elif isinstance(node, yaml.SequenceNode) and isinstance(step, int):
            named = node = node.value[step]
    return int(named.start_mark.line) + 1


def _explain(problem: ErrorDetails) -> str:
    keys = [step for step in problem["loc"] if isinstance(step, str)]
    name = f"`{'.'.join(keys)}`" if keys else "the file"
    if problem["type"] != "extra_forbidden":
        reason = _EXPECTED.get(problem["type"]) or problem["msg"].removeprefix("Value error, ").replace("Input", "it")
        return f"{name} is not valid: {reason}."
    known = _keys_under(keys[:-1])
    if close := difflib.get_close_matches(keys[-1].lower(), known, n=1):
        return f"{name} is not a setting. Did you mean `{close[0]}`?"
    return f"{name} is not a setting. The choices are {', '.join(known)}."


def _keys_under(keys: Sequence[str]) -> list[str]:
    section: type[BaseModel] = Settings
    for key in keys:
        annotation = section.model_fields[key].annotation if key in section.model_fields else None
        for candidate in (annotation, *get_args(annotation)):
            if isinstance(candidate, type) and issubclass(candidate, BaseModel):
                section = candidate
    return list(section.model_fields)
