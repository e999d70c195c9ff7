"""From the ledger's rows to each study's state on each date."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.frames.columns import DAWN, DAY, PRESENT, col, cols, day, master_columns
from clinical_scd2.frames.conversion import try_cast
from clinical_scd2.frames.joins import union_all
from clinical_scd2.replay.cells import COLUMN, SHOWN

_SO_FAR = (Window.unboundedPreceding, Window.currentRow)


def with_last_values(master_df: DataFrame, keys: Sequence[str], lacking: Mapping[str, Collection[date]]) -> DataFrame:
    """Rule 9: on the dates whose state is `lacking` a column, a study keeps its last value there."""
    timeline = Window.partitionBy(*cols(keys)).orderBy(DAY).rowsBetween(*_SO_FAR)
    kept = {}
    for name, dates in lacking.items():
        known = F.when(F.col(PRESENT) & ~F.col(DAY).isin(*dates), F.struct(col(name).alias("value")))
        kept[name] = F.last(known, ignorenulls=True).over(timeline)["value"]
    if not kept:
        return master_df
    return master_df.select(*[kept.get(name, col(name)).alias(name) for name in master_df.columns])


def edited_states(
    master_df: DataFrame, shown_df: DataFrame, keys: Sequence[str], edited: Mapping[str, str]
) -> DataFrame:
    """The master's rows with the edited cells laid over them: one row for each study and date."""
    others = [name for name in master_columns(master_df) if name not in keys]
    image = F.struct(*cols([*others, PRESENT]))
    images = master_df.select(*cols(keys), DAY, image.alias("_scd2_image"))
    # A value is wrapped in a struct, so that a cleared cell differs from an untouched one.
    wrapped = F.struct(F.col(SHOWN).alias("value"))
    slots = {name: f"_scd2_cell{at}" for at, name in enumerate(edited)}
    overlays = shown_df.select(
        *cols(keys), DAY, *[F.when(F.col(COLUMN) == name, wrapped).alias(slot) for name, slot in slots.items()]
    )

    timeline = Window.partitionBy(*cols(keys)).orderBy(DAY)
    carried = {
        name: F.last(name, ignorenulls=True).over(timeline.rowsBetween(*_SO_FAR))
        for name in ("_scd2_image", *slots.values())
    }
    last_of_day = ~F.lead(DAY).over(timeline).eqNullSafe(F.col(DAY))
    rows = union_all([images, overlays])
    daily = rows.withColumns(carried | {"_scd2_last": last_of_day}).where("_scd2_last")

    values = {name: F.col("_scd2_image")[name] for name in (*others, PRESENT)}
    for name, slot in slots.items():
        values[name] = F.when(F.col(slot).isNull(), values[name]).otherwise(
            try_cast(F.col(slot)["value"], edited[name])
        )
    return daily.select(
        *[values.get(name, col(name)).alias(name) for name in (*master_columns(master_df), DAY, PRESENT)]
    )


def from_the_start(states_df: DataFrame, studies_df: DataFrame) -> DataFrame:
    """Adds each study's absence at the dawn of time, so that the source speaks for its whole past."""
    absent = studies_df.distinct().withColumns({DAY: day(DAWN), PRESENT: F.lit(False)})
    return union_all([states_df, absent])
