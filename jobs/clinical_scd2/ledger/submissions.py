"""Follows each submission through the ledger's commits, to what has become of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from clinical_scd2.ledger.records import AnswerFile, Approval, Commit, Submission, Workbook


@dataclass
class Submitted:
    """A submission, with the commit that recorded it and the decisions on it so far."""

    submission: Submission
    commit: Commit
    status: Literal["waiting", "approved", "rejected", "replaced"] = "waiting"
    decisions: list[tuple[Commit, Approval]] = field(default_factory=list)

    @property
    def approvers(self) -> list[str]:
        return [commit.by for commit, approval in self.decisions if approval.approves]

    @property
    def approvals_lacking(self) -> int:
        """Return how many more it needs. Without a known sender, only two logins are sure to be two people."""
        return (1 if self.submission.sent_by else 2) - len(self.approvers)


def submissions_in(commits: Iterable[Commit]) -> dict[str, Submitted]:
    """Return all submissions by id, oldest first."""
    found: dict[str, Submitted] = {}
    waiting: list[Submitted] = []
    for commit in commits:
        for approval in commit.approvals:
            submitted = found[approval.submission]
            submitted.decisions.append((commit, approval))
            if not approval.approves or not submitted.approvals_lacking:
                submitted.status = "approved" if approval.approves else "rejected"
        waiting = [each for each in waiting if each.status == "waiting"]
        files = [*commit.files, *(file for each in commit.submissions for file in each.inputs.files)]
        for earlier in waiting:
            if any(_replaces(new, old) for old in earlier.submission.inputs.files for new in files):
                earlier.status = "replaced"
        for submission in commit.submissions:
            found[submission.id] = Submitted(submission, commit)
            waiting.append(found[submission.id])
    return found


def _replaces(new: Workbook | AnswerFile, old: Workbook | AnswerFile) -> bool:
    """Tell whether a file is the next save of one that waits. Everybody's sheet of answers has the same name."""
    if isinstance(old, AnswerFile):
        return isinstance(new, AnswerFile) and new.name == old.name and set(new.answers) >= set(old.answers)
    return new.name == old.name
