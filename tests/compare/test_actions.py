"""The one decision, for each way in which a source can meet a stored version."""

from datetime import UTC, date, datetime

import pytest
from chispa import assert_df_equality
from pyspark.sql import functions as F

from clinical_scd2.compare.actions import version_changes
from clinical_scd2.compare.pairs import join_source, join_successors
from clinical_scd2.frames.columns import types_of
from support.site import april

SCHEMA = (
    "id string, status string, note string, effective_start_date date, effective_end_date date, "
    "is_active_flag int, etl_updated_timestamp timestamp"
)
# Each study is named after its action, and has stored versions and source rows. One that ends at once is an absence.
CASES = {
    "keep": ([("A", "", 1, None)], [("A", "", 5, None)]),
    "refresh": ([("A", "", 1, None)], [("A", "later", 5, None)]),
    "insert": ([], [("A", "", 5, None)]),
    "succeed": ([("A", "", 1, None)], [("B", "", 5, None)]),
    "close": ([("A", "", 1, None)], [(None, None, 5, 5)]),
    "shorten": ([("A", "", 1, None)], [("A", "", 1, 7)]),
    "restate": ([("A", "", 5, None)], [("B", "", 5, None)]),
    "withdraw": ([("A", "", 5, None)], [(None, None, 5, 5)]),
}


SUCCEEDING = ("keep", "refresh", "insert", "succeed", "close")


@pytest.mark.parametrize(
    ("names", "join"),
    [(CASES, lambda *sides: join_source(*sides, ["status"])), (SUCCEEDING, join_successors)],
    ids=["any source", "one later row"],
)
def test_each_meeting_has_one_action(spark, names, join):
    def frame(side):
        stamp = datetime(2026, 1, 1, tzinfo=UTC)
        rows = [
            (study, status, note, april(start), april(end) if end else date.max, int(not end), stamp)
            for study in names
            for status, note, start, end in CASES[study][side]
        ]
        return spark.createDataFrame(rows, SCHEMA)

    stored, source = frame(0), frame(1)
    pairs = version_changes(join(stored, source, ["id"]), ["status"], types_of(source))
    expected = spark.createDataFrame([(name, name) for name in names if name != "keep"], "id string, action string")
    found = pairs.select(F.coalesce("new.id", "hist.id").alias("id"), "action")
    assert_df_equality(found, expected, ignore_row_order=True, ignore_nullable=True)
