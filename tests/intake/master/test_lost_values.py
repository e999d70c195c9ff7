"""A state that keeps its studies and loses their values is refused, like one that is cut short."""

import pytest

from clinical_scd2 import InputError
from support.masters import Exports, Feed, Overwritten
from support.site import april

STUDIES = [(f"S-{at}", 1000 * at, "A") for at in range(1, 41)]


def changed(count, budget=lambda old: old, status="A"):
    return [(study, budget(old), status) for study, old, _ in STUDIES[:count]] + STUDIES[count:]


def codes(site):
    try:
        site.dim.run(april(2))
    except InputError as error:
        return [each.code for each in error.summary.refused]
    return []


@pytest.mark.parametrize(
    ("before", "after", "refused"),
    [
        (STUDIES[:3], [(study, None, "A") for study, *_ in STUDIES[:3]], ["lost_amounts"]),
        (STUDIES[:2], [(study, None, "B") for study, *_ in STUDIES[:2]], []),
        (STUDIES, changed(11, lambda old: None), ["lost_amounts"]),
        (STUDIES, changed(10, lambda old: None), []),
        (STUDIES, changed(40, status=None), ["lost_column"]),
        (STUDIES, changed(39, status=None), []),
        (STUDIES, changed(40, lambda old: 0), ["total_leaps"]),
        (STUDIES, changed(40, lambda old: old * 19 // 10), []),
        (STUDIES, changed(12, lambda old: old * 3), []),
    ],
)
def test_what_counts_as_lost(site, before, after, refused):
    master = Exports(site)
    master.put(april(1), before), master.put(april(2), after)
    assert codes(site) == refused


@pytest.mark.parametrize("kind", [Exports, Overwritten, Feed])
def test_amounts_in_another_unit_wait_for_the_override(site, kind):
    master = kind(site)
    master.put(april(1), STUDIES)
    site.dim.run(april(1))
    master.put(april(2), changed(40, lambda old: old * 1000))
    assert codes(site) == ["total_leaps"]
    assert site.history(as_of=april(2))[0][1] == 1000
    site.dim.run(april(2), allow_removals=True)
    assert site.history(as_of=april(2))[0][1] == 1_000_000
