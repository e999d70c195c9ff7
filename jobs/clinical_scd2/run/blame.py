"""Finds the input that is to blame when a trial replay gives a result that may not be published."""

import datetime as dt
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.core.findings import Finding
from clinical_scd2.intake.commands import PAST_TENSES
from clinical_scd2.intake.intake import trial_name
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.records import Commit
from clinical_scd2.wording.findings import DeclinedError, sentence


@dataclass(frozen=True)
class Objection:
    """What is wrong with a trial's result, and the new inputs that may have caused it, each with its cell."""

    finding: Finding
    suspects: dict[str, str]


class Blame:
    """Decides which inputs the next trial leaves out. An input is refused only for an effect of its own."""

    def __init__(self) -> None:
        self._refused: dict[str, list[Finding]] = {}
        self._set_aside: dict[str, list[Finding]] = {}  # for this trial only, to see whether the others are harmless
        self._on_trial: list[str] = []
        self._harmless: set[str] = set()

    @property
    def left_out(self) -> dict[str, list[Finding]]:
        return self._refused | self._set_aside

    def needs_another_trial(self, objections: Sequence[Objection], commit: Commit | None) -> bool:
        """Learn from a trial's objections. Raise if no input is to blame, and so the command itself is."""
        if not objections:
            was_partial, self._set_aside = bool(self._set_aside), {}
            self._harmless.update(self._on_trial)
            return was_partial
        self._on_trial = []
        suspects = [self._suspects(objection, commit) for objection in objections]
        for objection, names in zip(objections, suspects, strict=True):
            if len(names) == 1:
                findings = self._refused.setdefault(names[0], [])
                finding = replace(objection.finding, place=objection.suspects[names[0]])
                findings += [finding] if finding.place not in [known.place for known in findings] else []
        if all(len(names) > 1 for names in suspects):
            half = len(suspects[0]) // 2
            self._on_trial = suspects[0][:half]
            self._set_aside |= dict.fromkeys(suspects[0][half:], [objections[0].finding])  # noqa: RUF024
        return True

    def _suspects(self, objection: Objection, commit: Commit | None) -> list[str]:
        if commit is None:
            raise Scd2Error(sentence(objection.finding))
        names = [name for name in objection.suspects if name not in self.left_out]
        if not names:
            raise DeclinedError(PAST_TENSES.get(commit.command, "changed"), objection.finding)
        return [name for name in names if name not in self._harmless] or names[-1:]


def states_until(index: LedgerIndex, day: dt.date) -> dict[str, str]:
    """Return as suspects the states of the newest commit that speak of `day` or earlier."""
    states = sorted(index.commits[-1].states, key=lambda state: state.date)
    return {trial_name(state.date, state.content): "" for state in states if index.day_of(state) <= day}


def sheets_about(commit: Commit, study: Collection[str]) -> dict[str, str]:
    """Return as suspects the commit's sheets that answer a question about a study."""
    ids = {answer.id for answer in commit.answers if answer.keys == tuple(study)}
    return {sheet.name: "" for sheet in commit.answer_files if ids.intersection(sheet.answers)}
