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
    """Compares each new state with the one before it. A late state makes two links: its own and its successor's."""

    def __init__(self, intake: Intake, new_states: Sequence[NewState]) -> None:
        self._intake, self._index, self._new_states = intake, intake.index, new_states
        self._keys = intake.config.keys
        self.links: dict[int, Link] = {}
        self.studies = {content.id: content.studies for content in self._index.contents.values()}
        unlinked: dict[tuple[str, str | None], int] = {}
        for slot, (state, base) in enumerate(self._index.links):
            if state.content != base and (state.content, base) not in self._index.differences:
                unlinked.setdefault((state.content, base), slot)
        if not unlinked:
            return
        self._differences, counted = self._compare(list(unlinked.values()))
        for (content, base), slot in unlinked.items():
            counts = counted[slot]
            rows = counts[ADDED] + counts[CHANGED] + counts[REMOVED]
            difference = Difference(content=content, base=base, rows=rows, removed=counts[REMOVED])
            self.links[slot] = Link(self._index.states[slot], difference, counts)
            self.studies[content] = (self.studies[base] if base else 0) + counts[ADDED] - counts[REMOVED]

    def studies_with(self, change: str, *slots: int) -> DataFrame:
        """Return the keys and SLOT of the studies that have this change."""
        return self._differences.where(F.col(SLOT).isin(*slots) & (F.col(CHANGE) == change)).drop(CHANGE)

    def staged(self) -> list[Staged]:
        """Stage the links' rows for the ledger. A table's first version is not copied, but read again."""
        staged: list[Staged] = []
        copied, verbatim = {}, {new.state.content for new in self._new_states if new.is_verbatim}
        for slot, link in self.links.items():
            state, batch = link.state, link.difference.batch
            is_whole = link.difference.base is None and not link.counts[REPEATED]
            if is_whole and state.version is not None and state.version_at and state.content in verbatim:
                names = list(self._index.contents[state.content].columns)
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
        hashes = self._rows(slots).select(*cols(self._keys), SLOT, DEPTH, PRESENT, HASH)
        workspace = self._intake.workspace
        found = workspace.read(workspace.save("differences", differences(hashes, self._keys, linked)))
        is_empty = has_empty(self._keys)
        change = F.when(is_empty, EMPTY_KEY).otherwise(F.col(CHANGE)).alias(CHANGE)
        # The state after one with an empty key is not to blame for dropping that row.
        counted = found.where(~(is_empty & (F.col(CHANGE) == REMOVED)))
        counts: dict[int, Counter[str]] = {slot: Counter() for slot in linked}
        for slot, kind, count in counted.groupBy(SLOT, change).count().collect():
            counts[slot][kind] = count
        return found, counts

    def _rows(self, slots: list[int], narrowed: Callable[[DataFrame], DataFrame] = lambda df: df) -> DataFrame:
        """Return the ledger rows that make up the states in `slots`, each whole in the struct _ROW, beside its keys."""
        intake, index = self._intake, self._index
        places: list[tuple[str, int, int | None]] = []
        for slot in slots:
            content = self._index.states[slot].content
            if index.holds(content):
                places += [(batch, slot, depth) for depth, batch in enumerate(index.batches_of(content))]
            else:
                places.append((content, slot, None))
        stored = {batch for batch, _, depth in places if depth is not None}
        fresh = {batch for batch, _, depth in places if depth is None}

        frames = []
        if stored:
            frames.append(intake.batches.rows("master", stored))
        for new in {id(new.rows): new for new in self._new_states if new.state.content in fresh}.values():
            assert new.rows is not None
            frames.append(master_rows(new.rows, new.columns, self._keys, F.col(CONTENT)))
        own = {name: kind for frame in frames for name, kind in types_of(frame).items() if name.startswith("m_")}
        layout = {"kind": "string", "batch": "string", "present": "boolean", **own, "digest": "bigint"}
        rows = union_all(conformed(frame, layout) for frame in frames)
        placing = small_frame(intake.spark, {_BATCH: "string", SLOT: "int", DEPTH: "int"}, places)
        packed = rows.select(
            *master_values(rows, self._index, self._index.key_types),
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
        if any(link.counts[REPEATED] or self._index.holds(link.state.content) for link in links):
            deepest_first = Window.partitionBy(*cols(identity)).orderBy(F.desc(DEPTH))
            rows = rows.withColumn("_scd2_rank", F.row_number().over(deepest_first)).where(col("_scd2_rank") == 1)
        frames = [rows.select(batch.alias("batch"), f"{_ROW}.*")]
        if any(link.counts[REMOVED] for link in links):
            frames.append(tombstones(changes.where(F.col(CHANGE) == REMOVED), self._index.key_types, batch))
        return union_all(frames)


class Changes:
    """Differences that the source tells itself, as a feed does, so that no two states need be compared.

    `df` has the master's `columns`, CONTENT and CHANGE, with one row for each study that a content changes.
    """

    def __init__(self, intake: Intake, df: DataFrame, columns: Mapping[str, str]) -> None:
        self._intake, self._columns = intake, dict(columns)
        self.rows = intake.workspace.read(intake.workspace.save("changes", df.select(*cols(columns), CONTENT, CHANGE)))
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        for content, change, count in self.rows.groupBy(CONTENT, CHANGE).count().collect():
            self.counts[content][change] = count

    def stored(self, contents: Sequence[str], base: str | None) -> IntakeResult:
        """Stage each of `contents` as a difference from the one before it, and the first from `base`."""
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
    """Return the studies of a content in the ledger, or those that `narrowed` keeps, in the columns `types`."""
    batches = intake.index.batches_of(content)
    rows = intake.batches.rows("master", batches)
    depths = small_frame(intake.spark, {DEPTH: "int", "batch": "string"}, list(enumerate(batches)))
    values = master_values(rows, intake.index, types)
    layers = narrowed(rows.join(F.broadcast(depths), "batch").select(*values, DEPTH, F.col("present").alias(PRESENT)))
    rank = F.row_number().over(Window.partitionBy(*cols(intake.config.keys)).orderBy(F.desc(DEPTH)))
    return layers.withColumn(DEPTH, rank).where((F.col(DEPTH) == 1) & F.col(PRESENT)).select(*cols(types))
