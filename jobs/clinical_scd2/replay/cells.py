"""Rules 7 and 8: how workbook edits stand on top of the master, cell by cell.

Values are text here, as Spark prints them in the column's type, so that one plan serves every column.
"""

from collections.abc import Callable, Mapping, Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.core.types import is_numeric, sum_type
from clinical_scd2.frames.columns import DAY, PRESENT, col, cols
from clinical_scd2.frames.joins import join_on

# An edit: the keys, DAY and these. EDIT is a struct with `op`, `value`, `position` and whatever the log wants.
COLUMN = "_scd2_column"
EDIT = "_scd2_edit"
# An event of a cell: the keys, COLUMN, DAY (NULL while an edit waits for its study), EDIT (NULL for the master) and:
OUTCOME = "_scd2_outcome"
OVERFLOW = "overflow"  # the value of a total that its column cannot hold


def cell_events(master_df: DataFrame, edits_df: DataFrame, keys: Sequence[str], edited: Mapping[str, str]) -> DataFrame:
    """Every event of every edited cell, with its OUTCOME. `edited` gives the edited columns' types.

    OUTCOME has `old` and `new` (around this event), `value` and `master` (at the end of the day),
    `caught_up` (the master moved to a value of an edit) and `overridden_on`.
    """
    cell = [*cols(keys), F.col(COLUMN)]
    as_text = F.create_map(*[part for name in edited for part in (F.lit(name), col(name).cast("string"))])
    edited_cells = edits_df.select(*cell).distinct()
    master_events = join_on(master_df, edited_cells, keys, "inner").select(
        *cell, DAY, PRESENT, F.try_element_at(as_text, F.col(COLUMN)).alias("_scd2_master")
    )
    events = master_events.unionByName(edits_df.select(*cell, DAY, EDIT), allowMissingColumns=True)
    dated = _deferred_until_present(events, cell)

    # In a day the master comes first, then the edits as they were dated.
    event = F.struct(
        F.col(DAY).alias("day"),
        F.col(EDIT).isNotNull().alias("is_edit"),
        F.col("_scd2_dated").alias("dated"),
        F.col(f"{EDIT}.position").alias("position"),
        F.col("_scd2_master").alias("master"),
        F.col(EDIT).alias("edit"),
    )
    days = dated.groupBy(*cell, DAY).agg(F.sort_array(F.collect_list(event)).alias("_scd2_events"))
    one_day = F.struct(F.col(DAY).alias("day"), F.col("_scd2_events").alias("events"))
    lives = days.groupBy(*cell).agg(F.sort_array(F.collect_list(one_day)).alias("_scd2_days"))
    folded = F.aggregate("_scd2_days", _untouched(), _next_day(edited), lambda state: state["days"])
    outcomes = lives.select(*cell, F.explode(F.arrays_zip("_scd2_days", folded.alias("result"))).alias("_scd2_pair"))
    return _by_event(outcomes, cell)


def _deferred_until_present(events: DataFrame, cell: list[Column]) -> DataFrame:
    """An edit dated while its study is absent moves to the day that it appears, or to NULL."""
    is_edit = F.col(EDIT).isNotNull()
    so_far = (Window.unboundedPreceding, Window.currentRow)
    forwards = Window.partitionBy(*cell).orderBy(DAY, is_edit).rowsBetween(*so_far)
    backwards = Window.partitionBy(*cell).orderBy(F.desc(DAY), is_edit.desc()).rowsBetween(*so_far)
    is_present = F.last(PRESENT, ignorenulls=True).over(forwards)
    appears_on = F.min(F.when(F.col(PRESENT), F.col(DAY))).over(backwards)
    moved = events.withColumns({"_scd2_dated": F.col(DAY), DAY: F.when(is_present, F.col(DAY)).otherwise(appears_on)})
    return moved.where(is_edit | F.col(PRESENT))


def _untouched() -> Column:
    """A cell before its study appears. `pending` lists the end-of-day values that the master has not shown."""
    day_result = "struct<steps:array<string>,master:string,before:string,caught_up:boolean,lost_from:date>"
    return F.expr(
        "named_struct('seen', false, 'master', cast(null as string), 'value', cast(null as string), "
        "'pending', cast(array() as array<struct<value:string,day:date>>), "
        f"'days', cast(array() as array<{day_result}>))"
    )


def _let(value: Column, use: Callable[[Column], Column]) -> Column:
    """`use(value)`, with `value` computed once."""
    return F.transform(F.array(value), lambda bound: use(bound))[0]


