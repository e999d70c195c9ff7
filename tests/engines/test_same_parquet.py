"""Arrays, partitions and INT96 instants give Spark's results on Sail."""

import random
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

from clinical_scd2.frames.columns import UPDATED, col, types_of
from clinical_scd2.frames.conversion import any_as_text
from clinical_scd2.frames.row_hashes import row_hash
from clinical_scd2.ledger.chain import rows_sha256
from clinical_scd2.storage.engines.base import SAIL_CARRIES
from clinical_scd2.storage.tables import Tables
from clinical_scd2.storage.workspace import _arrow_type
from support.site import Site, april, slow
from support.values import values_of

pytestmark = pytest.mark.sail_only
NULL = "__HIVE_DEFAULT_PARTITION__"
CONTROLS = [f"{chr(code)}\\{chr(code)}{chr(code)}\\u{code:04x}" for code in (*range(32), 127, 0x2028)]


def write(path, columns, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)
    return path


def carried(rng, rows):
    """An array of each type that Sail carries."""

    def leaves(kind):
        if kind == "binary":
            return [None, b"", *(rng.randbytes(rng.randrange(99)) for _ in range(rows - 2))]
        return values_of(kind, rng, rows)

    columns = {"marks": pa.array([rng.sample(CONTROLS, 9) for _ in range(rows)])}
    for kind in SAIL_CARRIES:
        values = leaves(kind)
        lists = [None, [], [None], *([each, rng.choice(values)] for each in values[3:])]
        columns[f"{kind}s"] = pa.array(lists, pa.list_(_arrow_type(kind)))
    return columns


def texts(df, *left_out):
    kept = {name: kind for name, kind in types_of(df).items() if name not in left_out}
    rows = df.select(*[any_as_text(col(name), kind).alias(name) for name, kind in kept.items()]).collect()
    return list(kept.items()), sorted(map(tuple, rows), key=str)


def test_carried_values_have_the_same_texts_and_hashes(engines, tmp_path):
    write(tmp_path / "t" / "0.parquet", carried(random.Random(1), 60))

    def answers(engine):
        df = Tables(engines.use(engine), tmp_path).read("t")
        chained = rows_sha256(df.withColumn("batch", F.lit("b")), {1: ["b"]})
        return texts(df.withColumn("digest", row_hash(types_of(df)))), chained

    assert answers("sail") == answers("spark")


@pytest.mark.parametrize(
    ("order", "name"),
    [
        (["sail"] * 4, "phase"),
        slow(["sail", "spark", "sail", "spark"], "study phase"),  # this name needs column mapping
    ],
)
def test_a_history_carries_them_also_when_they_widen(engines, tmp_path, order, name):
    rng, settings = random.Random(2), {"gold": "p.gold", "log": "p.log"}
    states = {}
    for day in (1, 5, 9):
        columns = {"id": [f"S-{at}" for at in range(12)], "budget": [at * (at % 2 or day) for at in range(12)]}
        counts = pa.array([[day]] * 12, pa.list_(pa.field("n", pa.int64() if day == 9 else pa.int32(), nullable=False)))
        tags = pa.array([["a"]] * 12, pa.large_list(pa.large_string()))
        columns |= {"status": ["A"] * 12, name: ["I"] * 12, "counts": counts, "tags": tags}
        states[day] = columns | carried(rng, 12)
    exports = {day: write(tmp_path / f"m_{april(day)}.parquet", columns) for day, columns in states.items()}

    def send(site):
        site.workbook("a_2026-04-12.csv", ("id", "budget"), ("S-1", 7))
        site.dim.run(april(20))

    steps = [*(lambda site, day=day: site.dim.load(exports[day]) for day in (1, 9, 5)), send]
    for engine, step in zip(order, steps, strict=True):
        step(site := Site(engines.use(engine), tmp_path / "home", master=None, **settings))
    site = Site(engines.use("sail"), site.home, master=None, **settings)
    site.dim.verify()
    assert len(texts(site.table("p.history"), UPDATED)[1]) == 12 + 2 * 5 + 1
    assert site.dim.diff(april(1), april(5)).where("column = 'counts' AND new = '[5]'").count() == 12
    assert site.dim.history().where("array_contains(tags, 'a') AND dates IS NULL").count() == 1
    for day, columns in states.items():
        names = [each for each in columns if each != "budget"]
        found = site.dim.history(as_of=april(day)).toArrow().to_pylist()
        expected = pa.table(columns).to_pylist()
        for own, row in zip(sorted(found, key=lambda row: int(row["id"][2:])), expected, strict=True):
            assert [own[each] for each in names] == [row[each] for each in names]


def test_partitions_and_int96_instants_are_read_alike(engines, tmp_path):
    partitions = {
        "month": ["04", "-1", NULL],
        "big": ["1", "3000000000"],
        "day": ["2026-04-01", "9999-12-31", NULL],
        "period": ["2026-04", "2026-Q1"],
        "flag": ["true", "false"],
        "area": ["007", "A", "1.50", "2026-04-01", "a%20b%2F%C3%A9", "é", "a+b%", "null", "a=b", NULL],
    }
    instants = [datetime(year, 12, 30, 1, 2, 3, 5, UTC) for year in (1900, 2026, 9999)]
    for at in range(10):
        folders = [f"{name}={values[at % len(values)]}" for name, values in partitions.items()]
        columns = {"id": [f"S-{at}"], "budget": [at], "status": ["A"], "seen": [instants[at % 3]]}
        path = tmp_path.joinpath("m_2026-04-01", *folders, "part-0.parquet")
        write(path, columns, use_deprecated_int96_timestamps=True, store_schema=False)

    def read(engine):
        return texts(Tables(engines.use(engine), tmp_path).read("m_2026-04-01"))

    site = Site(engines.use("sail"), tmp_path / "home", master=None, types=None)
    site.dim.load(tmp_path / "m_2026-04-01")
    loaded = texts(site.dim.history().select("id", "budget", "status", "seen", *partitions))
    assert loaded == read("sail") == read("spark")
