"""Stores each state as the rows by which it differs from the state before it, and counts what it finds."""

from collections import Counter
from dataclasses import dataclass

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from clinical_scd2.frames.columns import PRESENT, col, cols, master_columns, types_of
from clinical_scd2.frames.conversion import conformed
from clinical_scd2.frames.digests import (
    ADDED,
    CHANGE,
    CHANGED,
    DEPTH,
    DIGEST,
    REMOVED,
    REPEATED,
    SLOT,
    differences,
)
from clinical_scd2.frames.joins import broadcast_if_small, join_on, union_all
from clinical_scd2.frames.literals import small_frame
from clinical_scd2.intake.context import Draft
from clinical_scd2.intake.master.candidates import CONTENT, Offer
from clinical_scd2.ledger.manifest import Manifest
from clinical_scd2.ledger.pending import WholeVersion
from clinical_scd2.ledger.records import Encoding, State
from clinical_scd2.ledger.rows import master_rows, master_values, of_batches, tombstones

EMPTY_KEY = "empty key"
_ROW = "_scd2_stored"


@dataclass(frozen=True)
class Link:
    """A state whose difference from its predecessor is not in the ledger yet."""

    state: State
    encoding: Encoding
    counts: Counter[str]


class Encoder:
    """For one trial order of the states. A late state makes two links: its own and its successor's."""

    def __init__(self, draft: Draft, trial: Manifest, offer: Offer) -> None:
        self._draft, self._trial, self._offer = draft, trial, offer
        self._keys = draft.spec.keys
        self.links: dict[int, Link] = {}
        known = set(trial.encodings)
        for slot, (state, base) in enumerate(trial.links):
            if state.content != base and (state.content, base) not in known:
                known.add((state.content, base))
                self.links[slot] = Link(state, Encoding(content=state.content, base=base), Counter())
        if self.links:
            self._differences = self._compare()

    def studies_with(self, slot: int, change: str, most: int) -> DataFrame:
        found = self._differences.where((F.col(SLOT) == slot) & (F.col(CHANGE) == change))
        return found.select(*cols(self._keys)).distinct().orderBy(*cols(self._keys)).limit(most)

    def stage(self) -> None:
        """Puts the links' rows into the draft."""
        draft, copied = self._draft, []
        for slot, link in self.links.items():
            link.encoding.removed = link.counts[REMOVED]
            link.encoding.rows = link.counts[ADDED] + link.counts[CHANGED] + link.counts[REMOVED]
            is_new = not self._trial.holds(link.state.content)
            if link.encoding.base is None and is_new and link.state.version is not None and not link.counts[REPEATED]:
                names = list(self._trial.contents[link.state.content].columns)
                draft.pending.versions.append(
                    WholeVersion(batch=link.encoding.batch, version=link.state.version, names=names)
                )
            elif link.encoding.rows:
                copied.append(slot)
        if copied:
            draft.pending.parts.append(draft.workspace.save("master", self._batch_rows(copied)))

    def _compare(self) -> DataFrame:
        slots = sorted({near for slot in self.links for near in (slot - 1, slot) if near >= 0})
        digests = self._rows(slots).select(*cols(self._keys), SLOT, DEPTH, PRESENT, DIGEST)
        workspace = self._draft.workspace
        found = workspace.read(workspace.save("differences", differences(digests, self._keys, list(self.links))))
        is_empty = F.array_contains(
            F.array(*[F.coalesce(F.trim(key.cast("string")) == "", F.lit(True)) for key in cols(self._keys)]), True
        )
        change = F.when(is_empty, EMPTY_KEY).otherwise(F.col(CHANGE)).alias(CHANGE)
        # The state after one with an empty key is not to blame for dropping that row.
        counted = found.where(~(is_empty & (F.col(CHANGE) == REMOVED)))
        for slot, kind, count in counted.groupBy(SLOT, change).count().collect():
            self.links[slot].counts[kind] = count
        return found

    def _rows(self, slots: list[int]) -> DataFrame:
        """The ledger rows that make up the states in `slots`, each whole in the struct _ROW, beside its keys."""
        draft, trial = self._draft, self._trial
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
            frames.append(of_batches(draft.rows(), "master", stored))
        for df, contents in self._offer.frames:
            if fresh.intersection(contents):
                columns = {name: kind for name, kind in types_of(df).items() if name in master_columns(df)}
                frames.append(master_rows(df, columns, self._keys, F.col(CONTENT)))
        own = {name: kind for frame in frames for name, kind in types_of(frame).items() if name.startswith("m_")}
        layout = {"kind": "string", "batch": "string", "present": "boolean", **own, "digest": "bigint"}
        rows = union_all(conformed(frame, layout) for frame in frames)
        placing = small_frame(draft.store.spark, {"batch": "string", SLOT: "int", DEPTH: "int"}, places)
        return rows.join(F.broadcast(placing), "batch").select(
            *master_values(rows, self._trial, self._trial.key_types),
            SLOT,
            DEPTH,
            F.col("present").alias(PRESENT),
            F.col("digest").alias(DIGEST),
            F.struct(*rows.drop("batch").columns).alias(_ROW),
        )

    def _batch_rows(self, slots: list[int]) -> DataFrame:
        links = [self.links[slot] for slot in slots]
        batches = {slot: link.encoding.batch for slot, link in zip(slots, links, strict=True)}
        batch = F.split(F.lit(",".join(batches.get(slot, "") for slot in range(max(slots) + 1))), ",")[F.col(SLOT)]
        # A join on the keys alone runs before the wide rows are hashed and packed.
        identity = [*self._keys, SLOT] if len(slots) > 1 else self._keys
        changes = self._differences.where(F.col(SLOT).isin(*slots))
        differing = changes.where(F.col(CHANGE).isin(ADDED, CHANGED)).select(*cols(identity))
        count = sum(link.encoding.rows for link in links)
        rows = join_on(self._rows(slots), broadcast_if_small(differing, count), identity, "left_semi")
        if any(link.counts[REPEATED] or self._trial.holds(link.state.content) for link in links):
            deepest_first = Window.partitionBy(*cols(identity)).orderBy(F.desc(DEPTH))
            rows = rows.withColumn("_scd2_rank", F.row_number().over(deepest_first)).where(col("_scd2_rank") == 1)
        frames = [rows.select(batch.alias("batch"), f"{_ROW}.*")]
        if any(link.counts[REMOVED] for link in links):
            frames.append(tombstones(changes.where(F.col(CHANGE) == REMOVED), self._trial.key_types, batch))
        return union_all(frames)
