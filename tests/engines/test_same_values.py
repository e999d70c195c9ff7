"""Texts, conversions, hashes and surrogate keys are equal on both engines, for each type that `auto` gives to Sail."""

import json
import random
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from pyspark.sql import functions as F

from clinical_scd2.frames.building import small_frame, union_all
from clinical_scd2.frames.columns import DAYS, START, comparable, types_of
from clinical_scd2.frames.conversion import as_text, can_convert, converted, is_lost
from clinical_scd2.frames.gold import day_of, surrogate_key
from clinical_scd2.frames.row_hashes import row_hash
from clinical_scd2.ledger.chain import rows_sha256
from clinical_scd2.storage.delta_log import FolderLog
from clinical_scd2.storage.engines.base import SAIL_READS_PARTITIONS, SAIL_TYPES
from clinical_scd2.storage.tables import DELETE, MergeSource, Tables
from support.site import slow
from support.values import TYPES, values_of

TEXTS = ["12", " 12 ", "+7", "-0.50", "1.005", "1e3", "-1.25E-2", "12.50e+1", "1.", ".5", "1,5", "x", "", "true", "no"]
TEXTS += ["2026-04-01", "2026-04-01 23:30:00", "2026-04-01T23:30:00.25+02:00", "2026-02-30", "NaN", "9" * 25]
TEXTS += [" 2026-04-01 ", "2026-04-01T10:00:00Z", "2026-4-1"]


def answers(spark, targets):
    rng = random.Random(7)
    columns = {f"c{at}": values_of(kind, rng, 120) for at, kind in enumerate(TYPES)}
    columns["c0"][: len(TEXTS)] = TEXTS
    types = dict(zip(columns, TYPES, strict=True))
    df = small_frame(spark, {"row": "int"} | types, list(zip(range(120), *columns.values(), strict=True)))
    df = df.withColumn(START, F.lit("2026-03-01").cast("date"))
    found = {"hash for the chain": rows_sha256(df.withColumn("batch", F.lit("b")), {1: ["b"]})}
    for name, kind in types.items():
        value = F.col(name)
        asked = {f"text of {kind}": as_text(value, kind), f"digest of {kind}": row_hash({name: kind})}
        if kind != "double":
            asked[f"key of {kind}"] = surrogate_key([name], date(2026, 1, 1), DAYS)
        asked[f"equality of {kind}"] = F.struct(comparable(value, kind).alias("v")).eqNullSafe(
            F.struct(comparable(-value if kind == "double" else value, kind).alias("v"))
        ) & (as_text(value, kind) != "NaN")
        if kind.startswith(("timestamp", "string")):
            asked[f"day of {kind}"] = day_of(value, kind, "Europe/Amsterdam")
        for target in (each for each in targets if each != kind and can_convert(kind, each)):
            there = as_text(converted(value, kind, target), target)
            asked[f"{kind} as {target}"] = F.when(is_lost(value, kind, target), "lost").otherwise(there)
        for row, *results in df.select(
            "row", *[each.alias(f"a{at}") for at, each in enumerate(asked.values())]
        ).collect():
            found |= {(label, row, str(columns[name][row])): each for label, each in zip(asked, results, strict=True)}
    return found


@pytest.mark.sail_only
@pytest.mark.parametrize("targets", [["string"], slow(TYPES)])
def test_each_accepted_type_gives_the_same_answers(engines, targets):
    assert set(SAIL_TYPES) <= set(TYPES)
    on_sail, on_spark = answers(engines.use("sail"), targets), answers(engines.use("spark"), targets)
    assert {case: (each, on_spark[case]) for case, each in on_sail.items() if each != on_spark[case]} == {}


