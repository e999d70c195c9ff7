"""Finds studies by their keys, as people type them or as a short list."""

from collections.abc import Mapping, Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.frames.columns import col, quoted
from clinical_scd2.frames.conversion import as_text, converted, try_cast


def key_texts(key_types: Mapping[str, str]) -> Column:
    return F.array(*[as_text(col(key), kind) for key, kind in key_types.items()])


def is_one_of(key_types: Mapping[str, str], studies: Sequence[Sequence[str]], table: str = "") -> str:
    """Return SQL that picks a few studies. Their keys come in hexadecimal, so that none can end a literal."""
    if not studies:
        return "false"
    names = [f"{table}{quoted(key)}" for key in key_types]
    rows = [
        [f"CAST(CAST(X'{text}' AS string) AS {kind})" for kind, text in zip(key_types.values(), study, strict=True)]
        for study in studies
    ]
    # IN is one lookup for each row, and comes first. Only a key of several columns needs the slower OR as well.
    conditions = [f"{name} IN ({', '.join(row[at] for row in rows)})" for at, name in enumerate(names)]
    if len(names) > 1:
        conditions.append(" OR ".join(" AND ".join(map("{} = {}".format, names, row)) for row in rows))
    return " AND ".join(f"({condition})" for condition in conditions)


def matching_studies(studies_df: DataFrame, typed_df: DataFrame, key_types: Mapping[str, str]) -> DataFrame:
    """Pair `typed` keys with each `study` that they match, ignoring case and outer spaces. Both are lists of text."""
    typed = [converted(F.col("typed")[at], "string", kind) for at, kind in enumerate(key_types.values())]
    wanted = typed_df.select("typed", _caseless(typed).alias("caseless"))
    known = studies_df.select(
        key_texts(key_types).alias("study"), _caseless(list(map(col, key_types))).alias("caseless")
    )
    return known.join(F.broadcast(wanted), "caseless").select("typed", "study").distinct()


def nearest_studies(studies_df: DataFrame, typed_df: DataFrame, key_types: Mapping[str, str]) -> DataFrame:
    """Pair each `typed` key with the `study` that is fewest keystrokes from it."""
    pairs = studies_df.select(key_texts(key_types).alias("study")).crossJoin(F.broadcast(typed_df))
    distance = F.levenshtein(F.lower(F.array_join("typed", "\t")), F.lower(F.array_join("study", "\t")))
    return pairs.groupBy("typed").agg(F.min(F.struct(distance, "study"))["study"].alias("study"))


def _caseless(parts: list[Column]) -> Column:
    return F.concat_ws("\x1f", *[F.lower(F.trim(try_cast(part, "string"))) for part in parts])
