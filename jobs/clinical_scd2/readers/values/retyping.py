"""The way out where a cell is right, and its column's type under [types] is too narrow."""

from collections.abc import Collection, Iterator, Mapping

from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.readers.formats.grid import Faults, Sheet

# For each fault that a type causes, a type that holds the cell.
_WIDER = {
    **dict.fromkeys(["not_an_amount", "amount_percentage", "not_a_number_cell", "not_a_date"], "string"),
    **dict.fromkeys(["not_a_boolean", "number_format_percent", "number_format_time"], "string"),
    **dict.fromkeys(["number_too_fine", "number_too_large"], "decimal(38,10)"),
    "date_has_time": "timestamp",
}


def retypings(
    sheet: Sheet, faults: Faults, columns: Mapping[int, tuple[str, str]], additive: Collection[str]
) -> Iterator[Finding]:
    """One finding for each of the `columns`, given by name and type, that another type would mend.

    An additive column cannot become text.
    """
    named = set()
    for row, at in sorted(faults):
        if at in columns and at not in named and (wider := _WIDER.get(faults[row, at].code)):
            name, type_ = columns[at]
            if wider != type_ and not (wider == "string" and name in additive):
                named.add(at)
                yield refused("type_too_narrow", sheet.place(row, at), column=name, type=type_, wider=wider)
