"""Refuses a master with a column that seems to flag deleted studies, when the configuration does not say what it is."""

from collections.abc import Mapping

from pyspark.sql import functions as F

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.findings import refused
from clinical_scd2.core.text import spelling_of
from clinical_scd2.frames.times import can_hold_times
from clinical_scd2.intake.master.checks.round import CheckRound
from clinical_scd2.intake.master.differences import content_rows
from clinical_scd2.intake.master.new_state import Refused
from clinical_scd2.intake.master.values import is_marked


def possible_flags(config: Config, types: Mapping[str, str]) -> dict[str, str]:
    """Return the columns that are named after deleting, can hold a flag, and are in no setting."""
    told = [*config.named_columns, config.delete_column or ""]
    return {
        name: kind
        for name, kind in types.items()
        if "delet" in name.lower() and (kind == "boolean" or can_hold_times(kind)) and not spelling_of(name, told)
    }


def untold_flags(checking: CheckRound) -> Refused:
    """Look at the newest state. If it flags studies, refuse all the new ones that have that column."""
    if not checking.new_states or checking.intake.config.delete_column is not None:
        return {}
    newest = checking.intake.index.states[-1]
    columns = next((new.columns for new in checking.new_states if new.state is newest), {})
    if not (flags := possible_flags(checking.intake.config, columns)):
        return {}
    intake = checking.before.after(checking.taken)
    rows = content_rows(intake, newest.content, intake.index.key_types | flags)
    marks = [is_marked(name, kind) for name, kind in flags.items()]
    counts = [F.when(F.count_if(mark.isNull()) == 0, F.count_if(mark)).alias(f"c{at}") for at, mark in enumerate(marks)]
    for name, count in zip(flags, rows.agg(*counts).collect()[0], strict=True):
        if count:
            finding = refused("flag_untold", column=name, studies=count, day=newest.date)
            return {new: [finding] for new in checking.new_states if name in new.columns}
    return {}
