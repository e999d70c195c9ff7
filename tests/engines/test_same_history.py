"""One seeded story, over every column type that `auto` gives to Sail, ends alike whichever engine takes each step."""

import random
import subprocess
import sys
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clinical_scd2.frames.columns import UPDATED, col, types_of
from clinical_scd2.frames.conversion import as_text
from clinical_scd2.storage.delta_log import FolderLog
from clinical_scd2.storage.workspace import write_parquet
from support.site import Site, april, slow
from support.values import TYPES, values_of

pytestmark = pytest.mark.sail_only
COLUMNS = {f"c{at}": kind for at, kind in enumerate(TYPES)}
AMOUNTS = [name for name, kind in COLUMNS.items() if kind in ("double", "decimal(18,2)", "bigint")]
SETTINGS = {"compare_cols": "*", "additive_cols": AMOUNTS, "types": None, "gold": "p.gold", "log": "p.log"}
STUDIES = 30


def story(seed):
    rng = random.Random(seed)

    def fresh():
        values = {name: values_of(kind, rng, STUDIES) for name, kind in COLUMNS.items()}
        for name in AMOUNTS:  # room to add to
            cents = [Decimal(rng.randrange(-(10**13), 10**13)).scaleb(-2) for _ in range(STUDIES)]
            values[name] = list(map({"double": float, "bigint": int}.get(COLUMNS[name], Decimal), cents))
        return [[f"S-{at}", *row] for at, row in enumerate(zip(*values.values(), strict=True))]

    first = fresh()
    second = [
        [rng.choice([old, old, new]) for old, new in zip(*rows, strict=True)]
        for rows in zip(first, fresh(), strict=True)
    ]
    edits = [
        (
            f"S-{at}",
            *(
                rng.randrange(1, 10**6) if COLUMNS[name] == "bigint" else rng.randrange(1, 10**6) / 100
                for name in AMOUNTS
            ),
            "set",
        )
        for at in range(8)
    ]

    def export(site, day, rows):
        path = site.home / f"master_{april(day)}.parquet"
        write_parquet(path, {"id": "string"} | COLUMNS, rows)
        return path

    def send(site, rows):
        site.workbook("a_2026-04-12.csv", ("id", *AMOUNTS, "c0"), *rows)
        site.dim.run(april(20))

    return [
        lambda site: site.dim.load([export(site, 1, first[:-1]), export(site, 9, second[1:])], allow_removals=True),
        lambda site: send(site, edits[1:]),
        lambda site: site.dim.load(export(site, 5, first), allow_removals=True),
        lambda site: send(site, edits[1:5]),
    ]


def outcome(engines, home, seed, order):
    for engine, step in zip(order, story(seed), strict=True):
        site = Site(engines.use(engine), home, **SETTINGS)
        step(site)
    site = Site(engines.use("sail"), home, **SETTINGS)
    site.dim.verify()

    def texts(df, *left_out):
        kept = {name: kind for name, kind in types_of(df).items() if name not in left_out}
        rows = df.select(*[as_text(col(name), kind).alias(name) for name, kind in kept.items()]).collect()
        return kept, sorted(map(tuple, rows), key=str)

    ledger = site.table("p.history_ledger").where("kind = 'master'")
    return {
        "history": texts(site.table("p.history"), UPDATED),
        "gold": texts(site.table("p.gold"), UPDATED),
        "log": texts(site.table("p.log"), "recorded_at", "withdrawn_at"),
        "digests": texts(ledger.select("digest", "present")),
    }


@pytest.mark.parametrize(
    ("seed", "order"),
    [(1, ["sail", "spark", "sail", "sail"]), slow(2, ["spark"] * 4), slow(3, ["spark", "sail", "spark", "sail"])],
)
def test_histories_logs_digests_and_keys_are_equal(engines, tmp_path, seed, order):
    on_sail = outcome(engines, tmp_path / "sail", seed, ["sail"] * 4)
    assert len(on_sail["history"][1]) > STUDIES + 20
    assert outcome(engines, tmp_path / "mixed", seed, order) == on_sail


