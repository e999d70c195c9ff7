"""A workbook as it was read."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from clinical_scd2.core.edit import Edit, Key
from clinical_scd2.core.findings import Finding, refused


@dataclass
class ParsedWorkbook:
    """The `edits` may be applied only if none of the `findings` is a refusal. The notes tell what was passed over.

    `studies` has the keys of each row that holds a change, by key cell, refused rows included.
    """

    edits: list[Edit] = field(default_factory=list)
    studies: dict[str, Key] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    plain_amounts: bool = False  # a header adds without saying "(add)"


def order_refusals(edits: Iterable[Edit]) -> list[Finding]:
    """Edits to one study, column and date whose order would matter. Additions commute, and so do equal sets."""
    firsts: dict[tuple[object, ...], Edit] = {}
    findings = []
    for edit in edits:
        first = firsts.setdefault((edit.column_name, edit.effective_date, *map(str.casefold, edit.keys)), edit)
        if first.op != edit.op or (edit.op == "set" and first.value != edit.value):
            facts = {"other": first.cell, "column": edit.column_name, "study": edit.keys}
            findings.append(refused("rows_order_matters", edit.cell, **facts))
    return findings
