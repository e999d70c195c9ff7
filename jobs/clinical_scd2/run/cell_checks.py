"""Looks at each replayed cell once, for its open questions, its waiting edits and its limits."""

import datetime as dt
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from functools import cached_property

from clinical_scd2.config.sections import Limits
from clinical_scd2.core.edit import Key
from clinical_scd2.core.findings import Finding, about, refused, warned
from clinical_scd2.core.types import is_numeric
from clinical_scd2.readers.formats.units import differ
from clinical_scd2.replay.replay import Replay
from clinical_scd2.rules.answers import shown_questions
from clinical_scd2.rules.cell import CellResult, CellTimeline, FiledEdit, LogEntry
from clinical_scd2.rules.question import Question
from clinical_scd2.rules.replay_cell import replay_cell
from clinical_scd2.run.blame import Objection, sheets_about, states_until
from clinical_scd2.run.plan import CellReport
from clinical_scd2.run.trial import Trial

EDITS_LISTED = 1000


class CellInspector:
    """Collects a `CellReport`. It is shown each cell once, as the cells stream by."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._checks = CellChecks(trial)
        self._findings: list[Finding] = []
        self._questions: list[Question] = []
        self._watched: set[str] = set()
        self._unlisted = 0
        self.cells = 0

    def add(self, cell: CellTimeline, result: CellResult) -> None:
        self.cells += 1
        self._checks.add(cell, result)
        if asked := shown_questions(cell, result, only_open=True):
            self._questions += asked
            self._watched.add(max(cell.all_edits, key=lambda sent: (sent.edit.effective_date, sent.file)).batch)
        for entry in result.entries:
            if entry.sent and entry.status == "waiting":
                self._watched.add(entry.sent.batch)
                self._list("edit_waits", entry)
            elif entry.overridden_on and entry.overridden_on >= self._trial.scope.earliest:
                self._list("edit_overridden", entry, on=entry.overridden_on)

    def report(self) -> CellReport:
        more = [warned("more_edits", count=self._unlisted)] if self._unlisted else []
        return CellReport(
            cells=self.cells,
            findings=sorted(self._findings, key=_order) + more,
            open_questions=sorted(self._questions, key=lambda asked: (asked.date, asked.keys, asked.column, asked.id)),
            watched_batches=sorted(self._watched),
            objections=self._checks.objections(),
        )

    def _list(self, code: str, entry: LogEntry, **facts: object) -> None:
        assert entry.sent
        edit = entry.sent.edit
        if len(self._findings) == EDITS_LISTED:
            self._unlisted += 1
            return
        facts |= {"study": edit.keys, "column": edit.column_name, "day": edit.effective_date}
        finding = warned(code, edit.cell or "", adds=edit.op == "add", value=edit.value, **facts)
        self._findings += about(entry.sent.file, [finding])


def _order(finding: Finding) -> tuple[object, ...]:
    return finding.code, finding.facts["study"], finding.facts["column"], finding.facts["day"], finding.source


class CellChecks:
    """Collects the objections to the replayed cells, which it is shown one by one."""

    def __init__(self, trial: Trial) -> None:
        self._trial, self._commit = trial, trial.plan.commit
        workbooks = self._commit.workbooks if self._commit else ()
        self._new = {save.id: save for save in workbooks if save.sha256}  # not the values that `adopt` keeps
        self._found: list[Objection] = []
        self._additions: Counter[tuple[str, str]] = Counter()  # under a plain header, by file and column
        self._equal_to_total: Counter[tuple[str, str]] = Counter()

    def add(self, cell: CellTimeline, result: CellResult) -> None:
        if entry := result.overflow:
            finding = refused("total_too_large", column=cell.column, study=cell.keys, day=entry.day, type=cell.type)
            states = states_until(self._trial.index, dt.date.max) if self._commit else {}
            self._found.append(Objection(finding, states | self._suspects(cell, entry.day)))
        elif self._commit and is_numeric(cell.type):
            self._count_totals(cell, result)
            self._found += [*self._one_sided_transfers(cell, result), *self._other_currencies(cell)]
            if limits := self._trial.config.limits.get(cell.column):
                self._found += self._too_large(cell, result, limits)
                before = self._without_decisions(cell)
                if before and (first := next(_out_of_range(before, cell, result, limits), None)):
                    day, beyond = first
                    self._found.append(Objection(beyond, self._suspects(cell, day)))

    def objections(self) -> list[Objection]:
        exports = [
            Objection(refused("totals_as_additions", column=column, equal=equal, count=count), {file: ""})
            for (file, column), equal in self._equal_to_total.items()
            if equal > 1 and 2 * equal > (count := self._additions[file, column])
        ]
        return exports + self._found

    def _one_sided_transfers(self, cell: CellTimeline, result: CellResult) -> Iterator[Objection]:
        """Object to a transfer that would leave one study on another day than it reaches the other."""
        for entry in result.entries:
            if (sent := entry.sent) and sent.batch in self._new and sent.edit.transfer:
                day = sent.edit.effective_date
                if entry.status == "waiting" or entry.day != day:
                    yield Objection(
                        refused("transfer_study_absent", study=cell.keys, day=day), {sent.file: sent.edit.cell}
                    )

    def _other_currencies(self, cell: CellTimeline) -> Iterator[Objection]:
        if self._trial.config.currency:  # then the reader has held each workbook to that one
            return
        named = sorted(
            (sent for sent in cell.all_edits if sent.edit.currency), key=lambda sent: sent.batch in self._new
        )
        firsts: dict[str, FiledEdit] = {}
        for sent in named:
            unit = str(sent.edit.currency)
            other = next((first for known, first in firsts.items() if differ(known, unit)), None)
            if other and sent.batch in self._new:
                facts = {"currency": unit, "study": cell.keys, "other": other.file, "theirs": other.edit.currency}
                yield Objection(refused("currency_of_study", **facts), {sent.file: sent.edit.cell})
            else:
                firsts.setdefault(unit, sent)

    def _too_large(self, cell: CellTimeline, result: CellResult, limits: Limits) -> Iterator[Objection]:
        if limits.max_change is None:
            return
        for entry in result.entries:
            if entry.sent and entry.sent.batch in self._new and abs(change := entry.change_asked) > limits.max_change:
                facts = {"column": cell.column, "study": cell.keys, "change": change, "limit": limits.max_change}
                yield Objection(refused("change_too_large", **facts), {entry.sent.file: entry.sent.edit.cell})

    def _without_decisions(self, cell: CellTimeline) -> CellTimeline | None:
        """Return the cell with this run's master, but without what people did in it. None if they did nothing.

        An answer about a move only lets the master's own figure through, so it counts as the master's.
        """
        ledger, commit = self._trial.before, self._trial.index.commits[-1]
        config = ledger.config if ledger.commits else self._trial.config
        before = replace(
            cell,
            edits=[sent for sent in cell.edits if sent.batch not in self._new] + self._withdrawn_edits(cell),
            answers=[
                each for each in cell.answers if not (each.file and each.origin == "person" and each in commit.answers)
            ],
            additive=cell.column in config.additive_cols,
            master_books=config.master_books_additions,
        )
        return None if before == replace(cell, edits=list(cell.edits), answers=list(cell.answers)) else before

    def _withdrawn_edits(self, cell: CellTimeline) -> list[FiledEdit]:
        return self._withdrawn.get((cell.keys, cell.column), [])

    @cached_property
    def _withdrawn(self) -> dict[tuple[Key, str], list[FiledEdit]]:
        """Return, by cell, the edits of the saves that this run replaces or retracts."""
        trial = self._trial
        gone = {save.id for save in trial.before.workbooks} - {save.id for save in trial.index.workbooks}
        cells = Replay(trial.before, trial.batches, trial.narrowed).cells() if gone else ()
        return {(cell.keys, cell.column): [sent for sent in cell.edits if sent.batch in gone] for cell in cells}

    def _suspects(self, cell: CellTimeline, day: dt.date) -> dict[str, str]:
        """Return the new files that bear on a cell by `day`, each with its last row there."""
        if not self._commit:
            return {}
        files = {sent.file: "" for sent in self._withdrawn_edits(cell)}
        for sent in sorted(cell.edits, key=lambda sent: (sent.edit.effective_date, sent.edit.position)):
            files |= {sent.file: sent.edit.cell} if sent.batch in self._new and sent.edit.effective_date <= day else {}
        names = [save.name for save in self._new.values() if save.name in files]
        return sheets_about(self._commit, cell.keys) | {name: files[name] for name in names}

    def _count_totals(self, cell: CellTimeline, result: CellResult) -> None:
        """Count the additions that equal their study's total, as those of an export put in the inbox would."""
        masters = {day: master for day, _, master in result.days}
        for entry in result.entries:
            workbook = self._new.get(entry.sent.batch) if entry.sent else None
            if entry.sent and workbook and workbook.plain_amounts and entry.sent.edit.op == "add":
                amount = Decimal(entry.sent.edit.value or 0)
                totals = [Decimal(total) for total in (entry.old, masters.get(entry.day)) if total]
                self._additions[workbook.name, cell.column] += bool(amount)
                self._equal_to_total[workbook.name, cell.column] += bool(amount) and amount in totals


