"""Reads and checks a dimension's TOML file."""

import codecs
import re
import tomllib
from collections.abc import Collection, Iterable, Mapping
from datetime import date, datetime
from pathlib import Path
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from clinical_scd2.config.sections import (
    AirflowSettings,
    ApprovalSettings,
    Choices,
    Details,
    DimensionName,
    FeedSettings,
    Folder,
    Limits,
    Marks,
    Names,
    SparkType,
    TableName,
    WebSettings,
)
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.core.location import Location, located
from clinical_scd2.core.text import did_you_mean, name_form, nearest
from clinical_scd2.core.types import is_numeric
from clinical_scd2.wording.findings import refusal

DEFAULT_REMOVED_SHARE = 0.1
_SECTIONS: dict[str, type[BaseModel]] = {
    "airflow": AirflowSettings,
    "approval": ApprovalSettings,
    "feed": FeedSettings,
    "limits": Limits,
    "web": WebSettings,
}
_NAMING_COLUMNS = (
    *("keys", "compare_cols", "ignore_cols", "retired_cols", "additive_cols", "limits", "types", "choices"),
    *("snapshot_column", "sequence_by", "date_column", "delete_column"),
)


def todays_names(renamed: Mapping[str, str]) -> dict[str, str]:
    """Follow each name in [renamed] to the column's last one. The keys are in their `name_form`."""
    successors = {name_form(old): new for new, old in renamed.items()}
    if len(successors) < len(renamed):
        raise ValueError("[renamed] gives one column two new names. Rename the first new name to the second.")
    names = {}
    for name in (*renamed, *renamed.values()):
        passed = [name]
        while (new := successors.get(name_form(passed[-1]))) and new != passed[-1]:
            if new in passed:
                raise ValueError(f'[renamed] leads from "{name}" back to it. Keep the line that gives the last name.')
            passed.append(new)
        names[name_form(name)] = passed[-1]
    return names


def kept_columns(columns: Iterable[str], drop_cols: Iterable[str]) -> list[str]:
    """Return those of the master's `columns` that are read: all but `drop_cols`, in any of their spellings."""
    dropped = set(map(name_form, drop_cols))
    return [name for name in columns if name_form(name) not in dropped]


