"""Defines the kinds of value that settings take, and its tables, such as [feed] and [airflow]."""

import re
from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, model_validator

from clinical_scd2.core.text import name_form, printable

_PLAIN_TYPES = ("string", "boolean", "tinyint", "smallint", "int", "bigint", "float", "double", "date", "timestamp")
_TYPE_ALIASES = {"text": "string", "integer": "int", "long": "bigint", "short": "smallint", "bool": "boolean"}
MANUAL = "manual"
_ENGINE_OF_SETTING = {
    "spark_conf": "spark-submit",
    "wheel": "databricks",
    "cluster_id": "databricks",
    "new_cluster": "databricks",
    "environment_version": "databricks",
    "poll_seconds": "databricks",
    "more_wheels": "databricks",
    "api_tries": "databricks",
    "run": "databricks",
}


def _spark_type(text: str) -> str:
    """Return a type as Spark's `simpleString` spells it."""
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
Marks = Annotated[list[str | bool | int], BeforeValidator(_listed)]
FeedFormat = Literal["debezium", "dms", "delta", "airbyte", "fivetran"]
Choices = Annotated[
    list[Annotated[str, Field(coerce_numbers_to_str=True)]], BeforeValidator(_listed), Field(min_length=1)
]
DimensionName = Annotated[str, AfterValidator(_dimension_name)]
Folder = Annotated[str, AfterValidator(_folder)]
SparkType = Annotated[str, AfterValidator(_spark_type)]
TableName = Annotated[str, AfterValidator(_table_name)]


class FeedSettings(BaseModel):
    """How to read a master that is a table of changes: as a tool writes it, or by the columns that are named."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    sequence_by: Names = []
    date_column: str | None = None
    delete_column: str | None = None
    delete_values: Marks = []
    before_values: Marks = []
    update_values: Marks = []
    format: FeedFormat | None = None

    @property
    def identity(self) -> dict[str, object]:
        """Return what a feed's contents are named after. Ledgers hold these names, so a new setting counts if set."""
        unset = {name for name in ("before_values", "format") if not getattr(self, name)}
        return self.model_dump(exclude={*unset, "update_values"})  # that one changes no row's meaning

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.format and not (self.sequence_by and self.date_column):
            raise ValueError("name the tool that writes the feed in format, or give sequence_by and date_column.")
        if self.format and (self.delete_column or self.delete_values or self.before_values or self.update_values):
            raise ValueError(
                "format says which rows are deletions. Remove delete_column and its lists of values here. "
                "For a flag of the master's own, put delete_column above the first [table]."
            )
        for name in ("before_values", "update_values"):
            if getattr(self, name) and not (self.delete_column and self.delete_values):
                raise ValueError(f"{name} are values of delete_column. Give that, and its delete_values.")
        return self


class Limits(BaseModel):
    """What workbooks may do to one column."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    min: Decimal | None = None
    max: Decimal | None = None
    max_change: Decimal | None = Field(default=None, ge=0)

    @model_validator(mode="before")
    @classmethod
    def _is_table(cls, given: object) -> object:
        if not isinstance(given, dict | cls):
            raise ValueError("name the limit, as in {min = 0, max = 1_000_000, max_change = 50_000}.")
        return given

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max. Swap them.")
        return self


class ApprovalSettings(BaseModel):
    """Which sums need a second person, and who that may be."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    above: Decimal = Field(ge=0)
    approvers: Names = []  # logins or groups


class WebSettings(BaseModel):
    """Where the web app is, and the names or groups that may use it."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    url: str | None = None
    read: Names = []
    send: Names = []
    close: Names = []


class AirflowSettings(BaseModel):
    """docs/airflow.md describes each setting."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    schedule: str = "@daily"
    retries: int = Field(default=2, ge=0)
    retry_delay_seconds: int = Field(default=60, ge=1)
    timeout_minutes: int = Field(default=240, ge=1)
    pool: str = "default_pool"
    one_task: bool = False
    engine: Literal["spark-submit", "sail", "connect", "databricks"] = "spark-submit"
    connection: str | None = None

    spark_conf: dict[str, str | int | float | bool] | None = None

    wheel: str | None = None
    more_wheels: Names = []
    cluster_id: str | None = None
    new_cluster: dict[str, JsonValue] | None = None
    environment_version: str = "4"
    poll_seconds: int = Field(default=15, ge=1)
    api_tries: int = Field(default=9, ge=1)
    run: dict[str, JsonValue] = {}  # further fields of the Jobs API's request

    @model_validator(mode="after")
    def _fits_the_engine(self) -> Self:
        for name, engine in _ENGINE_OF_SETTING.items():
            if engine != self.engine and getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f'{name} goes with engine = "{engine}". Set that, or remove {name}.')
        if self.engine == "databricks" and not self.wheel:
            raise ValueError('engine = "databricks" needs wheel, the path of the built wheel in a Volume. Add it.')
        if self.engine == "sail" and self.connection:
            raise ValueError('engine = "sail" runs on the worker itself. Remove connection.')
        if own := sorted(self.run.keys() & {"tasks", "environments", "idempotency_token", "timeout_seconds"}):
            raise ValueError(f"[airflow.run] cannot set {own[0]}, which each task sets itself. Remove it.")
        if self.cluster_id and self.new_cluster:
            raise ValueError("cluster_id and new_cluster exclude each other. Keep one, or neither for serverless.")
        return self