@pytest.mark.both_engines
@pytest.mark.parametrize(
    ("kind", "cases"),
    [
        ("double", {12345678.9: "12345678.9", 1e7: "10000000.0", -1.5e-7: "-0.00000015", 1e16: f"1{'0' * 16}.0"}),
        ("decimal(38,18)", {Decimal(0): f"0.{'0' * 18}", Decimal("1e-9"): "0.000000001000000000"}),
        (
            "timestamp",  # both are half past two in Amsterdam
            {
                datetime(2026, 10, 25, 0, 30, tzinfo=UTC): "2026-10-25 00:30:00+00:00",
                datetime(2026, 10, 25, 1, 30, 0, 250000, tzinfo=UTC): "2026-10-25 01:30:00.25+00:00",
            },
        ),
    ],
)
def test_text_is_plain_casts_back_and_ignores_the_session(spark, kind, cases):
    odd = {"spark.sql.session.timeZone": "Europe/Amsterdam", "spark.sql.ansi.enabled": "false"}
    usual = {name: spark.conf.get(name) for name in odd}
    try:
        for name, value in odd.items():
            spark.conf.set(name, value)
        text = as_text(F.col("v"), kind)
        df = small_frame(spark, {"v": kind}, [[value] for value in cases])
        rows = df.select(text.alias("text"), (converted(text, "string", kind) == F.col("v")).alias("back")).collect()
    finally:
        for name, value in usual.items():
            spark.conf.set(name, value)
    assert [tuple(row) for row in rows] == [(each, True) for each in cases.values()]


@pytest.mark.both_engines
def test_a_union_has_each_column_in_the_widest_of_its_types(spark):
    narrow = small_frame(spark, {"a": "int"}, [[1]]).withColumn("b", F.lit(None))
    wide = small_frame(spark, {"c": "date", "b": "string", "a": "bigint"}, [[date(2026, 1, 2), "x", 2**40]])
    both = union_all([narrow, wide])
    assert types_of(both) == {"a": "bigint", "b": "string", "c": "date"}
    assert sorted(map(tuple, both.collect())) == [(1, None, None), (2**40, "x", date(2026, 1, 2))]


@pytest.mark.slow
@pytest.mark.sail_only
@pytest.mark.parametrize(("writer", "reader"), [("sail", "spark"), ("spark", "sail"), ("sail", "sail")])
def test_a_files_statistics_never_hide_its_least_or_greatest_value(engines, tmp_path, writer, reader):
    rng, types = random.Random(3), {f"c{at}": kind for at, kind in enumerate(TYPES)}
    columns = [[each for each in values_of(kind, rng, 40) if each is not None and each == each][:30] for kind in TYPES]
    columns[0] = [f"{'é' * 70}{at}😀" for at in range(30)]
    spark = engines.use(writer)
    Tables(spark, tmp_path).create("t", small_frame(spark, types, list(zip(*columns, strict=True))), {})
    table = Tables(engines.use(reader), tmp_path).read("t")
    for (name, kind), values in zip(types.items(), columns, strict=True):
        for value in (min(values), max(values)):
            wanted = F.lit(f"{value:f}" if isinstance(value, Decimal) else str(value)).cast(kind)
            assert table.where(F.col(name) == wanted).select(name).collect(), (kind, value)


@pytest.mark.sail_only
@pytest.mark.parametrize("writer", ["sail", slow("spark")])
def test_a_long_decimal_that_fills_a_file_is_read_and_merged_exactly_on_sail(engines, tmp_path, writer):
    types = {
        "id": "int",
        "cents": "decimal(18,2)",
        "fine": "decimal(38,18)",
        "whole": "decimal(38,0)",
        "note": "string",
    }
    numbers = Decimal("1234567890123456.78"), Decimal("1.000000000000000001"), Decimal(10**30 + 1)
    rows = [(1, *numbers, "old"), (2, *numbers, "old")]
    spark = engines.use(writer)
    Tables(spark, tmp_path).create("t", small_frame(spark, types, rows), {})
    tables = Tables(engines.use("sail"), tmp_path)
    assert sorted(map(tuple, tables.read("t").collect())) == rows

    change = small_frame(tables.spark, types | {DELETE: "boolean"}, [(2, *numbers, "new", False)])
    tables.merge("t", MergeSource(change), ["id"])

    assert tables.data_commits_after("t", 0)[1] == 1
    assert sorted(map(tuple, Tables(engines.use(writer), tmp_path).read("t").collect())) == [
        rows[0],
        (2, *numbers, "new"),
    ]


