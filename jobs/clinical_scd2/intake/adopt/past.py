"""Takes in another tool's Type 2 table as the master's past."""

import datetime as dt
import re

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.config.dimension import kept_columns
from clinical_scd2.core.findings import noted, refused, warned
from clinical_scd2.core.grain import Point, from_micros, moment_in
from clinical_scd2.core.ids import new_id
from clinical_scd2.frames.columns import DAY, MOMENT, Axis, col, cols, type_of, types_of
from clinical_scd2.frames.times import can_hold_times
from clinical_scd2.intake.adopt import foreign
from clinical_scd2.intake.adopt.foreign import column_of, data_of, refused_table
from clinical_scd2.intake.adopt.today import join_master, todays_master
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.master.checks.dropped import stand_ins
from clinical_scd2.intake.master.columns import named, read_table
from clinical_scd2.intake.master.differences import Changes
from clinical_scd2.intake.master.new_state import CONTENT
from clinical_scd2.intake.master.table.source import MOST_TIMES
from clinical_scd2.intake.master.values import read_values, typed_texts
from clinical_scd2.intake.request import AdoptCommand
from clinical_scd2.ledger.records import Inputs, MasterState
from clinical_scd2.wording.findings import refusal

_FAULTS_NAMED = 20


def adopt(intake: Intake, adoption: AdoptCommand) -> IntakeResult:
    tables, config = intake.tables, intake.config
    if intake.is_repeat:
        return IntakeResult()
    if intake.base.commits:
        raise refused_table(adoption, "adopt_has_history")
    if not re.fullmatch(r"[\w.-]+", adoption.table) or not tables.exists(adoption.table):
        raise refused_table(adoption, "adopt_no_table", table=tables.describe(adoption.table))
    master = todays_master(intake, adoption)
    if adoption.keep and not master:
        raise refused_table(adoption, "adopt_keep_no_master")
    old = named(intake, read_table(intake, adoption.table))
    start, end = (column_of(adoption, old, name) for name in (adoption.start, adoption.end))
    for name in (name for name in (start, end) if not can_hold_times(type_of(old, name))):
        raise refused_table(adoption, "adopt_not_dates", column=name, type=type_of(old, name))
    kept, names, others = data_of(intake, adoption, old, master.columns if master else None)
    lacking = [] if master else kept_columns(config.drop_cols, old.columns)  # a master is checked for itself
    if doubts := [finding for name in lacking for finding in stand_ins(intake, name, names)]:
        raise refusal(adoption.table, doubts)
    wanted = typed_texts(intake, {name: type_of(old, name) for name in names})
    kept, faults = read_values(intake, kept, wanted)
    if faults:
        raise refusal(adoption.table, faults[""])

    types = types_of(kept)
    columns = {name: types[name] for name in names}
    alike = {name: types[name] for name in (*config.keys, *config.compared(names), start, end)}
    once = foreign.once_each(kept.select(*cols([*names, start, end])), alike, columns)
    versions = _checked_versions(intake, adoption, once, start, end)
    foreign.check_open_versions(intake, adoption, kept, others)
    if intake.grain.has_times:
        versions = foreign.with_moments(versions, config.keys, config.timezone)
    rows = foreign.dated_rows(versions, config.keys, names, intake.now)
    drops = len(kept_columns(old.columns, config.drop_cols)) < len(old.columns)
    past = _states(
        intake, adoption, foreign.news(rows, config.keys, columns, Axis.of(intake.grain)) if drops else rows, columns
    )
    past += IntakeResult(
        findings=[noted("adopt_left_out", columns=[name for name in old.columns if name not in columns])]
    )
    if not master:
        return past + IntakeResult(findings=[warned("adopt_no_master", table=adoption.table)])
    return past + join_master(intake.after(past), adoption, master.export)


def _checked_versions(intake: Intake, adoption: AdoptCommand, old: DataFrame, start: str, end: str) -> DataFrame:
    keys = intake.config.keys
    versions = foreign.with_days(old, keys, start, end, intake.config.timezone, intake.today)
    faulty = versions.where(F.col(foreign.FAULT).isNotNull()).orderBy(*cols(keys), foreign.FROM)
    found = faulty.select(*cols(keys), col(start).cast("string"), foreign.FAULT).take(_FAULTS_NAMED)
    if found:
        faults = [refused(fault, study=key, since=since) for *key, since, fault in found]
        raise refusal(adoption.table, faults)

    if adoption.end_inclusive is None:
        gap = F.col(foreign.GAP)
        touching, a_day_apart = versions.agg(F.count_if(gap == 0), F.count_if(gap == 1)).collect()[0]
        if a_day_apart and not touching:
            raise refused_table(adoption, "adopt_ends_unclear", column=end)
    return versions.withColumn(foreign.UNTIL, F.date_add(foreign.UNTIL, 1)) if adoption.end_inclusive else versions


def _states(intake: Intake, adoption: AdoptCommand, rows: DataFrame, columns: dict[str, str]) -> IntakeResult:
    """Make a state for each point at which the table changed. Its rows already are the differences."""
    prefix, grain = new_id(), intake.grain
    label = F.unix_micros(MOMENT) if grain.has_times else F.regexp_replace(F.col(DAY).cast("string"), "-", "")
    changes = Changes(intake, rows.withColumn(CONTENT, F.concat(F.lit(prefix), label.cast("string"))), columns)
    if grain.has_times and len(changes.counts) > MOST_TIMES:
        raise refused_table(adoption, "too_many_times", most=MOST_TIMES)

    def point_of(content: str) -> Point:
        text = content.removeprefix(prefix)
        return from_micros(int(text)) if grain.has_times else dt.date.fromisoformat(text)

    contents = sorted(changes.counts, key=point_of)
    if not contents:
        raise refused_table(adoption, "adopt_no_versions")
    states = [
        MasterState(
            date=grain.day_of(point_of(id)),
            at=moment_in(point_of(id)),
            origin="adopted",
            name=adoption.table,
            content=id,
            base=base,
        )
        for id, base in zip(contents, [None, *contents], strict=False)
    ]
    if faults := intake.date_findings(states[0].date):
        raise refusal(adoption.table, faults)
    return changes.stored(contents, None) + IntakeResult(Inputs(states=states))
