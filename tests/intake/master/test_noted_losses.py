"""An export that has lost studies is refused if it also has a new note, whatever that says."""

import pytest

from clinical_scd2 import InputError

HEADER = ("id", "budget", "status")
NOTE = ("Exported data exceeded the allowed volume. Some data may have been omitted.",)


def rows(studies):
    return [HEADER, *((f"S-{each}", 100, "Active") for each in range(studies))]


def active(site):
    return site.dim.history().where("is_active_flag = 1").count()


def test_a_new_note_beside_a_loss_is_refused_until_it_is_allowed(site):
    site.dim.load(site.file("m_2026-04-01.xlsx", *rows(40)))
    for lines in ([NOTE, *rows(37)], [*rows(37), (), NOTE]):
        with pytest.raises(InputError, match='lacks 3 of the 40 studies.* "Exported data exceeded'):
            site.dim.load(path := site.file("m_2026-04-02.xlsx", *lines))
    assert active(site) == 40
    site.dim.load(path, allow_removals=True)
    assert active(site) == 37


def test_a_usual_note_beside_a_loss_and_a_new_note_without_one_pass(site):
    site.dim.load(site.file("m_2026-03-31.csv", ("Studies on Tuesday 31 March 2026",), *rows(40)))
    lost = site.file("m_2026-04-01.csv", ("Studies on Wednesday 1 April 2026",), *rows(39))
    site.dim.load([lost, site.file("m_2026-04-02.csv", *rows(39), (), ("Confidential",))])
    assert active(site) == 39