@pytest.mark.sail_only
def test_a_long_decimal_is_merged_exactly_beside_a_deletion_vector(engines, tmp_path):
    spark, types, long = engines.use("spark"), {"id": "int", "amount": "decimal(38,0)"}, Decimal(10**30 + 1)
    tables = Tables(spark, tmp_path)
    rows = small_frame(spark, types, [(at, long) for at in range(3)]).coalesce(1)
    tables.create("t", rows, {"delta.enableDeletionVectors": "true"})
    spark.sql(f"DELETE FROM {tables.sql_name('t')} WHERE id = 0")
    assert [bool(file.get("deletionVector")) for file in FolderLog(tmp_path / "t").files] == [True]

    tables = Tables(engines.use("sail"), tmp_path)
    change = small_frame(tables.spark, types | {DELETE: "boolean"}, [(1, long, True)])
    tables.merge("t", MergeSource(change), ["id", "amount"])

    assert tables.data_commits_after("t", 1)[1] == 1
    for engine in ("sail", "spark"):
        assert list(map(tuple, Tables(engines.use(engine), tmp_path).read("t").collect())) == [(2, long)]


@pytest.mark.sail_only
def test_compaction_on_sail_keeps_each_value_that_either_engine_wrote(engines, tmp_path):
    rng, types = random.Random(4), {f"c{at}": kind for at, kind in enumerate(TYPES)}

    def texts(engine):
        table = Tables(engines.use(engine), tmp_path).read("t")
        return sorted(map(str, table.select(*[F.col(name).cast("string") for name in types]).collect()))

    for engine in ("spark", "sail"):
        rows = list(zip(*[values_of(kind, rng, 30) for kind in TYPES], strict=True))
        Tables(engines.use(engine), tmp_path).append("t", small_frame(engines.use(engine), types, rows), {})
    before = texts("sail"), texts("spark")

    Tables(engines.use("sail"), tmp_path).compact("t")

    [file] = FolderLog(tmp_path / "t").files
    assert not json.loads(file["stats"])["minValues"]  # deltalake's would be rounded
    assert (texts("sail"), texts("spark")) == before


@pytest.mark.slow
@pytest.mark.sail_only
def test_a_partitioned_table_is_read_alike(engines, tmp_path):
    types = {"text": "string", "row": "int", "day": "date", "number": "bigint", "small": "int", "flag": "boolean"}
    texts = ["A", "a", "a b", "50%", "%20", "a/b=c", "é#?", "007", "a+b", " x ", "null", None]
    days, numbers = [date(2026, 4, 1), date(9999, 12, 31), None], [0, -(2**63), 2**63 - 1, None]
    rows = [
        (text, at, days[at % 3], numbers[at % 4], [-1, None][at % 2], [True, False, None][at % 3])
        for at, text in enumerate(texts)
    ]
    partitions = [name for name in types if name != "row"]
    assert {types[name] for name in partitions} == set(SAIL_READS_PARTITIONS)
    df = small_frame(engines.use("spark"), types, rows)
    df.write.format("delta").partitionBy(*partitions).save(str(tmp_path / "t"))

    for engine in ("spark", "sail"):
        table = Tables(engines.use(engine), tmp_path).read("t", 0)
        assert list(types_of(table).items()) == list(types.items())
        assert list(map(tuple, table.orderBy("row").collect())) == rows
        assert table.where("text = '50%' OR number IS NULL").count() == 3