@pytest.mark.slow
def test_parquet_from_other_writers_is_read_alike(engines, tmp_path):
    """Spark stores timestamps as INT96, and Polars its text as large strings."""
    spark = engines.use("spark")
    spark.sql("SELECT 'S-1' id, 1 budget, 'A' status, TIMESTAMP'9999-12-30 01:02:03.5' at").write.parquet(
        str(tmp_path / "a_2026-04-01.parquet")
    )
    columns = {"id": pa.array(["S-1"], pa.large_string()), "budget": [2], "status": ["B"]}
    pq.write_table(
        pa.table(columns | {"at": pa.array([1], pa.timestamp("ms", "Asia/Tokyo"))}), tmp_path / "b_2026-04-02.parquet"
    )
    found = []
    for engine in ("sail", "spark"):
        site = Site(engines.use(engine), tmp_path / engine)
        site.dim.load(sorted(tmp_path.glob("*.parquet")))
        digests = site.table("p.history_ledger").where("kind = 'master'").select("digest").collect()
        found.append((site.dim.history().dtypes, site.history("id", "budget", "status", "at"), sorted(digests)))
    assert found[0] == found[1]


@pytest.mark.slow
def test_a_store_stays_compact_over_200_runs_on_sail(engines, tmp_path):
    site = Site(engines.use("sail"), tmp_path, gold="p.gold")
    for run in range(200):
        day = april(1).replace(month=4 + run // 28, day=1 + run % 28)
        site.dim.load(site.export(day, [(f"S-{at}", run * (at == run % 5), "A") for at in range(5)]))
    files = {name: len(FolderLog(site.folder(f"p.{name}")).files) for name in ("history", "gold", "history_ledger")}
    assert max(files.values()) <= 2 * 16 + 4, files
    Site(engines.use("spark"), tmp_path, gold="p.gold").dim.verify()


@pytest.mark.slow
def test_spark_starts_beside_sail_and_both_go_on(site):
    site.dim.load(site.export(april(1), [("S-1", 1, "A")]))
    script = """
import sys
from pyspark.sql import functions as F
from clinical_scd2 import Dimension, local_session
from clinical_scd2.runtime.sail import is_sail, sail_session
first = Dimension.open(*sys.argv[1:], sail_session())
spark = local_session()
second = Dimension.open(*sys.argv[1:], spark)
assert not is_sail(spark) and local_session() is spark
print([each.history().agg(F.sum("budget")).collect()[0][0] for each in (first, second, first)])
"""
    done = subprocess.run(
        [sys.executable, "-c", script, site.config, site.home], capture_output=True, text=True, timeout=300
    )
    assert done.stdout == "[1, 1, 1]\n", done.stderr


@pytest.mark.slow
def test_sail_reads_a_master_that_uses_deltas_features(engines, tmp_path):
    site = Site(engines.use("spark"), tmp_path, log="p.log")
    site.spark.sql(f"""
        CREATE TABLE {site.tables.sql_name("p.master")}
        (id varchar(9) NOT NULL, cost int COMMENT 'in euros', status string, `first day` date COMMENT 'planned')
        USING delta TBLPROPERTIES ('delta.columnMapping.mode' = 'name', 'delta.enableDeletionVectors' = 'true')
    """)
    site.sql("INSERT INTO $table SELECT 'S-' || id, id, 'A', DATE'2026-01-01' FROM range(1, 4, 1, 1)", "p.master")
    site.sql("ALTER TABLE $table RENAME COLUMN cost TO budget", "p.master")
    site.sql("DELETE FROM $table WHERE id = 'S-2'", "p.master")
    Site(engines.use("sail"), tmp_path, log="p.log").dim.run()

    site = Site(engines.use("spark"), tmp_path, log="p.log")
    site.dim.verify()
    assert [row[:3] for row in site.history()] == [("S-1", 1, "A"), ("S-3", 3, "A")]
    assert all(field.nullable and not field.metadata for field in site.table("p.history_ledger").schema)
