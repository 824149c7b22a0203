"""The manual agrees with the product."""

import re
import shlex
from pathlib import Path
from pkgutil import resolve_name

import pytest
import typer
import yaml
from pydantic import BaseModel

from proofpatch_bot.cli import COMMANDS
from proofpatch_bot.settings import BotSettings
from proofpatch_runner.settings.loading import parse_settings
from proofpatch_runner.settings.operator import Ceilings
from proofpatch_runner.settings.repository import Limits, Settings

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text() for path in [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *ROOT.glob("docs/*.md")]}
MANUAL = "\n".join(PAGES.values())
each_page = pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def names(model, separator):
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from (f"{name}{separator}{inner}" for inner in names(type(field.default), separator))
        else:
            yield name


def test_every_example_of_settings_loads():
    examples = [block for block in blocks(MANUAL, "yaml") if not {"tasks", "jobs"} & yaml.safe_load(block).keys()]
    assert examples
    for example in examples:
        assert parse_settings(example.encode()) != Settings()


def test_every_example_command_exists_with_its_options():
    lines = [line for block in blocks(MANUAL, "sh") for line in block.splitlines() if line.startswith("proofpatch ")]
    assert lines
    for line in lines:
        _, name, *words = shlex.split(line, comments=True)
        app = typer.Typer()
        app.command(name)(resolve_name(f"proofpatch_bot.cli.{COMMANDS[name]}"))
        known = {option for parameter in typer.main.get_command(app).params for option in parameter.opts}
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known, line


def test_every_command_key_and_variable_is_documented():
    variables = [f"PROOFPATCH_{name.upper()}" for name in names(BotSettings, "_") if not name.startswith("max_")]
    keys = [f"`{name}`" for name in names(Settings, ".")]
    assert [name for name in (*variables, *keys) if name not in MANUAL] == []
    assert [name for name in COMMANDS if not re.search(rf"(proofpatch |`){name}\b", MANUAL)] == []


def test_the_documented_limits_are_the_real_ones():
    for name, default in Limits():
        assert f"| `limits.{name}` | {default} | {getattr(Ceilings(), name)} |" in MANUAL


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^(`{3,}).*?^\1", "", PAGES[page])
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)", prose):
        path = (page.parent / target).resolve() if target else page
        assert path.exists(), target
        headings = re.findall(r"(?m)^#+ (.+)", PAGES.get(path, ""))
        assert not anchor or anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings], anchor
