"""Finds studies by their keys, as people type them or as a short list."""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import and_

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.edit import Key
from clinical_scd2.frames.columns import col, data_type, quoted
from clinical_scd2.frames.conversion import as_text, converted, try_cast


def key_texts(key_types: Mapping[str, str]) -> Column:
    return F.array(*[as_text(col(key), kind) for key, kind in key_types.items()])


def is_one_of(key_types: Mapping[str, str], studies: Sequence[Key]) -> Column:
    """Tell whether a row is of one of a few studies. An engine can skip most of a large table by this."""
    if not studies:
        return F.lit(False)
    conditions = []
    for at, (key, kind) in enumerate(key_types.items()):
        first, *others = (F.lit(text).cast(data_type(kind)) for text in sorted({study[at] for study in studies}))
        # After `=`, Sail takes the key for a constant, and then plans some sorts that it refuses to run.
        conditions.append(col(key).isin(first, *others) if others else col(key).eqNullSafe(first))
    if len(key_types) > 1:  # the parts must also belong together
        spelled = F.concat_ws(" ", *[F.hex(as_text(col(key), kind)) for key, kind in key_types.items()])
        conditions.append(spelled.isin([" ".join(part.encode().hex().upper() for part in key) for key in studies]))
    return reduce(and_, conditions)


def may_be_one_of(key_types: Mapping[str, str], studies: Sequence[Key], table: str) -> str:
    """Return SQL that a MERGE can skip files by. The keys are in hexadecimal, so that none can end a literal."""
    lists = {
        quoted(key): ", ".join(f"CAST(CAST(X'{study[at].encode().hex()}' AS string) AS {kind})" for study in studies)
        for at, (key, kind) in enumerate(key_types.items())
    }
    return " AND ".join(f"{table}{name} IN ({listed})" for name, listed in lists.items()) if studies else "false"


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