def _next_day(edited: Mapping[str, str]) -> Callable[[Column, Column], Column]:
    def step(cell: Column, today: Column) -> Column:
        opening = today["events"][0]
        edits = F.filter(today["events"], lambda event: event["is_edit"])["edit"]
        master = F.when(opening["is_edit"], cell["master"]).otherwise(opening["master"])
        has_moved = cell["seen"] & ~master.eqNullSafe(cell["master"])

        def steps_from(value: Column) -> Column:
            """`value`, then the value after each of today's edits."""
            return F.aggregate(
                edits,
                F.array(value).cast("array<string>"),
                lambda steps, edit: F.array_append(steps, _applied(F.element_at(steps, -1), edit, edited)),
            )

        def listed(pending: Column, steps: Column) -> Column:
            entry = F.struct(F.element_at(steps, -1).alias("value"), today["day"].alias("day"))
            return F.when(F.size(steps) > 1, F.array_append(pending, entry)).otherwise(pending)

        def decide(standing: Column) -> Column:
            pending = listed(cell["pending"], standing)
            shown = F.array_position(F.transform(pending, lambda entry: entry["value"].eqNullSafe(master)), True)
            caught_up = has_moved & (shown > 0)
            overrides = ~cell["seen"] | (has_moved & (shown == 0))
            left = F.when(caught_up, F.slice(pending, (shown + 1).cast("int"), F.size(pending))).otherwise(pending)

            def close(steps: Column) -> Column:
                waiting = F.when(overrides, listed(F.slice(pending, 1, 0), steps)).otherwise(left)
                # An edit that repeats the master's value is not waiting to be shown.
                is_shown = (F.size(waiting) == 1) & F.get(waiting, 0)["value"].eqNullSafe(master)
                result = F.struct(
                    steps.alias("steps"),
                    master.alias("master"),
                    cell["value"].alias("before"),
                    caught_up.alias("caught_up"),
                    F.when(overrides, F.get(cell["pending"], 0)["day"]).alias("lost_from"),
                )
                return F.struct(
                    F.lit(True).alias("seen"),
                    master.alias("master"),
                    F.element_at(steps, -1).alias("value"),
                    F.when(is_shown, F.slice(waiting, 1, 0)).otherwise(waiting).alias("pending"),
                    F.array_append(cell["days"], result).alias("days"),
                )

            return _let(F.when(overrides, steps_from(master)).otherwise(standing), close)

        nothing = F.array_append(cell["days"], F.lit(None))
        is_waiting = today["day"].isNull()
        return F.when(is_waiting, cell.withField("days", nothing)).otherwise(_let(steps_from(cell["value"]), decide))

    return step


def _applied(value: Column, edit: Column, edited: Mapping[str, str]) -> Column:
    """`value` after one edit. NULL + x = x."""
    total = F.lit(None).cast("string")
    typed = edit["value"]
    for name, kind in edited.items():
        is_column = F.col(COLUMN) == name
        typed = F.when(is_column, edit["value"].try_cast(kind).cast("string")).otherwise(typed)
        if is_numeric(kind):
            exact = F.try_add(
                *[F.coalesce(term, F.lit("0")).try_cast(sum_type(kind)) for term in (value, edit["value"])]
            )
            held = exact.try_cast(kind).cast("string")
            if kind == "float":  # seven digits: it would round money away
                held = F.when(held.try_cast(sum_type(kind)) == exact, held)
            total = F.when(is_column, held).otherwise(total)
    return F.when(edit["op"] == "set", typed).otherwise(F.coalesce(total, F.lit(OVERFLOW)))


def _by_event(outcomes: DataFrame, cell: list[Column]) -> DataFrame:
    """From one row a day to one row an event."""
    today, result = F.col("_scd2_pair._scd2_days"), F.col("_scd2_pair.result")
    later_days = Window.partitionBy(*cell).orderBy(today["day"].desc()).rowsBetween(Window.unboundedPreceding, -1)
    override = F.when(result["lost_from"].isNotNull(), F.struct(today["day"].alias("day"), result["lost_from"]))
    days = outcomes.withColumn("_scd2_override", F.last(override, ignorenulls=True).over(later_days))
    events = days.select("*", F.posexplode(today["events"]).alias("_scd2_at", "_scd2_event"))

    is_edit = F.col("_scd2_event.is_edit")
    step = F.col("_scd2_at") + today["events"][0]["is_edit"].cast("int")
    is_lost = is_edit & (F.col("_scd2_override.lost_from") <= today["day"])
    outcome = F.struct(
        F.when(is_edit, F.get(result["steps"], step - 1)).otherwise(result["before"]).alias("old"),
        F.get(result["steps"], step).alias("new"),
        F.element_at(result["steps"], -1).alias("value"),
        result["master"].alias("master"),
        (~is_edit & result["caught_up"]).alias("caught_up"),
        F.when(is_lost, F.col("_scd2_override.day")).alias("overridden_on"),
        F.col("_scd2_event.dated").alias("dated"),
        step.alias("step"),
    )
    return events.select(*cell, today["day"].alias(DAY), F.col("_scd2_event.edit").alias(EDIT), outcome.alias(OUTCOME))
