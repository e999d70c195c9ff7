"""Random cells, against the tests' own model of the rules."""

import pytest

from clinical_scd2.rules.replay_cell import replay_cell
from support import model
from support.random_cells import BASELINE, random_cells


def modelled(cell):
    days = [cell.first_state_day, *(seen.day for seen in cell.master_values[1:])]
    states = {
        day: {"S-1": {"budget": seen.value and int(seen.value)}} if seen.present else {}
        for day, seen in zip(days, cell.master_values, strict=True)
    }
    edits = [
        model.Edit("S-1", e.effective_date, "budget", e.op, e.value and int(e.value), file, e.reason, e.reference)
        for e, file, _ in cell.edits
    ]
    return model.history(states, edits, BASELINE, ["budget"], ["budget"], ["budget"] * cell.additive)


@pytest.mark.parametrize(("additive", "count"), [(False, 500), (True, 1500)])
def test_a_cell_shows_what_the_model_does_on_every_day(additive, count):
    for cell in random_cells(1, count, additive=additive):
        days = replay_cell(cell).days
        for _, value, start, end in modelled(cell):
            assert {shown and int(shown) for day, shown, _ in days if start <= day < end} == {value}, cell
            assert start in [day for day, _, _ in days]
