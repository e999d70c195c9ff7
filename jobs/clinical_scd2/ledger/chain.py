"""Chains the commits: the SHA-256 of each covers its record, its rows and the commit before."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.errors import MismatchError
from clinical_scd2.core.types import FLOATS, scale_of
from clinical_scd2.frames.building import small_frame
from clinical_scd2.frames.columns import JSON_RESPELLINGS, types_of
from clinical_scd2.ledger.records import Commit

_BUCKET_DIGITS = 3
_TAG_DIGITS = 8  # the hash of name and type that ends a master column's stored name
_SCALE_WITHOUT_EXPONENT = 6
_MICROSECONDS = "'yyyy-MM-dd HH:mm:ss.SSSSSS'"
_TO_JSON = f"map('timeZone', 'UTC', 'timestampFormat', {_MICROSECONDS}, 'timestampNTZFormat', {_MICROSECONDS})"


class BrokenChainError(MismatchError):
    def __init__(self, ledger: str, commit: Commit, what: str) -> None:
        super().__init__(
            f"The chain of the ledger {ledger} is broken at commit {commit.sequence} "
            f"({commit.command} by {commit.by}, {commit.at:%Y-%m-%d %H:%M} UTC): {what}. "
            "Nothing changed. `scd2 restore` puts a backup back."
        )


def text_sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def record_sha256(record: str, commit: Commit, before: Commit | None) -> str:
    """Return a commit's hash. A record of format 1 does not name the one before, so that hash is put in front."""
    return text_sha256(f"{before.sha256 if before else ''}{record}" if commit.format == 1 else record)


def covered_batches(commit: Commit, earlier: Sequence[Commit]) -> list[str]:
    """Return the batches that a commit's hash covers: its own, and all earlier ones if it begins the chain."""
    unchained = earlier if earlier and earlier[-1].format == 1 else ()
    return [batch for covered in (*unchained, commit) for batch in covered.batches]


def rows_sha256(rows_df: DataFrame, batches: Mapping[int, Iterable[str]]) -> dict[int, str]:
    """Return, by commit number, the hash of the rows in its `batches`, in whatever order and files they lie.

    The rows' hashes are sorted and hashed in 4,096 buckets, and then the buckets' hashes are.
    """
    owners = [(batch, sequence) for sequence, own in batches.items() for batch in own]
    if not owners:
        return dict.fromkeys(batches, text_sha256(""))
    fields = ", ".join(_field(name, kind) for name, kind in sorted(types_of(rows_df).items()))
    hashes = rows_df.selectExpr("batch", f"sha2(concat_ws('|', {fields}), 256) AS hash")
    owned = F.broadcast(small_frame(rows_df.sparkSession, {"batch": "string", "n": "int"}, owners)).join(
        hashes, "batch"
    )
    # Every row's hash is held at once, so it is held as bytes. Those sort as their digits do.
    in_order = F.transform(F.sort_array(F.collect_list(F.unhex("hash"))), lambda each: F.lower(F.hex(each)))
    of_all = F.sha2(F.array_join(in_order, ""), 256).alias("hash")
    buckets = owned.groupBy(F.substring("hash", 1, _BUCKET_DIGITS), "n").agg(of_all)
    return dict.fromkeys(batches, text_sha256("")) | dict(map(tuple, buckets.groupBy("n").agg(of_all).collect()))


def _field(name: str, kind: str) -> str:
    """Return SQL for `tag=text`. It is NULL for NULL, and then left out, so that later columns change no hash.

    This is part of the format: the text is the same on every engine and under every setting, for ever.
    """
    tag = name[-_TAG_DIGITS:] if name.startswith("m_") else name
    return f"concat('{tag}=', {_text(f'`{name}`', kind)})"


def _text(column: str, kind: str) -> str:
    def with_length(text: str) -> str:
        return f"concat(CAST(octet_length({text}) AS string), ':', {text})"

    if kind == "string":
        return with_length(column)
    if column == "`keys`":
        return f"array_join(transform(keys, part -> {with_length('part')}), '')"
    if kind == "binary":
        return f"sha2({column}, 256)"
    if kind == "timestamp":
        return f"CAST(unix_micros({column}) AS string)"
    if kind in FLOATS:  # engines spell them differently, and no two of them share this hash
        return f"IF({column} IS NULL, NULL, CAST(xxhash64({column}) AS string))"
    if kind.startswith("decimal") and scale_of(kind) > _SCALE_WITHOUT_EXPONENT:
        # Without ANSI mode Spark writes a tiny decimal with an exponent.
        shifted = f"CAST(try_cast({column} AS decimal(36,35)) + CAST(2 AS decimal(36,35)) AS string)"
        is_tiny = f"{column} > -0.000001 AND {column} < 0.000001"  # Spark's abs rounds to 34 digits, and may overflow
        return f"IF({is_tiny}, concat('~', {shifted}), CAST({column} AS string))"
    if kind.startswith(("array", "map", "struct", "variant")):
        text = f"to_json({column}, {_TO_JSON})"
        for old, new in JSON_RESPELLINGS:
            text = f"replace({text}, CAST(X'{old.encode().hex()}' AS string), CAST(X'{new.encode().hex()}' AS string))"
        return with_length(text)
    return f"CAST({column} AS string)"
