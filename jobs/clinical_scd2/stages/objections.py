"""What only a trial replay can find against a new input. Intake then starts again, and refuses that input."""

import datetime as dt
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from decimal import Decimal

from clinical_scd2.core.errors import InputError, Scd2Error
from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.core.types import is_numeric
from clinical_scd2.ledger.records import Commit
from clinical_scd2.rules.cell import Cell, Outcome, Sent
from clinical_scd2.stages.attempt import Attempt
from clinical_scd2.stages.limits import beyond_limits
from clinical_scd2.wording.findings import sentence

Objection = tuple[str, Finding]  # against a file's name, or a state's content
_NOTHING_DONE = {"retract": "retracted", "answer": "answered", "rebuild": "rebuilt"}


def by_culprit(objections: Iterable[Objection]) -> dict[str, list[Finding]]:
    found: dict[str, list[Finding]] = {}
    for culprit, finding in objections:
        found.setdefault(culprit, []).append(finding)
    return found


def against_the_request(commit: Commit, finding: Finding) -> InputError:
    """No file is to blame, so the command itself is refused."""
    return InputError(f"Nothing was {_NOTHING_DONE.get(commit.command, 'changed')}: {sentence(finding)}")


class CellObjections:
    """Is shown each replayed cell once."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt, self._commit = attempt, attempt.plan.commit
        workbooks = self._commit.workbooks if self._commit else ()
        self._new = {each.id: each for each in workbooks if each.sha256}  # not the values that `adopt` keeps
        self._found: list[Objection] = []
        self._additions: Counter[tuple[str, str]] = Counter()  # under a plain header, by file and column
        self._equal_to_total: Counter[tuple[str, str]] = Counter()

    def add(self, cell: Cell, outcome: Outcome) -> None:
        if step := outcome.overflow:
            finding = refused("total_too_large", column=cell.column, study=cell.keys, day=step.day, type=cell.type)
            self._found.append(self._blamed(finding, [*([step.sent] if step.sent else []), *cell.edits], step.day))
        elif is_numeric(cell.type) and any(sent.batch in self._new for sent in cell.edits):
            if limits := self._attempt.store.spec.limits.get(cell.column):
                self._found += beyond_limits(cell, outcome, limits, self._new)
            self._count_totals(cell, outcome)

    def __iter__(self) -> Iterator[Objection]:
        """Files that are wrong by themselves go first, since the totals that others are blamed for may be theirs."""
        exports = [
            (file, refused("totals_as_additions", column=column, equal=equal, count=count))
            for (file, column), equal in self._equal_to_total.items()
            if equal > 1 and 2 * equal > (count := self._additions[file, column])
        ]
        wrong = {file for file, _ in exports} | {file for file, each in self._found if each.code == "change_too_large"}
        return (each for each in exports + self._found if each[0] in wrong or not wrong)

    def _count_totals(self, cell: Cell, outcome: Outcome) -> None:
        """An export that was put in the inbox adds to each study what that has already."""
        masters = {day: master for day, _, master in outcome.days}
        for step in outcome.steps:
            workbook = self._new.get(step.sent.batch) if step.sent else None
            if step.sent and workbook and workbook.plain_amounts and step.sent.edit.op == "add":
                amount = Decimal(step.sent.edit.value or 0)
                totals = [Decimal(total) for total in (step.old, masters.get(step.day)) if total]
                self._additions[workbook.name, cell.column] += bool(amount)
                self._equal_to_total[workbook.name, cell.column] += bool(amount) and amount in totals

    def _blamed(self, finding: Finding, edits: list[Sent], day: dt.date) -> Objection:
        """The first of `edits` that is new, else the newest input that can have changed the cell by `day`."""
        commit, manifest = self._commit, self._attempt.manifest
        if commit is None:
            raise Scd2Error(sentence(finding))
        for sent in (sent for sent in edits if sent.batch in self._new):
            return sent.file, replace(finding, place=sent.edit.cell or "")
        states = [state for state in commit.states if manifest.day_of(state) <= day] or commit.states
        resaved = [each.name for each in commit.workbooks if len(manifest.saves[each.name]) > 1]
        sheets = [each.name for each in commit.answer_files]
        for culprit in reversed([*sheets, *resaved, *(state.content for state in states)]):
            return culprit, finding
        raise against_the_request(commit, finding)
