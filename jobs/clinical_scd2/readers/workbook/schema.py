"""Describes what a workbook may change, and a workbook as it was read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, Self

from clinical_scd2.core.edit import Edit, Key
from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.core.text import name_form
from clinical_scd2.core.types import is_numeric

if TYPE_CHECKING:
    from clinical_scd2.config.dimension import Config

_ANY_AMOUNT = "decimal(38,6)"


@dataclass(frozen=True)
class WorkbookSchema:
    """What a workbook may change, and how its values are written.

    `types` has all the master's columns. With `open_ended`, any other header is a compared text column too.
    """

    keys: Sequence[str]
    compare_cols: Sequence[str]
    additive_cols: Sequence[str]
    types: Mapping[str, str]
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)
    encoding: str = "utf-8"
    decimal_mark: str | None = None
    date_order: str | None = None
    open_ended: bool = False
    timezone: str = "UTC"
    required: Sequence[str] = ()  # the details, such as reason, that each row with a change needs
    currency: str | None = None
    approval_above: Decimal | None = None
    has_declared_types: bool = False  # they come from [types], since the master is no table
    renamed: Mapping[str, str] = field(default_factory=dict)  # today's names, by the form of each earlier one

    @property
    def has_amounts(self) -> bool:
        return any(is_numeric(self.types.get(name, "string")) for name in self.compare_cols) or bool(self.additive_cols)

    @classmethod
    def of(cls, config: "Config", types: Mapping[str, str] | None = None) -> Self:
        """Return the schema for a master with these column `types`, or else as far as the configuration tells."""
        if types:
            config.check_controls(types)
        known = dict(_configured_types(config) if types is None else types)
        return cls(
            keys=config.keys,
            compare_cols=config.compared(known),
            additive_cols=config.additive_cols,
            types=known,
            choices=config.choices,
            encoding=config.encoding,
            decimal_mark=config.decimal_mark,
            date_order=config.date_order,
            open_ended=types is None and config.compares_all,
            timezone=config.timezone,
            required=config.required,
            currency=config.currency,
            approval_above=config.approval.above if config.approval else None,
            has_declared_types=config.master is None,
            renamed=config.todays_names,
        )


def _configured_types(config: "Config") -> dict[str, str]:
    stated = {name_form(name): type_ for name, type_ in config.types.items()}
    types: dict[str, str] = {}
    for name in (*config.named_columns, *config.choices, *config.types):
        if name_form(name) not in map(name_form, types):
            types[name] = stated.get(name_form(name), _ANY_AMOUNT if name in config.additive_cols else "string")
    return types


@dataclass
class ParsedWorkbook:
    """A workbook as it was read. Its `edits` may be applied only if none of the `findings` is a refusal.

    `studies` has the keys of each row that holds a change, by the key's address, refused rows included.
    """

    edits: list[Edit] = field(default_factory=list)
    studies: dict[str, Key] = field(default_factory=dict)
    new_studies: set[Key] = field(default_factory=set)  # those that a row says the master may lack
    findings: list[Finding] = field(default_factory=list)
    plain_amounts: bool = False  # a header adds without saying "(add)"


def order_refusals(edits: Iterable[Edit]) -> list[Finding]:
    """Refuse edits to one study, column and date whose order would matter. Additions and equal sets commute."""
    firsts: dict[tuple[object, ...], Edit] = {}
    findings = []
    for edit in edits:
        first = firsts.setdefault((edit.column_name, edit.effective_date, *map(str.casefold, edit.keys)), edit)
        if first.op != edit.op or (edit.op == "set" and first.value != edit.value):
            facts = {"other": first.cell, "column": edit.column_name, "study": edit.keys}
            findings.append(refused("rows_order_matters", edit.cell, **facts))
    return findings
