"""Stores each state as the rows by which it differs from the state before it, and counts what it finds."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.frames.building import among, union_all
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
    row_hash,
)
from clinical_scd2.frames.timelines import Timeline
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.master.columns import has_empty
from clinical_scd2.intake.master.new_state import CONTENT, NewState
from clinical_scd2.ledger.batches import Staged, StagedFile, StagedVersion
from clinical_scd2.ledger.records import Difference, Inputs, MasterState, RowSet
from clinical_scd2.ledger.rows import as_todays, master_rows, master_values, tombstones

EMPTY_KEY = "empty key"
_ROW, _BATCH, _COUNTS = "_scd2_stored", "_scd2_batch", "_scd2_counts"


@dataclass(frozen=True)
class Link:
    """A state whose difference from its predecessor is not in the ledger yet."""

    state: MasterState
    difference: Difference
    counts: Counter[str]


class _Place(NamedTuple):
    """Where a batch of the ledger, or a new content, lies in the state of one slot."""

    batch: str
    slot: int
    depth: int | None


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
        hashes, is_empty = self._hashes(slots), has_empty(self._keys)
        found = differences(hashes, self._keys, linked)
        if slots == [0] and not self._index.holds(self._index.states[0].content):
            # A first state adds all its rows, if their keys are filled and their keys' hashes all differ.
            filled = F.when(~is_empty, row_hash(self._index.key_types))
            rows, studies = hashes.agg(F.count("*"), F.count_distinct(filled)).collect()[0]
            if rows == studies:
                return found, {0: Counter({ADDED: rows})}
        found = self._intake.workspace.saved("differences", found)
        change = F.when(is_empty, EMPTY_KEY).otherwise(F.col(CHANGE)).alias(CHANGE)
        # The state after one with an empty key is not to blame for dropping that row.
        counted = found.where(~(is_empty & (F.col(CHANGE) == REMOVED)))
        counts: dict[int, Counter[str]] = {slot: Counter() for slot in linked}
        for slot, kind, count in counted.groupBy(SLOT, change).count().collect():
            counts[slot][kind] = count
        return found, counts

    def _places(self, slots: list[int]) -> list[_Place]:
        index, places = self._index, []
        for slot in slots:
            content = index.states[slot].content
            if index.holds(content):
                places += [_Place(batch, slot, depth) for depth, batch in enumerate(index.batches_of(content))]
            else:
                places.append(_Place(content, slot, None))
        return places

    def _new_rows(self, places: list[_Place]) -> list[tuple[DataFrame, dict[str, str]]]:
        """Return the frames that hold the contents which the ledger lacks, each with its columns."""
        fresh = {place.batch for place in places if place.depth is None}
        sharing = {id(new.rows): new for new in self._new_states if new.state.content in fresh}
        return [(new.rows, new.columns) for new in sharing.values() if new.rows is not None]

    def _placed(self, rows_df: DataFrame, places: list[_Place]) -> DataFrame:
        placing = self._intake.workspace.listed({_BATCH: "string", SLOT: "int", DEPTH: "int"}, places)
        return F.broadcast(placing).join(rows_df, _BATCH)

    def _hashes(self, slots: list[int]) -> DataFrame:
        """Return the keys, SLOT, DEPTH, PRESENT and HASH of the rows that make up the states in `slots`."""
        places, key_types, frames = self._places(slots), self._index.key_types, []
        if stored := {place.batch for place in places if place.depth is not None}:
            rows = self._intake.batches.rows("master", stored)
            frames.append(rows.select(*master_values(rows, self._index, key_types), "batch", "present", "digest"))
        for rows, columns in self._new_rows(places):
            keys = [as_todays(col(key), columns[key], kind) for key, kind in key_types.items()]
            own_hash = row_hash({name: kind for name, kind in columns.items() if name not in key_types})
            frames.append(rows.select(*keys, CONTENT, F.lit(True), own_hash))
        named = (frame.toDF(*self._keys, _BATCH, PRESENT, HASH) for frame in frames)
        return self._placed(reduce(lambda left, right: left.union(right), named), places)

    def _rows(self, slots: list[int], narrowed: Callable[[DataFrame], DataFrame] = lambda df: df) -> DataFrame:
        """Return the ledger rows that make up the states in `slots`, each whole in the struct _ROW, beside its keys."""
        places = self._places(slots)
        frames = [master_rows(rows, columns, self._keys, F.col(CONTENT)) for rows, columns in self._new_rows(places)]
        if stored := {place.batch for place in places if place.depth is not None}:
            frames.insert(0, self._intake.batches.rows("master", stored))
        own = {name: kind for frame in frames for name, kind in types_of(frame).items() if name.startswith("m_")}
        layout = {"kind": "string", "batch": "string", "present": "boolean", **own, "digest": "bigint"}
        rows = union_all(conformed(frame, layout) for frame in frames)
        packed = rows.select(
            *master_values(rows, self._index, self._index.key_types),
            F.col("batch").alias(_BATCH),
            F.struct(*[name for name in layout if name != "batch"]).alias(_ROW),
        )
        return self._placed(narrowed(packed), places)

    def _batch_rows(self, slots: list[int]) -> DataFrame:
        links = [self.links[slot] for slot in slots]
        batches = {slot: link.difference.batch for slot, link in zip(slots, links, strict=True)}
        batch = F.get(F.split(F.lit(",".join(batches.get(at, "") for at in range(max(slots) + 1))), ","), F.col(SLOT))
        identity = [*self._keys, SLOT] if len(slots) > 1 else self._keys
        changes = self._differences.where(F.col(SLOT).isin(*slots))
        differing = changes.where(F.col(CHANGE).isin(ADDED, CHANGED)).select(*cols(identity))
        count = sum(link.difference.rows for link in links)

        def narrowed(df: DataFrame) -> DataFrame:
            return df if all(link.difference.base is None for link in links) else among(df, differing, identity, count)

        has_layers = any(link.counts[REPEATED] or self._index.holds(link.state.content) for link in links)
        if len(links) == 1 and not has_layers and self._has_todays_keys(links[0].state.content):
            # This is the ordinary day: only the changed rows are hashed again.
            ((rows, columns),) = self._new_rows(self._places(slots))
            own = narrowed(rows.where(F.col(CONTENT) == links[0].state.content))
            frames = [master_rows(own, columns, self._keys, F.lit(links[0].difference.batch))]
        else:
            rows = narrowed(self._rows(slots)) if SLOT in identity else self._rows(slots, narrowed)
            if has_layers:
                rows = rows.withColumn(_COUNTS, Timeline(identity, DEPTH).is_last).where(F.col(_COUNTS))
            frames = [rows.select(batch.alias("batch"), f"{_ROW}.*")]
        if any(link.counts[REMOVED] for link in links):
            frames.append(tombstones(changes.where(F.col(CHANGE) == REMOVED), self._index.key_types, batch))
        return union_all(frames)

    def _has_todays_keys(self, content: str) -> bool:
        return self._index.key_types.items() <= self._index.contents[content].columns.items()


class Changes:
    """Differences that the source tells itself, as a feed does, so that no two states need be compared.

    `df` has the master's `columns`, CONTENT and CHANGE, with one row for each study that a content changes.
    """

    def __init__(self, intake: Intake, df: DataFrame, columns: Mapping[str, str]) -> None:
        self._intake, self._columns = intake, dict(columns)
        self.rows = intake.workspace.saved("changes", df.select(*cols(columns), CONTENT, CHANGE))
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
    depths = intake.workspace.listed({DEPTH: "int", "batch": "string"}, list(enumerate(batches)))
    values = master_values(rows, intake.index, types)
    layers = narrowed(F.broadcast(depths).join(rows, "batch").select(*values, DEPTH, F.col("present").alias(PRESENT)))
    deepest = layers.withColumn(_COUNTS, Timeline(intake.config.keys, DEPTH).is_last)
    return deepest.where(F.col(_COUNTS) & F.col(PRESENT)).select(*cols(types))
