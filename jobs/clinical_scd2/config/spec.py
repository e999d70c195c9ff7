"""A dimension's TOML file, checked."""

import codecs
import re
import tomllib
from collections.abc import Iterable
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from clinical_scd2.config.airflow import AirflowSettings
from clinical_scd2.config.sections import Feed, Limits, Names
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.core.location import Location, located
from clinical_scd2.core.text import did_you_mean, name_form, nearest
from clinical_scd2.wording.findings import refusal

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


def _name_forms(names: object) -> object:
    listed = [names] if isinstance(names, str) else names
    return [name_form(str(name)) for name in listed] if isinstance(listed, list) else listed


Detail = Literal["effective_date", "reason", "requested_by", "reference", "approved_by"]
TableName = Annotated[str, AfterValidator(_table_name)]


class Spec(BaseModel):
    """One dimension. docs/configuration.md describes each setting."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str = Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_-]*$")
    master: TableName | None = None
    snapshot_column: str | None = None
    feed: Feed | None = None
    history: TableName
    keys: Names = Field(min_length=1)
    compare_cols: Names = Field(min_length=1)
    ignore_cols: Names = []
    additive_cols: Names = []
    master_books_additions: bool = True
    required: Annotated[list[Detail], BeforeValidator(_name_forms)] = []
    limits: dict[str, Limits] = {}
    baseline_date: date | None = None
    gold: TableName | None = None
    log: TableName | None = None
    unknown_text: str = "Onbekend"
    max_removed_share: float = Field(default=0.1, ge=0, le=1)
    inbox: str | None = None
    outbox: str | None = None
    exports: str | None = None
    runs: str | None = None
    warehouse: str | None = None
    timezone: str = "UTC"
    encoding: str = "utf-8"
    decimal_mark: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    types: dict[str, Annotated[str, AfterValidator(_spark_type)]] = {}
    choices: dict[str, list[str]] = {}
    airflow: AirflowSettings = AirflowSettings()

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """The dimension in a TOML file. Relative folders are taken from the home."""
        try:
            settings = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise InputError(f"Cannot read the configuration {path}: {error.strerror}. Check the path.") from None
        except ValueError as error:
            raise refusal(str(path), [refused("not-toml", cause=error)]) from None
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            raise refusal(str(path), [_setting_finding(fault) for fault in error.errors()]) from None

    @property
    def compares_all(self) -> bool:
        return self.compare_cols == ["*"]

    @property
    def ledger(self) -> str:
        return f"{self.history}_ledger"

    @property
    def named_columns(self) -> list[str]:
        """The columns whose spelling the configuration fixes."""
        compared = [] if self.compares_all else self.compare_cols
        return list(dict.fromkeys([*self.keys, *compared, *self.additive_cols, *self.ignore_cols]))

    def compared(self, columns: Iterable[str]) -> list[str]:
        """Those of the master's `columns` whose change makes a version."""
        if self.compares_all:
            return [name for name in columns if name not in self.keys and name not in self.ignore_cols]
        return [name for name in columns if name in self.compare_cols]

    def inbox_folder(self, home: Location) -> Location:
        return located(self.inbox or f"inbox/{self.name}", home)

    def outbox_folder(self, home: Location) -> Location:
        return located(self.outbox or f"outbox/{self.name}", home)

    def exports_folder(self, home: Location) -> Location:
        return located(self.exports or f"exports/{self.name}", home)

    def runs_folder(self, home: Location) -> Location:
        return located(self.runs or "runs", home) / self.name

    def day_of(self, moment: datetime) -> date:
        return moment.astimezone(ZoneInfo(self.timezone)).date()

    @field_validator("timezone")
    @classmethod
    def _known_timezone(cls, name: str) -> str:
        if name != "UTC" and name not in (known := available_timezones()):
            raise ValueError(f'"{name}" is not a time zone such as "Europe/Amsterdam".{did_you_mean(name, known)}')
        return name

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            return codecs.lookup(name).name
        except LookupError:
            raise ValueError(f'"{name}" is not an encoding such as "utf-8" or "cp1252".') from None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        tables = [name.lower() for name in (self.master, self.history, self.ledger, self.gold, self.log) if name]
        if len(set(tables)) < len(tables):
            raise ValueError("master, history, gold and log must be different tables. Rename one.")
        listed = [name_form(name) for name in (*self.keys, *self.compare_cols, *self.ignore_cols)]
        if len(set(listed)) < len(listed):
            raise ValueError("a column stands twice in keys, compare_cols and ignore_cols. Keep it in one.")
        if self.ignore_cols and not self.compares_all:
            raise ValueError('ignore_cols goes with compare_cols = "*". Remove it, or compare "*".')
        if self.master is None and (self.snapshot_column or self.feed):
            raise ValueError("snapshot_column and [feed] describe the master table. Name it in `master`.")
        if self.snapshot_column and self.feed:
            raise ValueError("a master is either dated snapshots or a feed. Remove snapshot_column or [feed].")
        named = {"additive_cols": self.additive_cols, "[choices]": list(self.choices), "[limits]": list(self.limits)}
        for setting, names in named.items():
            for name in (name for name in names if not self.compared([name])):
                hint = did_you_mean(name, self.compare_cols)
                raise ValueError(f'{setting} names "{name}", which is not compared. Add it to compare_cols.{hint}')
        return self


_SECTIONS: dict[str, type[BaseModel]] = {"airflow": AirflowSettings, "feed": Feed, "limits": Limits}


def _setting_finding(fault: Any) -> Finding:
    place = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        known = list((_SECTIONS[fault["loc"][0]] if len(fault["loc"]) > 1 else Spec).model_fields)
        near = nearest(str(fault["loc"][-1]), known)
        return refused("setting-misspelt" if near else "setting-unknown", place, nearest=near, known=known)
    if fault["type"] == "missing":
        return refused("setting-missing", place)
    return refused("setting-invalid", place, cause=fault["msg"].removeprefix("Value error, "))
