"""Checks the ledger's chain, and compares the published tables with a replay of the whole ledger."""

import re

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.errors import InputError, MismatchError
from clinical_scd2.core.text import counted, key_text, printable
from clinical_scd2.frames.columns import START, UPDATED, cols, types_of
from clinical_scd2.frames.digests import digest
from clinical_scd2.frames.gold import gold_records
from clinical_scd2.ledger.manifest import Manifest
from clinical_scd2.ledger.records import Commit
from clinical_scd2.ledger.store import Store
from clinical_scd2.replay.replay import Replay

_ROWS_NAMED = 20


def verify(replay: Replay, seal: str | None) -> None:
    store, manifest = replay.batches.store, replay.manifest
    store.ledger.check_rows(manifest.commits)
    if seal is not None:
        sealed_commit(manifest, seal)
    replayed = replay.history(manifest.commits[-1].at)
    _compare(store, store.spec.history, replayed)
    if store.spec.gold:
        history = store.tables.read(store.spec.history)
        _compare(store, store.spec.gold, gold_records(history, store.spec, manifest.baseline))


def sealed_commit(manifest: Manifest, seal: str) -> Commit:
    """The commit that a seal, or its first 16 digits or more, names."""
    digits = seal.strip().lower()
    if not re.fullmatch(r"[0-9a-f]{16,64}", digits):
        raise InputError(f'"{seal}" is not a seal. Give the 64 digits that `scd2 close` printed, or the first 16.')
    for commit in manifest.commits:
        if commit.format > 1 and commit.sha256 and commit.sha256.startswith(digits):
            return commit
    raise MismatchError(
        f"The ledger {manifest.spec.ledger} holds no commit with the seal {digits}. If the seal is typed rightly, the "
        "ledger was rewritten or cut back since that close. Restore it from a backup."
    )


def _compare(store: Store, name: str, expected: DataFrame) -> None:
    if not store.tables.exists(name):
        raise _mismatch(name, ["the table is missing"])
    stored = store.tables.read(name)
    types = types_of(expected)
    if odd := sorted(set(types.items()) ^ set(types_of(stored).items())):
        raise _mismatch(name, [f'only one side has the column "{column}" as {kind}' for column, kind in odd])
    del types[UPDATED]
    identity = [*cols(store.spec.keys), F.col(START)]

    def weighed(df: DataFrame, weight: int) -> DataFrame:
        return df.select(*identity, digest(types).alias("_scd2_digest"), F.lit(weight).alias("_scd2_weight"))

    rows = weighed(stored, 1).union(weighed(expected, -1)).groupBy(*identity, "_scd2_digest")
    unmatched = rows.agg(F.sum("_scd2_weight").alias("_scd2_extra")).where("_scd2_extra != 0")
    extra = F.col("_scd2_extra")
    verdict = F.when(F.min(extra) > 0, "should not be there").when(F.max(extra) < 0, "is missing").otherwise("differs")
    found = unmatched.groupBy(*identity).agg(verdict).orderBy(*identity)
    if first := found.take(_ROWS_NAMED + 1):
        lines = [f'the version of "{key_text(key)}" from {start} {what}' for *key, start, what in first[:_ROWS_NAMED]]
        raise _mismatch(
            name, lines + ([f"... {counted(found.count(), 'version')} in all"] if first[_ROWS_NAMED:] else [])
        )


def _mismatch(name: str, lines: list[str]) -> MismatchError:
    listed = "".join(f"  {printable(line)}\n" for line in lines)
    return MismatchError(f"{name} differs from a replay of its ledger:\n{listed}`scd2 rebuild` repairs it.")