class Config(BaseModel):
    """One dimension. docs/configuration.md describes each setting."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: DimensionName
    master: TableName | None = None
    snapshot_column: str | None = None
    feed: FeedSettings | None = None
    delete_column: str | None = None  # "" says that no column flags deleted rows
    delete_values: Marks = []
    history: TableName
    keys: Names = Field(min_length=1)
    compare_cols: Names = Field(min_length=1)
    ignore_cols: Names = []
    drop_cols: Names = []
    retired_cols: Names = []
    renamed: dict[str, str] = {}  # the old name of a column, by its new one
    additive_cols: Names = []
    master_books_additions: bool = True
    required: Details = []
    limits: dict[str, Limits] = {}
    currency: str | None = Field(default=None, pattern="^[A-Za-z]{3}$")
    approval: ApprovalSettings | None = None
    max_master_age_days: int | None = Field(default=None, ge=1)
    grain: Literal["day", "timestamp"] = "day"
    baseline_date: date | None = None
    gold: TableName | None = None
    log: TableName | None = None
    unknown_text: str = "Onbekend"
    max_removed_share: float = Field(default=DEFAULT_REMOVED_SHARE, ge=0, le=1)
    inbox: Folder | None = None
    outbox: Folder | None = None
    exports: Folder | None = None
    runs: Folder | None = None
    warehouse: Folder | None = None
    timezone: str = "UTC"
    encoding: str = "utf-8"
    decimal_mark: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    types: dict[str, SparkType] = {}
    choices: dict[str, Choices] = {}
    web: WebSettings = WebSettings()
    airflow: AirflowSettings = AirflowSettings()

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """Read a dimension from its TOML file. Relative folders are taken from the home."""
        try:
            settings = tomllib.loads(text := Path(path).read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise InputError(f"Cannot read the configuration {path}: {error.strerror}. Check the path.") from None
        except tomllib.TOMLDecodeError as error:
            raise refusal(str(path), [syntax_finding(error, text)]) from None
        except ValueError as error:
            raise refusal(str(path), [refused("not_toml", cause=error)]) from None
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            raise refusal(str(path), [setting_finding(fault, cls.model_fields) for fault in error.errors()]) from None

    @property
    def compares_all(self) -> bool:
        return self.compare_cols == ["*"]

    @property
    def ledger(self) -> str:
        return f"{self.history}_ledger"

    @property
    def named_columns(self) -> list[str]:
        """Return the columns whose spelling the configuration fixes."""
        compared = [] if self.compares_all else self.compare_cols
        others = [*self.retired_cols, *self.additive_cols, *self.ignore_cols, *self.todays_names.values()]
        return list(dict.fromkeys([*self.keys, *compared, *others]))

    @property
    def todays_names(self) -> dict[str, str]:
        """Return the name that a renamed column has now, by the `name_form` of each name that it has had."""
        return todays_names(self.renamed)

    def compared(self, columns: Iterable[str]) -> list[str]:
        """Return those of the master's `columns` whose change makes a version."""
        if self.compares_all:
            return [name for name in columns if name not in self.keys and name not in self.ignore_cols]
        return [name for name in columns if name in self.compare_cols or name in self.retired_cols]

    def check_controls(self, types: Mapping[str, str]) -> None:
        """Refuse [choices] and [limits] that would not apply to a master with these column `types`."""
        findings = []
        for table, names in {"choices": list(self.choices), "limits": list(self.limits)}.items():
            for name in names:
                if name not in types:
                    findings.append(refused("control_no_column", f"{table}.{name}", nearest=nearest(name, types)))
                elif table == "limits" and not is_numeric(types[name]):
                    findings.append(refused("limits_not_numeric", f"{table}.{name}", type=types[name]))
        if findings:
            raise refusal(f"The configuration of {self.name}", findings)

    def inbox_folder(self, home: Location) -> Location:
        return located(self.inbox or f"inbox/{self.name}", home)

    def outbox_folder(self, home: Location) -> Location:
        return located(self.outbox or f"outbox/{self.name}", home)

    def exports_folder(self, home: Location) -> Location:
        return located(self.exports or f"exports/{self.name}", home)

    def runs_folder(self, home: Location) -> Location:
        return located(self.runs or "runs", home) / self.name

    def served_at(self, url: str) -> Self:
        """Return these settings with an address of the web app, unless they name one."""
        return self.model_copy(update={"web": self.web.model_copy(update={"url": self.web.url or url})})

    def day_of(self, moment: datetime) -> date:
        return moment.astimezone(ZoneInfo(self.timezone)).date()

    @model_validator(mode="before")
    @classmethod
    def _under_todays_names(cls, given: Any) -> Any:
        """Let each setting name a renamed column in either way."""
        renamed = given.get("renamed") if isinstance(given, dict) else None
        if not isinstance(renamed, dict) or not all(isinstance(old, str) for old in renamed.values()):
            return given
        names = todays_names(renamed)

        def today(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(today, value))
            if isinstance(value, dict):
                return {today(name): setting for name, setting in value.items()}
            return names.get(name_form(value), value) if isinstance(value, str) else value

        settings = {name: today(given[name]) for name in _NAMING_COLUMNS if name in given}
        if isinstance(feed := given.get("feed"), dict):
            settings["feed"] = feed | {name: today(feed[name]) for name in _NAMING_COLUMNS if name in feed}
        return given | settings

    @field_validator("retired_cols", "additive_cols", "limits", "types", "choices")
    @classmethod
    def _spelled_as_listed(cls, given: list[str] | dict[str, Any], info: ValidationInfo) -> object:
        """Give a column, which may be typed in any case, the spelling of the first setting that lists it."""
        settings = ("additive_cols", "retired_cols", "ignore_cols", "compare_cols", "keys")
        spellings = {name_form(name): name for setting in settings for name in info.data.get(setting, ())}
        names = [spellings.get(name_form(name), name) for name in given]
        if isinstance(given, list):
            return names
        if len(set(names)) < len(names):
            raise ValueError("a column stands twice, in two spellings. Keep one.")
        return dict(zip(names, given.values(), strict=True))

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
        if kept := [name for name in self.retired_cols if name in (*self.keys, *self.ignore_cols)]:
            raise ValueError(f'retired_cols names "{kept[0]}", which is a key or is ignored. Take it out of one.')
        if self.ignore_cols and not self.compares_all:
            raise ValueError('ignore_cols goes with compare_cols = "*". Remove it, or compare "*".')
        if self.master is None and (self.snapshot_column or self.feed):
            raise ValueError("snapshot_column and [feed] describe the master table. Name it in `master`.")
        if self.snapshot_column and self.feed:
            raise ValueError("a master is either dated snapshots or a feed. Remove snapshot_column or [feed].")
        if self.delete_values and not self.delete_column:
            raise ValueError("delete_values are values of delete_column. Name that column.")
        named = {"additive_cols": self.additive_cols, "[choices]": list(self.choices), "[limits]": list(self.limits)}
        for setting, names in named.items():
            if uncompared := [name for name in names if not self.compared([name])]:
                if (name := uncompared[0]) in type(self).model_fields:
                    raise ValueError(f"{name} stands under {setting}. Move it above the first [table].")
                hint = did_you_mean(name, self.compare_cols)
                raise ValueError(f'{setting} names "{name}", which is not compared. Add it to compare_cols.{hint}')
        for name in self.choices:
            if name in self.additive_cols:
                raise ValueError(f'[choices] names "{name}", to which workbooks add. Bound it in [limits] instead.')
        for name in self.limits:
            if not is_numeric(self.types.get(name, "double")):
                raise ValueError(
                    f'[limits] names "{name}", which is not a number. List its values in [choices] instead.'
                )
        return self

    @model_validator(mode="after")
    def _drops_nothing_needed(self) -> Self:
        feed = self.feed
        needed = {
            "keys": self.keys,
            "compare_cols": [] if self.compares_all else self.compare_cols,
            "additive_cols": self.additive_cols,
            "[choices]": list(self.choices),
            "[limits]": list(self.limits),
            "snapshot_column": [self.snapshot_column or ""],
            "delete_column": [self.delete_column or ""],
            "[feed]": [*feed.sequence_by, feed.date_column or "", feed.delete_column or ""] if feed else [],
        }
        for setting, names in needed.items():
            if name := next((name for name in names if name and not kept_columns([name], self.drop_cols)), None):
                raise ValueError(f'drop_cols names "{name}", which must be read for {setting}. Keep it in one of them.')
        return self


def syntax_finding(error: tomllib.TOMLDecodeError, text: str) -> Finding:
    found = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(found[1]) - 1] if found else text.rstrip().rpartition("\n")[2]
    return refused(
        "toml_backslash" if "\\" in line else "toml_syntax",
        cause=error,
        line=line[:200].encode("ascii", "backslashreplace").decode(),
    )


def setting_finding(fault: Any, settings: Collection[str]) -> Finding:
    """Return the finding for one of pydantic's errors. `settings` are those that stand above the tables."""
    place, cause = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
    if len(fault["loc"]) > 1 and fault["loc"][-1] in settings and fault["type"] != "missing":
        return refused("setting_under_table", place)
    if fault["type"] == "extra_forbidden":
        known = list(_SECTIONS[fault["loc"][0]].model_fields if len(fault["loc"]) > 1 else settings)
        near = nearest(str(fault["loc"][-1]), known)
        return refused("setting_misspelt" if near else "setting_unknown", place, nearest=near, known=known)
    if fault["type"] == "missing":
        return refused("setting_missing", place)
    return refused("setting_invalid", place, cause=cause)
