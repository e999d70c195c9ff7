"""Contents that a source tells by their changes, so that no whole state has to be compared."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.frames.columns import PRESENT, cols
from clinical_scd2.frames.digests import ADDED, CHANGE, DEPTH, REMOVED
from clinical_scd2.frames.joins import union_all
from clinical_scd2.frames.literals import small_frame
from clinical_scd2.intake.context import Intake, IntakeResult
from clinical_scd2.intake.master.candidates import CONTENT
from clinical_scd2.ledger.batches import StagedFile
from clinical_scd2.ledger.master_records import Difference, RowSet
from clinical_scd2.ledger.records import Inputs
from clinical_scd2.ledger.rows import master_rows, master_values, tombstones


class Changes:
    """`df` has the master's `columns`, CONTENT and CHANGE, with one row for each study that a content changes."""

    def __init__(self, intake: Intake, df: DataFrame, columns: Mapping[str, str]) -> None:
        self._intake, self._columns = intake, dict(columns)
        self.rows = intake.workspace.read(intake.workspace.save("changes", df.select(*cols(columns), CONTENT, CHANGE)))
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        for content, change, count in self.rows.groupBy(CONTENT, CHANGE).count().collect():
            self.counts[content][change] = count

    def stored(self, contents: Sequence[str], base: str | None) -> IntakeResult:
        """Each of `contents` as a difference from the one before it, and the first from `base`."""
        intake, inputs = self._intake, Inputs()
        studies = intake.index.contents[base].studies if base else 0
        for content in contents:
            counts = self.counts[content]
            studies += counts[ADDED] - counts[REMOVED]
            inputs.contents.append(RowSet(id=content, columns=self._columns, studies=studies, has_repeats=False))
            inputs.differences.append(
                Difference(content=content, base=base, batch=content, rows=counts.total(), removed=counts[REMOVED])
            )
            base = content
        if not any(each.rows for each in inputs.differences):
            return IntakeResult(inputs)
        keys, leaves = intake.config.keys, F.col(CHANGE) == REMOVED
        frames = [master_rows(self.rows.where(~leaves), self._columns, keys, F.col(CONTENT))]
        if any(each.removed for each in inputs.differences):
            frames.append(
                tombstones(self.rows.where(leaves), {key: self._columns[key] for key in keys}, F.col(CONTENT))
            )
        part = intake.workspace.save("master", union_all(frames))
        return IntakeResult(inputs, [StagedFile(batches=list(contents), part=part)])


def content_rows(
    intake: Intake, content: str, types: Mapping[str, str], narrowed: Callable[[DataFrame], DataFrame] = lambda df: df
) -> DataFrame:
    """The studies of a content that the ledger holds, or those that `narrowed` keeps, in the columns `types`."""
    batches = intake.index.batches_of(content)
    rows = intake.batches.rows("master", batches)
    depths = small_frame(intake.store.spark, {DEPTH: "int", "batch": "string"}, list(enumerate(batches)))
    values = master_values(rows, intake.index, types)
    layers = narrowed(rows.join(F.broadcast(depths), "batch").select(*values, DEPTH, F.col("present").alias(PRESENT)))
    rank = F.row_number().over(Window.partitionBy(*cols(intake.config.keys)).orderBy(F.desc(DEPTH)))
    return layers.withColumn(DEPTH, rank).where((F.col(DEPTH) == 1) & F.col(PRESENT)).select(*cols(types))
