"""Whether a file can be read by its language, judged on the host."""

import ast
import json
import re
import tomllib

import yaml

from proofpatch_runner.verify.grammar import first_fault, language_of, parse

# Syntax that is newer than the grammar: lazy imports, and defaults of type parameters.
_NEWEST_PYTHON = re.compile(
    rb"^([ \t]*)lazy (?=import |from )|^([ \t]*(?:async def|def|class|type) \w+)\[.*?\](?= ?[(:=])", re.MULTILINE
)
_WRONG_IN_ANY_PYTHON = ("Missing parentheses in call", "follows keyword argument", "follows default argument",
                        "unmatched ", "was never closed", "unterminated string", "invalid character")  # fmt: skip
_UNDEPENDABLE = ("bash", "c", "cpp", "csharp")  # their grammars refuse valid code
_JSON_WITH_COMMENTS = re.compile(
    r"(^|/)(\.\w[^/]*|[tj]sconfig[^/]*|deno|turbo|tslint|typedoc|rush)\.json$|\.(vscode|devcontainer)/"
)


def syntax_error(path: str, content: bytes) -> str | None:
    """What is wrong, as `line 3: ...`. Syntax that is only newer than the host's Python is not an error."""
    if not path.endswith((".py", ".pyi")):
        return doubt(path, content)
    if not (error := _python_error(content)):
        return None
    certain = isinstance(error, IndentationError) or any(words in error.msg for words in _WRONG_IN_ANY_PYTHON)
    in_f_string = "f-string" in error.msg or re.search(r"""\b[rR]?[ft][rR]?["']""", error.text or "")
    if (certain and not in_f_string) or _grammar_error(path, _NEWEST_PYTHON.sub(rb"\1\2", content)):
        return _described(error)
    return None


def doubt(path: str, content: bytes) -> str | None:
    """What the host's parsers refuse. The project's own, newer tools may accept it."""
    match path.rpartition(".")[2]:
        case "py" | "pyi":
            return _described(error) if (error := _python_error(content)) else None
        case "json" | "toml" | "yml" | "yaml":
            return _data_error(path, content)
        case "js" | "jsx" if b"@flow" in content[:2000]:
            return None
        case _:
            return _grammar_error(path, content)


def _python_error(content: bytes) -> SyntaxError | None:
    try:
        ast.parse(content)
    except SyntaxError as error:
        return error
    except ValueError as error:
        return SyntaxError(str(error))
    except (RecursionError, MemoryError):
        pass
    return None


def _described(error: SyntaxError) -> str:
    return f"line {error.lineno or 1}: {error.msg}"


def _grammar_error(path: str, content: bytes) -> str | None:
    root = parse(path, content) if language_of(path) not in _UNDEPENDABLE else None
    return first_fault(root) if root else None


def _data_error(path: str, content: bytes) -> str | None:
    try:
        if path.endswith(".toml"):
            tomllib.loads(content.decode("utf-8-sig"))
        elif path.endswith(".json"):
            if content.strip() and not _JSON_WITH_COMMENTS.search(path):
                json.loads(content)
        elif not re.search(rb"(?<!\$)\{\{|\{%|<%", content):  # a template is YAML only once it is filled in
            list(yaml.parse(content, yaml.SafeLoader))
    except json.JSONDecodeError as error:
        return f"line {error.lineno}: {error.msg}"
    except yaml.MarkedYAMLError as error:
        return f"line {error.problem_mark.line + 1 if error.problem_mark else 1}: {error.problem}"
    except (ValueError, yaml.YAMLError) as error:
        return str(error).partition("\n")[0]
    except RecursionError:
        pass
    return None
