"""Rule 9: a column's type may change if no value is lost."""

from pyspark.sql import functions as F

from clinical_scd2.core.findings import Finding, noted, refused
from clinical_scd2.frames.conversion import can_convert, is_lost
from clinical_scd2.intake.context import Intake
from clinical_scd2.ledger.rows import stored_name


def type_findings(intake: Intake) -> list[Finding]:
    """A note for each column whose type changes, or the refusal of the first with a value that does not fit."""
    index, base, findings = intake.index, intake.base, []
    arrived = [index.contents[state.content].columns for state in intake.taken.inputs.states]
    layouts = [index.contents[state.content].columns for state in index.states]
    for name, kind in index.columns.items():
        if base.columns.get(name, kind) == kind and all(columns.get(name, kind) == kind for columns in arrived):
            continue
        master = intake.batches.rows("master", index.master_batches)
        edits = intake.batches.rows("edit", [span.batch for span in index.edit_spans])
        others = sorted({columns.get(name, kind) for columns in layouts} - {kind})
        stored = [(master, F.col(stored_name(name, other)), other) for other in others]
        for df, value, other in [*stored, (edits.where(F.col("column_name") == name), F.col("value"), "string")]:
            is_key = name in intake.config.keys
            lost = is_lost(value, other, kind, is_key=is_key) if can_convert(other, kind) else F.lit(True)
            for (example,) in df.where(value.isNotNull() & lost).select(value.cast("string")).take(1):
                return [refused("type_loses_value", column=name, type=kind, value=example)]
        if others or name in base.columns:
            findings.append(noted("type_changed", column=name, old=others or [base.columns[name]], type=kind))
    return findings
