"""Checks the changed studies' versions, as they will be, against rule 2."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.core.text import key_text
from clinical_scd2.core.types import is_numeric
from clinical_scd2.frames.columns import ACTIVE, END, START, col, cols
from clinical_scd2.frames.invariants import violation
from clinical_scd2.frames.joins import broadcast_if_small, join_on
from clinical_scd2.publish.summary import ShownVersion
from clinical_scd2.stages.attempt import Trial
from clinical_scd2.storage.tables import DELETE
from clinical_scd2.wording.summary import VERSIONS_SHOWN

_CHANGE, _FAULT, _WRITTEN, _GOES = "_scd2_change", "_scd2_fault", "_scd2_written", "_scd2_goes"


def checked_versions(trial: Trial) -> list[ShownVersion]:
    """The first versions of the changed studies, with those that go. Raises if any is unsound."""
    keys, types = trial.keys, trial.layout
    shown = [*keys, *trial.index.compared, START, END]

    def marked(df: DataFrame, change: str | None) -> DataFrame:
        return df.select(*cols(shown), ACTIVE, F.lit(change).cast("string").alias(_CHANGE))

    def readable(name: str) -> Column:
        return col(name) if is_numeric(types[name]) else col(name).cast("string").alias(name)

    written = (
        marked(trial.frame("expire"), "expired")
        .union(marked(trial.frame("insert"), "new"))
        .union(marked(trial.frame("preserve").where(DELETE), "withdrawn"))
    )
    studies = written.select(*cols(keys))
    studies = studies if trial.scope.everything else broadcast_if_small(studies, trial.scope.rows)
    stored = join_on(trial.historical_df.where(trial.may_be_touched()), studies, keys, "left_semi")
    versions = _laid_over(written.union(marked(stored, None)), trial).select(*map(readable, shown), _CHANGE, _FAULT)
    rows = versions.orderBy(F.col(_FAULT).isNull(), *cols(keys), START, F.col(_CHANGE) != "was").take(
        VERSIONS_SHOWN + 1
    )
    found = [ShownVersion(row[: len(keys)], row[len(keys) : -4], *row[-4:-1]) for row in rows]
    if rows and rows[0][_FAULT]:
        raise Scd2Error(
            f'Nothing was published: the version of "{key_text(found[0].study)}" from {found[0].start} is unsound, '
            f"as {rows[0][_FAULT]}. Run `scd2 verify` and `scd2 rebuild`."
        )
    return found


def _laid_over(rows: DataFrame, trial: Trial) -> DataFrame:
    """Lays the written rows over the stored ones. A stored row that is restated stays in sight as `was`."""
    change = F.col(_CHANGE)
    written = F.max(change).over(Window.partitionBy(*cols(trial.keys)).orderBy(START).rangeBetween(0, 0))
    is_hidden = change.isNull() & F.coalesce(F.col(_WRITTEN) != "new", F.lit(False))
    outcome = F.coalesce(change, F.when(F.col(_WRITTEN).isNotNull(), "was"), F.lit(""))
    laid = rows.withColumn(_WRITTEN, written).where(~is_hidden).withColumn(_CHANGE, outcome)
    fault = violation([*trial.keys, _GOES], trial.index.compared, trial.index.columns)
    return laid.withColumn(_GOES, change.isin("was", "withdrawn")).withColumn(_FAULT, F.when(~F.col(_GOES), fault))
