"""The kinds of value that a dimension's settings take."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from clinical_scd2.core.text import name_form, printable

_PLAIN_TYPES = ("string", "boolean", "tinyint", "smallint", "int", "bigint", "float", "double", "date", "timestamp")
_TYPE_ALIASES = {"text": "string", "integer": "int", "long": "bigint", "short": "smallint", "bool": "boolean"}


def _spark_type(text: str) -> str:
    """A type as Spark's `simpleString` spells it."""
    name = text.lower().replace(" ", "")
    name = _TYPE_ALIASES.get(name, name)
    decimal = re.fullmatch(r"decimal\((\d+)(?:,(\d+))?\)", name)
    if decimal and 0 < int(decimal[1]) <= 38 and int(decimal[2] or 0) <= int(decimal[1]):
        return f"decimal({int(decimal[1])},{int(decimal[2] or 0)})"
    if name not in _PLAIN_TYPES:
        raise ValueError(f'"{text}" is not a type. Use decimal(18,2) or one of: {", ".join(_PLAIN_TYPES)}.')
    return name


def _table_name(text: str) -> str:
    if not re.fullmatch(r"\w[\w-]*(\.\w[\w-]*){0,2}", text):
        raise ValueError(f'"{text}" is not a table name. Write schema.table or catalog.schema.table.')
    return text


def _dimension_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_-]*", text):
        raise ValueError(f'"{text}" cannot name folders and a DAG. Use only a to z, digits, _ and -.')
    return text


def _folder(text: str) -> str:
    if printable(text) != text:  # TOML reads the \t of "C:\temp" as a tab
        raise ValueError(f"{printable(text)} holds an escape. Put a path with backslashes in single quotes.")
    return text


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _name_forms(names: object) -> object:
    listed = _listed(names)
    return [name_form(str(name)) for name in listed] if isinstance(listed, list) else listed


Detail = Literal["effective_date", "reason", "requested_by", "reference", "approved_by"]
Details = Annotated[list[Detail], BeforeValidator(_name_forms)]
Names = Annotated[list[str], BeforeValidator(_listed)]
Choices = Annotated[
    list[Annotated[str, Field(coerce_numbers_to_str=True)]], BeforeValidator(_listed), Field(min_length=1)
]
DimensionName = Annotated[str, AfterValidator(_dimension_name)]
Folder = Annotated[str, AfterValidator(_folder)]
SparkType = Annotated[str, AfterValidator(_spark_type)]
TableName = Annotated[str, AfterValidator(_table_name)]
