"""Exports as programs write them, and the limits."""

import pytest

from clinical_scd2 import InputError
from clinical_scd2.core.location import located
from clinical_scd2.readers.export.read import stage_export
from readers.building import SPEC, Formula, stage_in, studies, xlsx

HEADER = b"study_id,budget,status\n"


@pytest.mark.parametrize("mark", ["NULL", "null", "\\N", "NA", "NaN", "NaT", "<NA>", "None", ".", "#N/A", "n/a", "-"])
def test_a_mark_for_nothing_is_null_except_in_text(stage, mark):
    data = f"study_id,budget,start,status\nS-1,{mark},{mark},{mark}\n".encode()
    assert studies(stage(data, {"start": "date"})) == [["S-1", None, None, mark]]


def test_of_excels_errors_only_not_available_is_null(stage):
    assert studies(stage(xlsx([["study_id", "budget"], ["S-1", Formula("=NA()", "#N/A")]]))) == [["S-1", None]]
    with pytest.raises(InputError, match="#REF!"):
        stage(xlsx([["study_id", "budget"], ["S-1", Formula("=#REF!", "#REF!")]]))


def test_a_time_without_a_zone_is_in_the_dimensions(stage):
    data = b"study_id,seen\nS-1,2026-04-01 23:30:00\nS-2,01JAN2024:12:34:56\n"
    staged = stage(data, {"seen": "timestamp"}, timezone="Europe/Amsterdam")
    assert studies(staged) == [["S-1", "2026-04-01 23:30:00+02:00"], ["S-2", "2024-01-01 12:34:56+01:00"]]


def test_the_folder_that_spark_writes(stage):
    staged = stage(
        {
            "_SUCCESS": b"",
            ".part-0.csv.crc": b"\0",
            "part-0.csv": HEADER + b'S-1,5.00,"Arm \\"B\\" open"\nS-2,,C:\\new\\\\x\n',
            "part-1.csv": HEADER,
            "part-2.csv": HEADER + b'S-3,1.0E7,"a,\nb \\\\"\n',
            "part-3.csv": b"",
        }
    )
    expected = [["S-1", "5", 'Arm "B" open'], ["S-2", None, "C:\\new\\\\x"], ["S-3", "10000000", "a,\nb \\"]]
    assert studies(staged) == expected
    assert [staged[0].place(row[1]) for row in staged[1]] == ["part-0.csv!A2", "part-0.csv!A3", "part-2.csv!A2"]


@pytest.mark.parametrize(("field", "value"), [(b'"Arm \\"B\\" open"', 'Arm "B" open'), (b'"a, C:\\"', "a, C:\\")])
def test_a_backslash_escapes_a_quote_only_where_it_must(stage, field, value):
    assert studies(stage(HEADER + b"S-1,5," + field + b"\n")) == [["S-1", "5", value]]


@pytest.mark.slow
@pytest.mark.spark_only
def test_what_spark_really_writes(spark, tmp_path):
    texts = ['Arm "B" open', "C:\\dir\\", 'a, \\"b\\', "x\\\\y", "two\nlines", '"', "a,\\\\"]
    rows = [(f"S-{at}", text) for at, text in enumerate(texts)]
    spark.createDataFrame(rows, "study_id string, status string").repartition(3).write.csv(
        str(tmp_path / "out"), header=True
    )
    stage_export(tmp_path / "out", tmp_path / "staged.parquet", 0, SPEC, {})
    assert sorted(map(tuple, spark.read.parquet(str(tmp_path / "staged.parquet")).select("c0", "c1").collect())) == rows


FIRST = {"part-0.csv": HEADER + b"S-1,5,Active\n"}
REFUSED = {
    "other columns": FIRST | {"part-1.csv": b"study_id,budget\nS-2,7\n"},
    "part-1.csv!B2": FIRST | {"part-1.csv": HEADER + b"S-2,x,Active\n"},
    "still writing": FIRST | {"_temporary": b""},
    "no CSV file": FIRST | {"part-1.csv.gz": b"x"},
    "row 2 has a quote": HEADER + b'S-1,5,"open\nS-2,7,Active\n',
    "20,001 columns, past the limit of 2,000": b"".join(b"c%d," % at for at in range(20_000)) + b"study_id\n",
    "line 2 is past the limit of 16,000,000": HEADER + b"S-1,5," + b"x" * 16_000_001,
    "field past the limit of 16,000,000": HEADER + b'S-1,5,"' + (b"x" * 999_999 + b"\n") * 17 + b'"',
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_faulty_export_is_refused_by_its_cause(stage, cause):
    with pytest.raises(InputError, match=cause):
        stage(REFUSED[cause])


def test_an_export_may_be_at_a_url(tmp_path):
    assert studies(stage_in(located(f"memory://{tmp_path.name}"), FIRST)) == [["S-1", "5", "Active"]]
