"""Lists what waits for a second person, and what became of the rest."""

import datetime as dt
from decimal import Decimal
from typing import NamedTuple

from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.submissions import Submitted


class ListedApproval(NamedTuple):
    """A submission. Its `effect` is summed over its `studies` with signs ignored, and begins on its `date`."""

    id: str
    kind: str
    name: str
    sent_by: str | None  # None for a file from the inbox
    effect: Decimal
    studies: int
    date: dt.date
    sent_at: dt.datetime
    status: str  # waiting, approved, rejected or replaced
    decided_by: str | None  # for one that waits, whoever gave the first of two approvals
    decided_at: dt.datetime | None
    reason: str | None  # of the decisions


APPROVAL_FIELDS = ListedApproval._fields


def approvals(index: LedgerIndex, *, everything: bool = False) -> list[ListedApproval]:
    """Return the submissions that wait, or all of them, oldest first."""
    return list(map(_listed, index.submissions.values() if everything else index.waiting))


def _listed(submitted: Submitted) -> ListedApproval:
    sent, decisions = submitted.submission, submitted.decisions
    by = ", ".join(commit.by for commit, _ in decisions) or None
    reason = "; ".join(approval.reason for _, approval in decisions) or None
    about = sent.id, sent.kind, sent.name, sent.sent_by, sent.effect, sent.studies, sent.date, submitted.commit.at
    return ListedApproval(*about, submitted.status, by, decisions[-1][0].at if decisions else None, reason)
