import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from proofpatch_bot.operations.schema import settings_schema
from proofpatch_runner.errors import Blocked
from proofpatch_runner.settings.loading import parse_settings

COMMITTED = Path(__file__).parents[2] / "config/proofpatch.schema.json"


def test_the_committed_schema_is_current():
    assert COMMITTED.read_text() == settings_schema(), "Run: proofpatch schema > config/proofpatch.schema.json"
    Draft202012Validator.check_schema(json.loads(settings_schema()))


@pytest.mark.parametrize(
    ("text", "is_valid"),
    [
        ("# nothing yet", True),
        ("setup: pip install .\ntest: pytest", True),
        ("setup: [a, b]\nlimits:\npaths: {protect: docs/}", True),
        ("env: {PORT: 8000, DEBUG: true}\nlimits: {cost: 0.5, steps: }", True),
        ("services: {db: {image: postgres, port: 5432}}", True),
        ("tests: pytest", False),
        ("limits: {steps: 0}", False),
        ("services: {db: {image: postgres}}", False),
        ("env: {not a name: x}", False),
        ("test: [a, b]", False),
    ],
)
def test_an_editor_and_proofpatch_agree(text, is_valid):
    assert Draft202012Validator(json.loads(settings_schema())).is_valid(yaml.safe_load(text)) == is_valid
    if is_valid:
        parse_settings(text.encode())
    else:
        with pytest.raises(Blocked):
            parse_settings(text.encode())
