"""Faults that other Type 2 tools have shipped, one study each.

The other kinds: overlapping runs are in test_faults.py; duplicate keys, dates of loads, new columns and
float to decimal are in test_exports.py.
"""

from support.site import OPEN, april

ABSENT = object()
# Each study's status on three days, and its versions.
CASES = {
    "closes despite 9999-12-31": (["A", "B", "B"], [("A", "01-01", "04-02"), ("B", "04-02", OPEN)]),
    "comes back unchanged": (["A", ABSENT, "A"], [("A", "01-01", "04-02"), ("A", "04-03", OPEN)]),
    "moves to and from NULL": (
        [None, "A", None],
        [(None, "01-01", "04-02"), ("A", "04-02", "04-03"), (None, "04-03", OPEN)],
    ),
    "one past day is redone": (["A", "A", "B"], [("A", "01-01", "04-03"), ("B", "04-03", OPEN)]),
    "only changes place": (["A", "A", "A"], [("A", "01-01", OPEN)]),
}


def test_each_known_fault_gives_its_right_result(site):
    def export(day, **instead):
        rows = [(key, 1, instead.get(key, days[day - 1])) for key, (days, _) in CASES.items()]
        rows = [row for row in rows if row[2] is not ABSENT]
        return site.export(april(day), rows[::-1] if day % 2 else rows)

    site.dim.load([export(2, **{"one past day is redone": "Z"}), export(3)])
    site.dim.load(export(1))  # older data is put in front
    site.dim.load(export(2))
    assert site.history("id", "status") == [(key, *version) for key, (_, rows) in CASES.items() for version in rows]


def test_a_value_that_moves_to_the_next_column_is_a_change(site):
    site.configure(compare_cols=["a", "b"], additive_cols=[], types={})
    header = ("id", "a", "b")
    site.dim.load(
        [site.export(april(1), [("S", "x", None)], header), site.export(april(2), [("S", None, "x")], header)]
    )
    assert site.history("id", "a", "b") == [("S", "x", None, "01-01", "04-02"), ("S", None, "x", "04-02", OPEN)]
