"""Delta's change data feed: what differs between two versions, without reading either."""

import logging
from collections.abc import Mapping, Sequence

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.frames.columns import cols, types_of
from clinical_scd2.frames.digests import ADDED, CHANGE, CHANGED, CONFLICTING, HASH, REMOVED, row_hash
from clinical_scd2.frames.joins import broadcast_if_small, join_on
from clinical_scd2.intake.context import Intake, IntakeResult
from clinical_scd2.intake.master.candidates import CONTENT
from clinical_scd2.intake.master.changes import Changes, content_rows
from clinical_scd2.intake.master.columns import as_master, has_empty
from clinical_scd2.ledger.master_records import RowSet
from clinical_scd2.storage.logs.commits import TableCommit

log = logging.getLogger(__name__)
_KIND, _STAMPS = "_change_type", ("_commit_version", "_commit_timestamp")
_NET, _RANK = "_scd2_net", "_scd2_rank"
_FEW_ROWS = 10_000


def changes_between(intake: Intake, base: RowSet, content: str, commits: Sequence[TableCommit]) -> IntakeResult | None:
    """`content` as its difference from `base`. None where only the whole table can tell, or tells it sooner."""
    tables, table, keys = intake.store.tables, str(intake.config.master), intake.config.keys
    # A column that is dropped and added again loses its values, and the feed has no row for that.
    if not commits or not all(commit.keeps_columns for commit in commits):
        return None
    if base.has_repeats is not False or not tables.has_change_data(table):
        return None
    try:
        versions = range(commits[0].version, commits[-1].version + 1)
        rows = as_master(intake, tables.change_data(table, versions).drop(*_STAMPS))
        # An overwrite lists every row twice.
        if types_of(rows.drop(_KIND)) != base.columns or rows.count() > max(base.studies, _FEW_ROWS):
            return None
        changes = Changes(
            intake, net_changes(rows, keys, base.columns).withColumn(CONTENT, F.lit(content)), base.columns
        )
    except Exception as error:  # each gap has its own error. Any other fault stops the reading of the whole table too
        log.info("Reading all of %s, since its change data feed has a gap: %s", table, str(error).partition("\n")[0])
        return None
    counts = changes.counts[content]
    # The whole table names what is wrong with a bad state.
    if counts[CONFLICTING] or counts[REMOVED] == base.studies or (counts[ADDED] and _adds_twice(intake, base, changes)):
        return None
    return changes.stored([content], base.id)


def net_changes(rows_df: DataFrame, keys: Sequence[str], columns: Mapping[str, str]) -> DataFrame:
    """One row with a CHANGE for each study that ends up different. CONFLICTING: a key is empty, or came twice."""
    sign = F.when(F.col(_KIND).isin("insert", "update_postimage"), 1).otherwise(-1)
    equal = Window.partitionBy(*cols(keys), HASH)
    hashed = rows_df.withColumn(HASH, row_hash({name: kind for name, kind in columns.items() if name not in keys}))
    netted = hashed.withColumns({_NET: F.sum(sign).over(equal), _RANK: F.row_number().over(equal.orderBy(_KIND))})
    left = netted.where((F.col(_RANK) == 1) & (F.col(_NET) != 0))

    study, net = Window.partitionBy(*cols(keys)), F.col(_NET)
    came, went = (F.sum(F.greatest(count, F.lit(0))).over(study) for count in (net, -net))
    change = (
        F.when((came > 1) | (went > 1) | has_empty(keys), CONFLICTING)
        .when(went == 0, ADDED)
        .when(came == 0, REMOVED)
        .when(net > 0, CHANGED)
    )
    return left.withColumn(CHANGE, change).where(F.col(CHANGE).isNotNull())


def _adds_twice(intake: Intake, base: RowSet, changes: Changes) -> bool:
    """Whether an inserted key was there already. Only the keys of the ledger's rows are read."""
    keys = intake.config.keys
    added = changes.rows.where(F.col(CHANGE) == ADDED).select(*cols(keys))
    added = broadcast_if_small(added, sum(counts[ADDED] for counts in changes.counts.values()))
    key_types = {key: base.columns[key] for key in keys}
    return not content_rows(intake, base.id, key_types, lambda df: join_on(df, added, keys, "left_semi")).isEmpty()
