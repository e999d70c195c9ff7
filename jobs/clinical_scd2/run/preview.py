"""Describes what a write would do, with a fingerprint that ties the write to what a person was shown."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from hashlib import sha256
from typing import NamedTuple

from pyspark.sql import Column
from pyspark.sql import functions as F

from clinical_scd2.compare.actions import REFRESH, has_action
from clinical_scd2.compare.pairs import side
from clinical_scd2.core.edit import Key
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import Finding, noted, refusals
from clinical_scd2.core.types import zero_of
from clinical_scd2.frames.columns import ACTIVE
from clinical_scd2.frames.conversion import as_text
from clinical_scd2.ledger.records import Inputs
from clinical_scd2.queries.workbook_rows import AppliedRow, DroppedRow, Value, applied_rows, dropped_rows, typed
from clinical_scd2.rules.cell import unbooked
from clinical_scd2.rules.question import Answer, Question
from clinical_scd2.run.effect import Effect
from clinical_scd2.run.trial import Trial
from clinical_scd2.wording.amounts import total

MOST_LISTED = 200


class EffectChangedError(InputError):
    """The effect of a write is no longer the one that its preview showed."""

    def __init__(self) -> None:
        super().__init__(
            "Nothing changed: since this was shown, other inputs have changed its effect. Look at it again."
        )


class ChangedCell(NamedTuple):
    """A cell whose present value changes."""

    study: Key
    column: str
    before: Value
    after: Value


class AnsweredQuestion(NamedTuple):
    """A question with its new answer, and how its cell stands from then on."""

    question: Question
    earlier: Answer | None  # the one that it replaces
    open: Decimal  # the additions that the master has not booked
    is_held: bool  # by another question


@dataclass
class Preview:
    """What a trial would do. If it `needs_approval`, that is what would happen once it is approved."""

    findings: list[Finding]
    taken: Inputs
    needs_approval: bool = False
    replaces: list[str] = field(default_factory=list)  # the ids of the saves and the closes that stop counting
    rows: list[AppliedRow] = field(default_factory=list)  # of the new workbooks
    dropped: list[DroppedRow] = field(default_factory=list)  # the first of those that a correction takes out
    answered: list[AnsweredQuestion] = field(default_factory=list)
    cells: list[ChangedCell] = field(default_factory=list)  # of the first studies, where `rows` does not tell all
    studies: int = 0  # that change on any day
    net_change: dict[str, Decimal] = field(default_factory=dict)
    first_day: dt.date | None = None  # that changes
    new_questions: list[Question] = field(default_factory=list)

    @property
    def refused(self) -> list[Finding]:
        return refusals(self.findings)

    @property
    def can_be_confirmed(self) -> bool:
        return not self.refused and not self.taken.is_empty

    @property
    def fingerprint(self) -> str:
        """Return a hash of all that a person is shown. Ids and times, which differ in each trial, are left out."""
        taken = self.taken
        inputs = [
            [file.sha256 for file in taken.files],
            [(each.id, each.verdict, each.covers) for each in taken.answers],
            [each.input for each in taken.retractions],
            [(each.old, each.new, each.date) for each in taken.rekeys],
            [(each.day, each.reopens, each.studies, each.totals, each.digest) for each in taken.closes],
            [(each.submission, each.approves) for each in taken.approvals],
        ]
        answered = [(each.question.total, *each[1:]) for each in self.answered]
        asked = [(each.id, each.covers, each.total_if_yes, each.total_if_no) for each in self.new_questions]
        figures = self.rows, self.dropped, self.cells, self.studies, self.net_change, self.first_day
        shown = self.findings, inputs, self.needs_approval, self.replaces, answered, asked, figures
        return sha256(repr(shown).encode()).hexdigest()


def preview_of(trial: Trial, effect: Effect | None) -> Preview:
    """Return the preview of a trial that has passed its checks. An idle one has no `effect`."""
    plan, index, before = trial.plan, trial.index, trial.before
    preview = Preview(list(plan.findings), plan.commit or Inputs(), plan.needs_approval)
    if effect is None or not preview.can_be_confirmed:
        return preview
    saves, totals = preview.taken.workbooks, effect.totals
    preview.findings += [noted("finishes_earlier_run")] * (trial.published.sequence < before.sequence)
    earlier = [old.id for old in before.workbooks if old.name in {save.name for save in saves}]
    preview.replaces = earlier + [days.commit.id for days in before.closed if days not in index.closed]
    if saves:
        by_batch = applied_rows(trial.replay.replayed_cells(), [save.id for save in saves], index.columns)
        preview.rows = [row for rows in by_batch.values() for row in rows]
        preview.dropped = [row for save in saves for row in dropped_rows(trial.replay, save, MOST_LISTED + 1)]
    preview.answered = list(answered_questions(trial))
    preview.studies, preview.first_day = totals["studies"], totals["earliest"]
    preview.cells = _changed_cells(effect) if preview.studies and (earlier or not saves) else []
    for at, (name, kind) in enumerate(index.additive.items()):
        preview.net_change[name] = totals[f"net{at}"] or zero_of(kind)
    known = set(plan.publication.open_questions if plan.publication else ())
    known -= {answer.id for answer in preview.taken.answers}
    preview.new_questions = [question for question in effect.cells.open_questions if question.id not in known]
    return preview


def answered_questions(trial: Trial) -> Iterator[AnsweredQuestion]:
    """Yield each question that a person answers in a trial."""
    commit = trial.plan.commit
    given = {answer.id for answer in commit.answers if answer.origin == "person"} if commit else set()
    for cell, result in trial.replay.replayed_cells() if given else ():
        earlier = {answer.id: answer for answer in trial.before.answers.get((cell.keys, cell.column), ())}
        still_open = total([zero_of(cell.type), *(each.open for each in unbooked(result, dt.date.max))])
        is_held = any(each.status == "open" for each in result.questions)
        for question in (each for each in result.questions if each.id in given):
            yield AnsweredQuestion(question, earlier.get(question.id), still_open, is_held)


def answer_notes(trial: Trial) -> Iterator[Finding]:
    """Tell what each answer has made of its study's total."""
    for question, _, still_open, is_held in answered_questions(trial):
        if question.kind != "left":
            cell = {"study": question.keys, "column": question.column, "day": question.counts_on}
            yield noted("answered", **cell, total=question.total, open=still_open, held=is_held)


def _changed_cells(effect: Effect) -> list[ChangedCell]:
    """Compare the active versions of the first changed studies, before and after."""
    index = effect.trial.index
    types = index.compared_types

    def texts(alias: str, kinds: dict[str, str]) -> Column:
        return F.array(*[as_text(side(alias, name), kind) for name, kind in kinds.items()])

    def active(alias: str) -> Column:
        return F.first(F.when(side(alias, ACTIVE) == 1, texts(alias, types)), ignorenulls=True).alias(f"{alias}_values")

    study = F.when(F.col("new").isNull(), texts("hist", index.key_types)).otherwise(texts("new", index.key_types))
    changed = effect.steps.actions_df.where(~has_action(REFRESH)).groupBy(study.alias("study"))
    absent = [None] * len(types)
    return [
        ChangedCell(tuple(key), name, typed(old, kind), typed(new, kind))
        for key, had, has in changed.agg(active("hist"), active("new")).orderBy("study").take(MOST_LISTED)
        for (name, kind), old, new in zip(types.items(), had or absent, has or absent, strict=True)
        if old != new
    ]
