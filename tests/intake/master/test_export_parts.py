"""Folders as Databricks writes them, a disk that fills, and types for columns that no export has."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from clinical_scd2 import InputError
from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.intake.master.exports.parts import parts_of
from clinical_scd2.storage.workspace import Workspace
from support.masters import Exports
from support.site import OPEN, april, write_rows

HEADER = ("id", "budget", "status")
FULL_DISK = Path("/dev/full")


def part(folder, number, write=1, suffix=".csv", budget=1):
    path = folder / f"part-{number:05}-tid-{write}-5f1c-{budget}-1-c000{suffix}"
    if suffix == ".csv":
        return write_rows(path, [HEADER, (f"S-{number}", budget, "A")]).name
    folder.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"id": [f"S-{number}"], "budget": [budget], "status": ["A"]}), path)
    return path.name


def commit(folder, write, added, removed=()):
    (folder / f"_committed_{write}").write_text(json.dumps({"added": added, "removed": list(removed)}))


def names(folder):
    return [path.name for path in parts_of(folder)]


@pytest.mark.parametrize("suffix", [".csv", ".snappy.parquet"])
def test_a_folder_counts_once_it_is_committed_and_only_with_its_committed_parts(site, suffix):
    exports = Exports(site)
    exports.put(april(1), [(f"S-{number}", 1, "A") for number in range(4)])
    folder = exports.folder / "master_2026-04-02"
    added = [part(folder, number, suffix=suffix, budget=2) for number in range(3)]
    (folder / "_started_1").touch()
    with pytest.raises(InputError, match='still writing this folder.*"_started_1"'):
        site.dim.run()
    assert {version[-1] for version in site.history()} == {OPEN}

    part(folder, 3, suffix=suffix, budget=999)  # of a task that failed
    commit(folder, 1, [*added, part(folder, 3, suffix=suffix, budget=2)])
    site.dim.run()
    assert [version[1] for version in site.history(as_of=april(2))] == [2, 2, 2, 2]
    assert not site.dim.run().changed


def test_overwritten_parts_are_left_out_and_vacuumed_marks_are_not_missed(tmp_path):
    old, new, appended = (part(tmp_path, 0, write) for write in (1, 2, 3))
    commit(tmp_path, 1, [old])
    commit(tmp_path, 2, [new], [old])
    commit(tmp_path, 3, [appended])
    assert names(tmp_path) == [new, appended]

    for name in (old, "_committed_2"):
        (tmp_path / name).unlink()
    (tmp_path / "_started_4").touch()  # of a write that timed out
    commit(tmp_path, "vacuum5", [], ["_committed_1", "_committed_2", "_started_4", "_committed_vacuum5"])
    assert names(tmp_path) == [new, appended]


def test_each_partition_must_be_committed(tmp_path):
    first, second = (part(tmp_path / f"area={area}", 0, suffix=".parquet") for area in "ab")
    commit(tmp_path / "area=a", 1, [first])
    (tmp_path / "area=b" / "_started_1").touch()
    with pytest.raises(InputError, match="still writing"):
        parts_of(tmp_path)
    (tmp_path / "area=b" / "_committed_1").write_text('{"added": ["part-0')
    with pytest.raises(InputError, match="still writing"):
        parts_of(tmp_path)
    commit(tmp_path / "area=b", 1, [second])
    assert names(tmp_path) == [first, second]


def test_a_missing_or_a_further_part_is_named_and_a_renamed_one_is_read(tmp_path):
    first, second = part(tmp_path, 0), part(tmp_path, 1)
    commit(tmp_path, 1, [first, second])
    (tmp_path / second).rename(tmp_path / "more.csv")
    with pytest.raises(InputError, match=f'lacks the part "{second}"'):
        parts_of(tmp_path)
    part(tmp_path, 1)
    with pytest.raises(InputError, match='has "more.csv" beside'):
        parts_of(tmp_path)
    for name in (first, second):
        (tmp_path / name).unlink()
    with pytest.raises(InputError, match="lacks the part"):
        parts_of(tmp_path)
    commit(tmp_path, 1, [second])
    assert names(tmp_path) == ["more.csv"]


@pytest.mark.skipif(not FULL_DISK.exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    ("name", "step", "file"),
    [
        ("m_2026-04-02.csv", "copy", "m_2026-04-02.csv"),
        ("m_2026-04-02.csv", "export", ""),
        ("m_2026-04-02.pq", "copy", "m_2026-04-02.pq"),
        ("m_2026-04-02.pq", "parquet", "part-0.parquet"),
    ],
)
def test_a_full_disk_is_no_fault_of_the_export(site, monkeypatch, name, step, file):
    exports = Exports(site)
    exports.put(april(1), [("S-0", 1, "A")])
    site.dim.run()
    written = part(site.home, 0, suffix=Path(name).suffix, budget=2)
    (site.home / written).rename(exports.folder / name)
    commits, new_path = site.commits(), Workspace.new_path

    def on_a_full_disk(workspace, purpose):
        path = new_path(workspace, purpose)
        if purpose == step:
            (path / file).parent.mkdir(exist_ok=True)
            (path / file).symlink_to(FULL_DISK)
        return path

    with monkeypatch.context() as patch, pytest.raises(Scd2Error, match="Cannot write .*runs.*No space") as error:
        patch.setattr(Workspace, "new_path", on_a_full_disk)
        site.dim.run()
    assert not isinstance(error.value, InputError)
    assert site.commits() == commits
    assert site.dim.run().published


@pytest.mark.parametrize("spoil", [lambda data: data[:40], lambda data: data[:4] + b"\xff" * 40 + data[44:]])
def test_a_damaged_parquet_file_is_still_refused(site, spoil):
    path = site.home / part(site.home, 0, suffix=".pq")
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        site.dim.load(path)


def unused_types(summary):
    return [(each.severity, each.facts) for each in summary.findings if each.code == "type_unused"]


def test_a_misspelt_column_in_types_is_named_with_the_nearest(site):
    site.configure(types={"budget": "int", "enrolment": "int"})
    summary = site.dim.load(site.export(april(1), [("S-1", 1, "A", 40)], (*HEADER, "enrollment")))
    assert unused_types(summary) == [("warning", {"column": "enrolment", "nearest": "enrollment"})]
    assert 'Did you mean "enrollment"?' in str(summary)

    site.configure(types={"budget": "int", "enrollment": "int"})
    assert unused_types(site.dim.load(site.export(april(2), [("S-1", 1, "A", 40)], (*HEADER, "enrollment")))) == []
    assert [version[:2] for version in site.history("id", "enrollment")] == [("S-1", 40)]


def test_a_misspelt_additive_column_in_types_is_named_beside_the_refusal(site):
    site.configure(types={"budgt": "int"})
    with pytest.raises(InputError, match="would be read as string") as refused:
        site.dim.load(site.export(april(1), [("S-1", 1, "A")]))
    assert '[types] names "budgt"' in str(refused.value.summary)
    assert 'Did you mean "budget"?' in str(refused.value.summary)


def test_types_may_name_columns_that_only_some_exports_have(site):
    site.configure(types={"budget": "int", "sites 2025": "int", "sites 2026": "int"})
    summary = site.dim.load(site.export(april(1), [("S-1", 1, "A", 4)], (*HEADER, "Sites_2025")))
    assert unused_types(summary) == [("note", {"column": "sites 2026", "nearest": None})]
    assert unused_types(site.dim.load(site.export(april(2), [("S-1", 1, "A", 5)], (*HEADER, "sites 2026")))) == []
