"""The JSON Schema of .github/proofpatch.yml, for editors."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from proofpatch_runner.settings.repository import Settings


class _AsTyped(GenerateJsonSchema):
    """The schema of the YAML that people write, which is looser than the values that we make of it."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> dict[str, Any]:
        """A key with no value means its default."""
        made = super().default_schema(schema)
        default = {"default": made.pop("default")} if "default" in made else {}
        choices = made.get("anyOf", [made])
        return {"anyOf": [*(choice for choice in choices if choice != {"type": "null"}), {"type": "null"}]} | default

    def dict_schema(self, schema: Any) -> dict[str, Any]:
        """`PORT: 8000` is read as text."""
        if schema.get("values_schema", {}).get("type") != "str":
            return super().dict_schema(schema)
        values = {"type": ["string", "number", "boolean"]}
        return {
            "type": "object",
            "propertyNames": self.generate_inner(schema["keys_schema"]),
            "additionalProperties": values,
        }


def settings_schema() -> str:
    schema = Settings.model_json_schema(schema_generator=_AsTyped)
    heading = {"$schema": _AsTyped.schema_dialect, "title": "proofpatch.yml", "type": ["object", "null"]}
    return json.dumps(heading | schema | heading, indent=2) + "\n"
