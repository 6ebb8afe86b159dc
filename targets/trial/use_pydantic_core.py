"""Validates and serializes a list of mappings."""

from pydantic_core import SchemaSerializer, SchemaValidator, core_schema

SCHEMA = core_schema.list_schema(core_schema.dict_schema(core_schema.str_schema(), core_schema.int_schema()))


def alone() -> None:
    rows = SchemaValidator(SCHEMA).validate_json('[{"size": "1000"}]')
    SchemaSerializer(SCHEMA).to_json(rows)