def _out_of_range(
    before: CellTimeline, cell: CellTimeline, result: CellResult, limits: Limits
) -> Iterator[tuple[dt.date, Finding]]:
    """Yield each day whose total is further out of range than it was, and is not the master's own value.

    The total is tried with and without the new rows that are held or waiting, since those may come to count.
    """
    old = {day: value for day, value, _ in replay_cell(before).days}
    new = {day: (value, master) for day, value, master in result.days}
    known, pending = set(before.edits), defaultdict[dt.date, Decimal](Decimal)
    for entry in result.entries:
        if entry.sent and entry.sent not in known and entry.status in ("held", "waiting"):
            pending[entry.day] += entry.change_asked
    was, value, master, unshown = None, None, None, Decimal(0)
    for day in sorted({*old, *new, *pending}):
        was, (value, master), unshown = old.get(day, was), new.get(day, (value, master)), unshown + pending[day]
        totals = [Decimal(value)] if value is not None and value != master else []
        for total in filter(Decimal.is_finite, totals + [Decimal(value or 0) + unshown] * bool(unshown)):
            start = Decimal(was) if was is not None and Decimal(was).is_finite() else None
            facts = {"column": cell.column, "study": cell.keys, "total": total, "day": day}
            if limits.min is not None and total < limits.min and (start is None or total < start):
                yield day, refused("below_min", limit=limits.min, **facts)
            if limits.max is not None and total > limits.max and (start is None or total > start):
                yield day, refused("above_max", limit=limits.max, **facts)
