"""The log's entries, from the master's rows and from the edited cells' events."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.frames.columns import DAY, PRESENT, col, cols
from clinical_scd2.frames.joins import join_on
from clinical_scd2.replay.cells import COLUMN, EDIT, OUTCOME

# An entry has the keys, DAY, COLUMN, INPUT (the id of its state or workbook) and ENTRY, a struct of ENTRY_FIELDS.
INPUT = "_scd2_input"
ENTRY = "_scd2_entry"
ENTRY_FIELDS = ("op", "value", "old_value", "new_value", "status", "cell", "reason", "requested_by", "notes")
POSITION = "_scd2_position"
# Master rows come in chains: the states that count, and the past of each state that no longer does.
CHAIN = "_scd2_chain"
IS_OPENING = "_scd2_opening"


def own_name(name: str, keys: Sequence[str]) -> str:
    """What the log calls one of its columns, which a key may be called too."""
    return f"log_{name}" if name in map(str.lower, keys) else name


def _entry(**fields: Column) -> Column:
    return F.struct(*[fields.get(name, F.lit(None)).cast("string").alias(name) for name in ENTRY_FIELDS]).alias(ENTRY)


def master_entries(rows_df: DataFrame, keys: Sequence[str], compare_cols: Sequence[str], order: str) -> DataFrame:
    """Studies that enter or leave, and compared cells that move, for the rows that have an INPUT."""
    timeline = Window.partitionBy(*cols(keys), CHAIN).orderBy(order)
    texts = F.array(*[col(name).cast("string") for name in compare_cols]).cast("array<string>")
    before = F.last(F.when(F.col(PRESENT), texts), ignorenulls=True).over(
        timeline.rowsBetween(Window.unboundedPreceding, -1)
    )
    was_present = F.coalesce(F.lag(PRESENT).over(timeline), F.lit(False))
    rows = rows_df.withColumns({"_scd2_old": before, "_scd2_new": texts, "_scd2_was": was_present})

    present, nothing = F.col(PRESENT), F.lit(None).cast("string")

    def move(column: Column, op: Column, old: Column, new: Column) -> Column:
        return F.struct(column.alias("column"), op.alias("op"), old.alias("old"), new.alias("new"))

    crosses = (present != F.col("_scd2_was")) & ~F.col(IS_OPENING)
    moves = [F.when(crosses, move(nothing, F.when(present, "enter").otherwise("leave"), nothing, nothing))]
    op = F.when(F.col(IS_OPENING), "open").otherwise("change")
    for at, name in enumerate(compare_cols):
        old, new = F.get("_scd2_old", at), F.get("_scd2_new", at)
        moves.append(F.when(present & ~old.eqNullSafe(new), move(F.lit(name), op, old, new)))
    found = rows.where(F.col(INPUT).isNotNull()).select(
        *cols(keys), DAY, INPUT, CHAIN, F.explode(F.array_compact(F.array(*moves))).alias("_scd2_move")
    )
    each = F.col("_scd2_move")
    entry = _entry(op=each["op"], old_value=each["old"], new_value=each["new"], status=F.lit("applied"))
    return found.select(*cols(keys), DAY, each["column"].alias(COLUMN), INPUT, F.lit(0).alias(POSITION), entry)


def against_edits(entries_df: DataFrame, events_df: DataFrame, keys: Sequence[str]) -> DataFrame:
    """Where the master moves an edited cell, it either catches up or replaces the edited value."""
    cell_day = [*keys, COLUMN, DAY]
    moves = events_df.where(F.col(EDIT).isNull()).select(*cols(cell_day), OUTCOME)
    entry, outcome = F.col(ENTRY), F.col(OUTCOME)
    is_edited = outcome.isNotNull() & (entry["op"] == "change")
    marked = (
        F.when(is_edited & outcome["caught_up"], entry.withField("status", F.lit("caught up")))
        .when(is_edited, entry.withField("old_value", outcome["old"]))
        .otherwise(entry)
    )
    return join_on(entries_df, moves, cell_day, "left").withColumn(ENTRY, marked).drop(OUTCOME)


def edit_entries(df: DataFrame, keys: Sequence[str]) -> DataFrame:
    """From events, or from bare edits of workbooks that no longer count."""
    edit = F.col(EDIT)
    fields = {name: edit[name] for name in ("op", "value", "cell", "reason", "requested_by", "notes")}
    on, position = F.col(DAY), F.lit(1)
    if OUTCOME in df.columns:
        outcome = F.col(OUTCOME)
        status = F.when(on.isNull(), "waiting").when(outcome["overridden_on"].isNotNull(), "overridden")
        fields |= {"old_value": outcome["old"], "new_value": outcome["new"], "status": status.otherwise("applied")}
        on, position = F.coalesce(on, outcome["dated"]), outcome["step"]
    return df.where(edit.isNotNull()).select(
        *cols(keys), on.alias(DAY), COLUMN, edit["batch"].alias(INPUT), position.alias(POSITION), _entry(**fields)
    )


def cells_ahead(events_df: DataFrame, keys: Sequence[str], on: Column) -> DataFrame:
    """The cells in which workbooks stand ahead of the master on a day, and since when."""
    outcome = F.col(OUTCOME)
    cell = [*cols(keys), F.col(COLUMN)]
    is_level = outcome["value"].eqNullSafe(outcome["master"])
    level_until = F.max(F.when(is_level, F.col(DAY))).over(Window.partitionBy(*cell))
    events = events_df.where(F.col(DAY) <= on).withColumn("_scd2_level", level_until)
    ahead = events.where(F.coalesce(F.col(DAY) > F.col("_scd2_level"), F.lit(True)))
    return ahead.groupBy(*cols(keys), F.col(COLUMN).alias(own_name("column", keys))).agg(
        F.max_by(outcome["master"], DAY).alias(own_name("master_value", keys)),
        F.max_by(outcome["value"], DAY).alias(own_name("history_value", keys)),
        F.min(DAY).alias(own_name("since", keys)),
    )
