from datetime import date
from decimal import Decimal

import pytest
from pyspark.sql import functions as F

from clinical_scd2 import InputError, append_unknown_record

# Each line of the table in docs/walkthrough.md: column, type, value.
TABLE = [
    ("number_key", "bigint", -1),
    ("text_key", "string", "-1"),
    ("required text", "string not null", "Onbekend"),
    ("text", "string", "Onbekend"),
    ("integer", "int", 1),
    ("decimal", "decimal(10,2)", Decimal("1.00")),
    ("double", "double", 1.0),
    ("float", "float", 1.0),
    ("ends", "date", date(3000, 12, 31)),
    ("stamp", "timestamp", "3000-12-31 00:00:00"),
    ("wall_clock", "timestamp_ntz", "3000-12-31 00:00:00"),
    ("other.date", "date", date(1900, 1, 1)),
    ("flag", "boolean not null", None),
    ("list", "array<int>", None),
    ("fraction", "decimal(2,2)", None),
]
KEYS = ["number_key", "text_key"]


@pytest.fixture
def empty(spark):
    return spark.createDataFrame([], ", ".join(f"`{name}` {kind}" for name, kind, _ in TABLE))


def test_each_type_gets_its_value_and_keeps_its_type(empty):
    df = append_unknown_record(empty, KEYS, "ends")
    assert df.dtypes == empty.dtypes
    as_text = df.withColumns({name: F.col(name).cast("string") for name in ("stamp", "wall_clock")})
    assert [row.asDict() for row in as_text.collect()] == [{name: value for name, _, value in TABLE}]


def test_a_frame_that_has_the_record_gets_no_second(spark):
    once = append_unknown_record(spark.createDataFrame([(7, "seven")], "id int, name string"), "id", text="Unknown")
    assert sorted(map(tuple, append_unknown_record(once, "id").collect())) == [(-1, "Unknown"), (7, "seven")]


def test_a_misspelt_column_is_refused(empty):
    with pytest.raises(InputError, match='no column "end". Did you mean "ends"'):
        append_unknown_record(empty, KEYS, "end")
