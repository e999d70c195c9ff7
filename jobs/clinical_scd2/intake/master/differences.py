"""Stores each state as the rows by which it differs from the state before it, and counts what it finds."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.frames.building import broadcast_if_small, join_on, small_frame, union_all
from clinical_scd2.frames.columns import PRESENT, col, cols, types_of
from clinical_scd2.frames.conversion import conformed
from clinical_scd2.frames.row_hashes import (
    ADDED,
    CHANGE,
    CHANGED,
    DEPTH,
    HASH,
    REMOVED,
    REPEATED,
    SLOT,
    differences,
)
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.master.columns import has_empty
from clinical_scd2.intake.master.new_state import CONTENT, NewState
from clinical_scd2.ledger.batches import Staged, StagedFile, StagedVersion
from clinical_scd2.ledger.records import Difference, Inputs, MasterState, RowSet
from clinical_scd2.ledger.rows import master_rows, master_values, tombstones

EMPTY_KEY = "empty key"
_ROW, _BATCH = "_scd2_stored", "_scd2_batch"


@dataclass(frozen=True)
class Link:
    """A state whose difference from its predecessor is not in the ledger yet."""

    state: MasterState
    difference: Difference
    counts: Counter[str]


class Comparison:
    """For one trial order of the states. A late state makes two links: its own and its successor's."""

    def __init__(self, trial: Intake, new_states: Sequence[NewState]) -> None:
        self._intake, self._trial, self._new_states = trial, trial.index, new_states
        self._keys = trial.config.keys
        self.links: dict[int, Link] = {}
        self.studies = {content.id: content.studies for content in self._trial.contents.values()}
        unlinked: dict[tuple[str, str | None], int] = {}
        for slot, (state, base) in enumerate(self._trial.links):
            if state.content != base and (state.content, base) not in self._trial.differences:
                unlinked.setdefault((state.content, base), slot)
        if not unlinked:
            return
        self._differences, counted = self._compare(list(unlinked.values()))
        for (content, base), slot in unlinked.items():
            counts = counted[slot]
            rows = counts[ADDED] + counts[CHANGED] + counts[REMOVED]
            difference = Difference(content=content, base=base, rows=rows, removed=counts[REMOVED])
            self.links[slot] = Link(self._trial.states[slot], difference, counts)
            self.studies[content] = (self.studies[base] if base else 0) + counts[ADDED] - counts[REMOVED]

    def studies_with(self, change: str, *slots: int) -> DataFrame:
        """The keys and SLOT."""
        return self._differences.where(F.col(SLOT).isin(*slots) & (F.col(CHANGE) == change)).drop(CHANGE)

    def staged(self) -> list[Staged]:
        """The links' rows."""
        staged: list[Staged] = []
        copied, verbatim = {}, {each.state.content for each in self._new_states if each.is_verbatim}
        for slot, link in self.links.items():
            state, batch = link.state, link.difference.batch
            is_whole = link.difference.base is None and not link.counts[REPEATED]
            if is_whole and state.version is not None and state.version_at and state.content in verbatim:
                names = list(self._trial.contents[state.content].columns)
                staged.append(
                    StagedVersion(
                        table=state.name,
                        keys=self._keys,
                        drop_cols=self._intake.config.drop_cols,
                        batches=[batch],
                        version=state.version,
                        at=state.version_at,
                        names=names,
                    )
                )
            elif link.difference.rows:
                copied[slot] = batch
        if copied:
            part = self._intake.workspace.save("master", self._batch_rows(list(copied)))
            staged.append(StagedFile(batches=list(copied.values()), part=part))
        return staged

    def _compare(self, linked: list[int]) -> tuple[DataFrame, dict[int, Counter[str]]]:
        slots = sorted({near for slot in linked for near in (slot - 1, slot) if near >= 0})
        digests = self._rows(slots).select(*cols(self._keys), SLOT, DEPTH, PRESENT, HASH)
        workspace = self._intake.workspace
        found = workspace.read(workspace.save("differences", differences(digests, self._keys, linked)))
        is_empty = has_empty(self._keys)
        change = F.when(is_empty, EMPTY_KEY).otherwise(F.col(CHANGE)).alias(CHANGE)
        # The state after one with an empty key is not to blame for dropping that row.
        counted = found.where(~(is_empty & (F.col(CHANGE) == REMOVED)))
        counts: dict[int, Counter[str]] = {slot: Counter() for slot in linked}
        for slot, kind, count in counted.groupBy(SLOT, change).count().collect():
            counts[slot][kind] = count
        return found, counts

    def _rows(self, slots: list[int], narrowed: Callable[[DataFrame], DataFrame] = lambda df: df) -> DataFrame:
        """The ledger rows that make up the states in `slots`, each whole in the struct _ROW, beside its keys."""
        intake, trial = self._intake, self._trial
        places: list[tuple[str, int, int | None]] = []
        for slot in slots:
            content = self._trial.states[slot].content
            if trial.holds(content):
                places += [(batch, slot, depth) for depth, batch in enumerate(trial.batches_of(content))]
            else:
                places.append((content, slot, None))
        stored = {batch for batch, _, depth in places if depth is not None}
        fresh = {batch for batch, _, depth in places if depth is None}

        frames = []
        if stored:
            frames.append(intake.batches.rows("master", stored))
        for each in {id(each.rows): each for each in self._new_states if each.state.content in fresh}.values():
            assert each.rows is not None
            frames.append(master_rows(each.rows, each.columns, self._keys, F.col(CONTENT)))
        own = {name: kind for frame in frames for name, kind in types_of(frame).items() if name.startswith("m_")}
        layout = {"kind": "string", "batch": "string", "present": "boolean", **own, "digest": "bigint"}
        rows = union_all(conformed(frame, layout) for frame in frames)
        placing = small_frame(intake.spark, {_BATCH: "string", SLOT: "int", DEPTH: "int"}, places)
        packed = rows.select(
            *master_values(rows, self._trial, self._trial.key_types),
            F.col("batch").alias(_BATCH),
            F.col("present").alias(PRESENT),
            F.col("digest").alias(HASH),
            F.struct(*rows.drop("batch").columns).alias(_ROW),
        )
        return narrowed(packed).join(F.broadcast(placing), _BATCH)

    def _batch_rows(self, slots: list[int]) -> DataFrame:
        links = [self.links[slot] for slot in slots]
        batches = {slot: link.difference.batch for slot, link in zip(slots, links, strict=True)}
        batch = F.get(F.split(F.lit(",".join(batches.get(at, "") for at in range(max(slots) + 1))), ","), F.col(SLOT))
        identity = [*self._keys, SLOT] if len(slots) > 1 else self._keys
        changes = self._differences.where(F.col(SLOT).isin(*slots))
        differing = changes.where(F.col(CHANGE).isin(ADDED, CHANGED)).select(*cols(identity))
        count = sum(link.difference.rows for link in links)

        def narrowed(df: DataFrame) -> DataFrame:
            return join_on(df, broadcast_if_small(differing, count), identity, "left_semi")

        # A join on the keys alone can run before the wide rows are hashed and packed.
        rows = narrowed(self._rows(slots)) if SLOT in identity else self._rows(slots, narrowed)
        if any(link.counts[REPEATED] or self._trial.holds(link.state.content) for link in links):
            deepest_first = Window.partitionBy(*cols(identity)).orderBy(F.desc(DEPTH))
            rows = rows.withColumn("_scd2_rank", F.row_number().over(deepest_first)).where(col("_scd2_rank") == 1)
        frames = [rows.select(batch.alias("batch"), f"{_ROW}.*")]
        if any(link.counts[REMOVED] for link in links):
            frames.append(tombstones(changes.where(F.col(CHANGE) == REMOVED), self._trial.key_types, batch))
        return union_all(frames)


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
    depths = small_frame(intake.spark, {DEPTH: "int", "batch": "string"}, list(enumerate(batches)))
    values = master_values(rows, intake.index, types)
    layers = narrowed(rows.join(F.broadcast(depths), "batch").select(*values, DEPTH, F.col("present").alias(PRESENT)))
    rank = F.row_number().over(Window.partitionBy(*cols(intake.config.keys)).orderBy(F.desc(DEPTH)))
    return layers.withColumn(DEPTH, rank).where((F.col(DEPTH) == 1) & F.col(PRESENT)).select(*cols(types))
