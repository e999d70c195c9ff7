"""The evidence of a closed day holds the report, the seal, and all that people sent and decided."""

import csv
from hashlib import sha256
from zipfile import ZipFile

import pytest

from clinical_scd2 import Dimension, InputError, MismatchError
from support.site import april

ADD = ("id", "budget (add)")


def test_the_pack_is_whole_and_is_only_made_of_a_sound_and_closed_store(site):
    site.configure(master=None, exports="exports", approval={"above": 5000})
    ann, bob = (Dimension.open(site.config, site.home, site.spark, user=name) for name in ("ann", "bob"))
    site.export(april(1), [("S-1", 1000, "Active"), ("S-2", 2000, "Active")])
    first = site.workbook("a_2026-04-03.csv", ADD, ("S-1", 40)).read_bytes()
    ann.run()
    second = site.workbook("a_2026-04-03.csv", ADD, ("S-1", 50)).read_bytes()
    site.export(april(5), [("S-1", 1070, "Active"), ("S-2", 2000, "Active")])
    site.workbook("later_2026-04-20.csv", ADD, ("S-2", 1))
    large = site.file("large_2026-04-06.csv", ADD, ("S-2", 9000))
    (waiting,) = ann.run(workbooks=large).new_submissions
    bob.approve(waiting.submission.id, reason="board paper 7")
    ann.answer("yes", "=see the invoice")
    target = site.home / "april.zip"
    with pytest.raises(InputError, match="2026-04-10 is open"):
        ann.evidence(april(10), target)
    seal = ann.close(april(10), "signed").seal
    with pytest.raises(InputError, match=r"End the name in \.zip"):
        ann.evidence(april(10), site.home / "april.html")

    ann.evidence(april(10), target)
    with ZipFile(target) as pack:
        files = {name: pack.read(name) for name in pack.namelist()}
    listed = dict(line.split("  ")[::-1] for line in files.pop("SHA256SUMS").decode().splitlines())
    assert listed == {name: sha256(data).hexdigest() for name, data in files.items()}
    assert {name: data for name, data in files.items() if "/" in name} == {
        "workbooks/a_2026-04-03.csv": second,
        "workbooks/replaced/a_2026-04-03.csv": first,
        "workbooks/large_2026-04-06.csv": large.read_bytes(),
    }
    assert f"Seal: {seal}" in files["seal.txt"].decode() and "budget 12,070" in files["seal.txt"].decode()
    assert "the close of 2026-04-10, by ann" in files["verify.txt"].decode()
    assert "12,070" in files["report.html"].decode() and files["report.xlsx"].startswith(b"PK")
    (answer,), (approval,) = (
        csv.DictReader(files[name].decode("utf-8-sig").splitlines()) for name in ("answers.csv", "approvals.csv")
    )
    assert [answer[name] for name in ("answer", "answered_by", "reason")] == ["yes", "ann", "'=see the invoice"]
    assert [approval[name] for name in ("sent_by", "decided_by", "reason")] == ["ann", "bob", "board paper 7"]

    target.unlink()
    site.sql("DELETE FROM $table WHERE id = 'S-2'").collect()
    with pytest.raises(MismatchError):
        ann.evidence(april(10), target)
    assert not target.exists()
