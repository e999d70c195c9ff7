"""A ledger that was edited is found out, and the commit is named."""

import shutil

import pytest

from clinical_scd2 import MismatchError, Scd2Error
from clinical_scd2.storage.errors import is_damaged
from support.ledgers import replacing, rewrite
from support.site import Site, april


@pytest.fixture(scope="module")
def sealed(spark, tmp_path_factory):
    site = Site(spark, tmp_path_factory.mktemp("sealed"))
    site.dim.load(site.export(april(1), [("S-1", 100, "A"), ("S-2", 200, "A")]))
    site.workbook("a_2026-04-05.csv", ("id", "budget", "reason"), ("S-1", 17, "Sites"))
    site.dim.run()
    site.before_close = set(site.commits())
    site.seal = site.dim.close(april(10), reason="April").seal
    return site


@pytest.fixture
def copy(site, sealed):
    shutil.copytree(sealed.home, site.home, dirs_exist_ok=True)
    return site


def in_records(old, new):
    return lambda row: [row | {"record": row["record"] and row["record"].replace(old, new)}]


@pytest.mark.parametrize(
    ("change", "commit"),
    [
        (replacing("17", "71"), 2),
        (replacing("Sites", "Sitez"), 2),
        (replacing(200, 201), 1),
        (lambda row: [row, row] if row["kind"] == "edit" else [row], 2),
        (in_records('"date":"2026-04-05"', '"date":"2026-04-06"'), 2),
        (in_records('"reason":"April"', '"reason":"May"'), 3),
    ],
)
def test_an_edited_row_or_record_breaks_the_chain(copy, change, commit):
    rewrite(copy, change)
    commits = copy.commits()
    for check in (copy.dim.verify, copy.dim.rebuild):
        with pytest.raises(MismatchError, match=f"is broken at commit {commit} "):
            check()
    assert copy.commits() == commits


def test_only_the_seal_shows_that_the_end_was_cut_off_and_the_history_made_to_fit(copy, sealed):
    copy.dim.verify(seal=sealed.seal[:16].upper())
    for name in set(copy.commits()) - sealed.before_close:
        (copy.home / name).unlink()
    with pytest.raises(MismatchError, match="lacks commit 3"):
        copy.dim.verify()
    (copy.folder("p.history") / "_scd2.published").unlink()
    copy.dim.verify()
    with pytest.raises(MismatchError, match="holds no commit with the seal"):
        copy.dim.verify(seal=sealed.seal)


@pytest.mark.parametrize(
    "change",
    [
        lambda row: [] if '"reason":"April"' in (row["record"] or "") else [row],
        in_records('"reason":"April"', '"reason":April'),
    ],
    ids=["the last commit is taken out", "a record is garbled"],
)
def test_a_ledger_that_lost_a_record_stops_a_run(copy, change):
    rewrite(copy, change)
    with pytest.raises(MismatchError, match="`scd2 restore` puts a backup back"):
        copy.dim.run()


@pytest.mark.parametrize(("table", "old", "new"), [("p.log", "Sites", "Sitez"), ("p.gold", 117, 171)])
def test_verify_finds_and_rebuild_repairs_an_edit_in_a_derived_table(copy, table, old, new):
    copy.configure(log="p.log", gold="p.gold")
    copy.dim.run()
    commits = copy.commits()
    copy.dim.rebuild()
    assert copy.commits() == commits
    rewrite(copy, replacing(old, new), table)
    with pytest.raises(MismatchError, match=f'{table} differs(.|\n)*"S-1"'):
        copy.dim.verify()
    copy.dim.rebuild()
    copy.dim.verify()


def cut_in_half(site, table):
    for file in site.folder(table).rglob("part-*.parquet"):
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def test_rebuild_repairs_a_damaged_history_and_names_a_damaged_ledger(copy):
    history = copy.history()
    cut_in_half(copy, "p.history")
    with pytest.raises(Scd2Error, match="p.history has a damaged file. `scd2 rebuild`"):
        copy.dim.verify()
    copy.dim.rebuild()
    assert copy.history() == history
    cut_in_half(copy, "p.history_ledger")
    with pytest.raises(Scd2Error, match="has a damaged file; nothing changed. `scd2 restore` puts a backup back"):
        copy.dim.rebuild()


@pytest.mark.spark_only
def test_a_file_whose_column_has_another_type_counts_as_damaged(spark, tmp_path):
    spark.range(1).write.parquet(str(tmp_path / "file"))
    with pytest.raises(Exception, match="Parquet column cannot be converted|DATA_TYPE_MISMATCH") as caught:
        spark.read.schema("id string").parquet(str(tmp_path / "file")).collect()
    assert is_damaged(caught.value)
