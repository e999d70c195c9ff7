"""Refusals are inputs too: the ledger records each once."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import replace

from clinical_scd2.core.findings import Finding, about
from clinical_scd2.intake.context import Taken
from clinical_scd2.ledger.manifest import Manifest
from clinical_scd2.ledger.records import InputKind, Inputs, Refusal

_FINDINGS_RECORDED = 5


def refusing(
    name: str,
    kind: InputKind,
    content: str,
    findings: Sequence[Finding],
    date: dt.date | None = None,
    batch: str | None = None,
) -> Taken:
    named = about(name, findings)
    record = Refusal(name=name, kind=kind, content=content, date=date, findings=named[:_FINDINGS_RECORDED], batch=batch)
    return Taken(Inputs(refusals=[record]), findings=named)


def without_known_refusals(taken: Taken, base: Manifest) -> Taken:
    new = {(each.name, each.content): each for each in taken.inputs.refusals}
    unrecorded = [each for identity, each in new.items() if identity not in base.refused]
    return replace(taken, inputs=taken.inputs.model_copy(update={"refusals": unrecorded}))
