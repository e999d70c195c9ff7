"""Spark's constraint propagation can take 2^columns steps to plan a query. With 60 columns, that would never end."""

import pytest

from clinical_scd2 import add_scd2_metadata, apply_scd2, apply_workbook
from support.site import OPEN, april

HEADER = ("id", "budget", "status", *(f"c{at}" for at in range(57)))
SCHEMA = ", ".join(f"{name} {'int' if name == 'budget' else 'string'}" for name in HEADER)


@pytest.fixture(autouse=True)
def _as_on_a_cluster(spark):
    spark.conf.set("spark.sql.constraintPropagation.enabled", "true")
    yield
    spark.conf.set("spark.sql.constraintPropagation.enabled", "false")


def row(key, budget):
    return (key, budget, "A", *["x"] * 57)


def joined_with_itself(df):
    return df.join(df.select("id").distinct(), "id").where("budget > 0").count()


@pytest.mark.slow
@pytest.mark.spark_only
def test_the_ledgers_plans(site):
    site.configure(compare_cols="*", gold="p.gold")
    site.write_table([row("S-1", 1), row("S-2", 2)], SCHEMA)
    site.workbook("a_2026-04-05.csv", ("id", "budget"), ("S-1", 10))
    site.dim.run()
    site.dim.load(site.export(april(1), [row("S-1", 1), row("S-2", 3)], HEADER))
    site.dim.verify()
    assert site.history("id", "budget")[:2] == [("S-1", 1, "01-01", "04-05"), ("S-1", 11, "04-05", OPEN)]
    assert joined_with_itself(site.dim.history(known_at="2999-01-01")) == 4
    assert site.log("op") == [("add",), ("change",)]


@pytest.mark.parametrize("compare_cols", ["*", ["budget", "status"]])
@pytest.mark.spark_only
def test_the_plans_of_the_steps(site, compare_cols):
    master = site.spark.read.csv(
        str(site.export(april(1), [row("S-1", 1), row("S-2", 2)], HEADER)).replace("[", "\\["), header=True
    )
    historical_df = add_scd2_metadata(master.withColumn("budget", master.budget.cast("int")))
    source = apply_workbook(historical_df, site.file("a.csv", ("id", "budget"), ("S-1", 10)), "id", "budget")
    assert joined_with_itself(apply_scd2(historical_df, source, "id", compare_cols).final_scd2_df) == 3


@pytest.mark.slow
@pytest.mark.spark_only
def test_the_plans_of_adopt_and_the_report(site):
    site.configure(compare_cols="*")
    site.write_table([row("S-1", 2)], SCHEMA)
    site.write_table([(*row("S-1", 1), april(1), None)], f"{SCHEMA}, since date, until date", name="p.old")
    site.dim.adopt("p.old", "since", "until", keep="table")
    assert site.history("id", "budget") == [("S-1", 1, "04-01", OPEN)]
    site.dim.report(site.home / "report.html")
    assert "S-1" in (site.home / "report.html").read_text()
