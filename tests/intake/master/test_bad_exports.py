"""Exports that would close studies, or leave a column stale, without anybody noticing."""

import hashlib
import time
from decimal import Decimal

import pytest

from clinical_scd2 import InputError
from clinical_scd2.intake.master.checks.losses import is_great_loss
from clinical_scd2.intake.master.exports import parts, read
from support.site import OPEN, april


def studies(count):
    return [(f"S-{number}", 1, "A") for number in range(count)]


@pytest.mark.parametrize(
    ("lost", "had", "share", "is_great"),
    [
        (400, 1000, 0.1, True),
        (101, 1000, 0.1, True),
        (100, 1000, 0.1, False),
        (11, 30, 0.1, True),
        (10, 20, 0.1, False),
        (10, 19, 0.1, True),
        (19, 20, 1, False),
        (1, 1000, 0, True),
    ],
)
def test_a_few_studies_may_leave_unless_they_are_most(lost, had, share, is_great):
    assert is_great_loss(lost, had, share) == is_great


def test_allowing_removals_lets_one_state_through(site):
    files = [site.export(april(day), studies(count)) for day, count in [(1, 100), (2, 60), (3, 20)]]
    with pytest.raises(InputError, match="lacks 40 or more of the 60 studies") as refused:
        site.dim.load(files, allow_removals=True)
    assert [state.date for state in refused.value.summary.taken.states] == [april(1), april(2)]


def test_keys_that_a_spreadsheet_rewrote_are_refused(site):
    spoilt = {"00123": "123", "1001": "1001.0", "1.10": "1.1", "12E3": "1.20E+04", "123456789012": "1,23457E+11"}
    spoilt["12345678901234567"] = "12345678901234500"
    keys = [*spoilt, "90000000000000001"]
    site.dim.load(site.export(april(1), [(key, 1, "A") for key in keys]))
    files = [
        site.export(april(day), [(spoilt[key] if key == old else key, 1, "A") for key in keys])
        for day, old in enumerate(spoilt, 2)
    ]
    files.append(site.export(april(20), [(key, 1, "A") for key in [*spoilt, "90000000000000002"]]))
    with pytest.raises(InputError) as refused:
        site.dim.load(files)
    summary = refused.value.summary
    assert {finding.facts["other"][0]: finding.facts["study"][0] for finding in summary.refused} == spoilt
    assert 'it has the key "123" where the master of 2026-04-01 has "00123"' in str(refused.value)
    assert [state.date for state in summary.taken.states] == [april(20)]


def test_a_renamed_column_is_refused_when_all_are_compared(site):
    site.configure(compare_cols="*")
    site.dim.load(site.export(april(1), studies(1)))
    renamed = site.export(april(2), studies(1), ("id", "budget", "state"))
    with pytest.raises(InputError, match='lacks the compared column "status".* "state" has those values'):
        site.dim.load(renamed)
    site.configure(ignore_cols=["status"])
    site.dim.rebuild()
    assert site.dim.load(renamed).published


def test_an_additive_column_needs_a_type(site):
    site.configure(types={})
    export = site.export(april(1), [("S-1", "1200.50", "A")])
    with pytest.raises(InputError, match=r'additive column "budget" would be read as string.* under \[types\]'):
        site.dim.load(export)
    site.configure(types={"budget": "decimal(18,2)"})
    site.dim.load(export)
    assert site.history() == [("S-1", Decimal("1200.50"), "A", "01-01", OPEN)]


def test_a_large_export_is_hashed_and_read_where_it_lies(site, monkeypatch):
    export = site.export(april(1), studies(2))
    monkeypatch.setattr(parts, "_BYTES_WORTH_NO_COPY", 0)
    monkeypatch.setattr(read, "copy_export", None)
    time.sleep(0.05)  # the times of a file that was just written prove nothing
    assert site.dim.load(export).taken.states[0].sha256 == hashlib.sha256(export.read_bytes()).hexdigest()
    assert len(site.history()) == 2


def test_a_large_export_that_changes_while_it_is_read_is_copied_after_all(site, monkeypatch):
    export, stage_export = site.export(april(1), studies(1)), read.stage_export
    monkeypatch.setattr(parts, "_BYTES_WORTH_NO_COPY", 0)
    monkeypatch.setattr(
        read, "stage_export", lambda *given: (stage_export(*given), site.export(april(1), studies(2)))[0]
    )
    time.sleep(0.05)
    assert site.dim.load(export).taken.states[0].sha256 == hashlib.sha256(export.read_bytes()).hexdigest()
    assert len(site.history()) == 2


def test_the_recorded_hash_is_that_of_the_rows(site, monkeypatch):
    export, stage_export = site.export(april(1), studies(1)), read.stage_export
    sha256 = hashlib.sha256(export.read_bytes()).hexdigest()
    monkeypatch.setattr(read, "stage_export", lambda *given: site.export(april(1), studies(2)) and stage_export(*given))
    assert site.dim.load(export).taken.states[0].sha256 == sha256
    assert len(site.history()) == 1


def test_the_remarks_on_skipped_rows_are_cut_with_a_count(site):
    rows = [row for study in studies(30) for row in (study, ("id", "budget", "status"))]
    notes = [note for note in site.dim.load(site.export(april(1), rows)).notes if note.startswith("master_")]
    assert len(notes) == 11
    assert "20 further rows were skipped" in notes[-1]
