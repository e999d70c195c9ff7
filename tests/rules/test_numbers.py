"""Totals are exact, have one spelling, and are refused where the type cannot hold them."""

import pytest

from clinical_scd2.rules.replay_cell import replay_cell
from support.cells import add, cell_of, shown


@pytest.mark.parametrize(
    ("type", "master", "amount", "total"),
    [
        ("decimal(18,2)", "1000", "200", "1200.00"),
        ("decimal(18,2)", "0.50", "-0.5", "0.00"),
        ("decimal(18,10)", "0E-10", "0.0000000001", "0.0000000001"),
        ("decimal(38,0)", "9" * 37 + "8", "1", "9" * 38),
        ("int", "1000", "200", "1200"),
        ("tinyint", "-127", "-1", "-128"),
        ("double", "1000.0", "200", "1200.0"),
        ("double", "0.1", "0.2", "0.3"),
        ("double", "1.0E22", "1E22", "20000000000000000000000.0"),
        ("float", "0.1", "0.2", "0.3"),
        ("float", "1.0E7", "1", "10000001.0"),
    ],
)
@pytest.mark.parametrize("additive", [False, True])
def test_a_total_is_exact(type, master, amount, total, additive):
    assert (
        shown(replay_cell(cell_of({"01-02": master}, add("01-03", amount), type=type, additive=additive)))["01-03"]
        == total
    )


@pytest.mark.parametrize(
    ("type", "master", "amount"),
    [
        ("int", "2147483647", "1"),
        ("tinyint", "-128", "-1"),
        ("decimal(4,2)", "99.99", "0.01"),
        ("decimal(38,0)", "9" * 38, "1"),
        ("float", "1.0E7", "0.25"),
        ("double", "NaN", "1"),
        ("double", "-Infinity", "1"),
        ("double", "1.0E300", "1"),
        ("string", "A", "1"),
    ],
)
@pytest.mark.parametrize("additive", [False, True])
def test_a_total_that_the_type_cannot_hold_overflows(type, master, amount, additive):
    sent = add("01-03", amount)
    assert (
        replay_cell(cell_of({"01-02": master}, sent, add("01-04", 1), type=type, additive=additive)).overflow.sent
        == sent
    )


def test_numbers_compare_as_numbers():
    outcome = replay_cell(cell_of({"01-02": "9000000.0", "01-09": "1.0E7"}, add("01-03", 10**6), type="double"))
    assert outcome.entries[-1].status == "caught up"
