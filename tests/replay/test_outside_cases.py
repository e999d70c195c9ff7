"""Real exports of ClinicalTrials.gov, and cases from other tools' tests. They need ../shared."""

import json
from datetime import date

import pytest
from pyspark.sql import functions as F

from support.site import Site, slow, write_rows

REGISTRY = {
    "keys": ["NCT Number"],
    "compare_cols": ["Status", "Enrollment", "Interventions"],
    "additive_cols": ["Enrollment"],
    "types": {"Enrollment": "int"},
    "baseline_date": None,
}
PEERS = [
    "dlt_update_delete_insert",
    "dlt_value_goes_back",
    "dlt_compound_key",
    "dbt_hard_delete_then_some_revive",
    "sqlmesh_menu_by_column",
    "databricks_out_of_order",
    "mack_two_attributes_one_null",
]


@pytest.fixture(scope="module")
def exports(shared):
    return sorted((shared / "data" / "registry").glob("studies_*.csv"))


@pytest.fixture(scope="module")
def all_at_once(spark, exports, tmp_path_factory):
    site = Site(spark, tmp_path_factory.mktemp("registry"), **REGISTRY)
    site.dim.load(exports)
    return site, rows_of(site)


def rows_of(site):
    return sorted(site.dim.history().drop("etl_updated_timestamp").collect(), key=str)


def test_the_registry_has_its_published_figures(all_at_once):
    site, rows = all_at_once
    assert (len(rows), sum(row.is_active_flag for row in rows)) == (4063, 2984)
    site.configure(compare_cols="*")
    assert site.dim.rebuild().counts["versions"] == site.dim.history().count() == 5291


def test_every_second_export_may_arrive_late(site, exports, all_at_once):
    site.configure(**REGISTRY)
    site.dim.load(exports[::2])
    site.dim.load(exports[1::2])
    assert rows_of(site) == all_at_once[1]


@pytest.mark.slow
def test_the_exports_may_arrive_one_by_one(site, exports, all_at_once):
    site.configure(**REGISTRY)
    for export in exports:
        site.dim.load(export)
    assert rows_of(site) == all_at_once[1]


@pytest.mark.parametrize(
    ("name", "one_by_one"), [*((name, False) for name in PEERS), slow("databricks_out_of_order", True)]
)
def test_the_cases_of_other_tools(site, shared, name, one_by_one):
    cases = {case["name"]: case for case in json.loads((shared / "data" / "peer-scenarios.json").read_text())}
    assert list(cases) == PEERS
    case, baseline = cases[name], date(2023, 1, 1)
    columns = [*case["keys"], *case["compare_cols"]]
    site.configure(
        keys=case["keys"],
        compare_cols=case["compare_cols"],
        additive_cols=[],
        types={},
        baseline_date=baseline,
        max_removed_share=1,
    )
    files = [
        write_rows(site.home / f"{day}.csv", [columns, *([row[column] for column in columns] for row in rows)])
        for day, rows in case["snapshots"].items()
    ]
    for arrival in files if one_by_one else [files]:
        site.dim.load(arrival)

    def as_ours(row):
        start = str(baseline) if row["start"] == min(case["snapshots"]) else row["start"]
        return (
            *(None if row[column] is None else str(row[column]) for column in columns),
            start,
            row["end"] or "9999-12-31",
        )

    dates = [F.col(column).cast("string") for column in ("effective_start_date", "effective_end_date")]
    published = map(tuple, site.dim.history().select(*columns, *dates).collect())
    assert sorted(published, key=str) == sorted(map(as_ours, case["expected"]), key=str)
