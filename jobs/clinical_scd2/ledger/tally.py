"""Adds the ledger's commits up: which inputs came, which were withdrawn, and which days are closed."""

import datetime as dt
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.edit import Key
from clinical_scd2.core.grain import Grain
from clinical_scd2.ledger.records import (
    FORMAT,
    AnswerFile,
    Close,
    Commit,
    Difference,
    Input,
    MasterState,
    Refusal,
    Rekey,
    RowSet,
    Workbook,
)
from clinical_scd2.ledger.renames import Renames
from clinical_scd2.ledger.submissions import Submitted, submissions_in
from clinical_scd2.rules.cell import RULES
from clinical_scd2.rules.question import Answer
from clinical_scd2.rules.rekeys import KeyChange, KeyChanges

_REPLAY_SETTINGS = (
    "name",
    "history",
    "keys",
    "compare_cols",
    "ignore_cols",
    "retired_cols",
    "additive_cols",
    "master_books_additions",
    "timezone",
    "grain",
)
# What `_add` changes. It replaces their values and never changes one, so a tally can go on from copies of these.
_SUMS = (
    *("contents", "differences", "inputs", "recorded_in", "skipped", "latest_states", "saves", "answers", "closed"),
    *("refused_now", "answer_files", "_withdrawn", "_first_differences"),
)


class Recorded(NamedTuple):
    """The commit from which an input counts, and who is behind it."""

    commit: Commit  # never a copy, since a commit gets its final time only when it is written
    by: str

    @property
    def at(self) -> dt.datetime:
        return self.commit.at


class Withdrawal(NamedTuple):
    status: str  # replaced or retracted
    recorded: Recorded
    reason: str | None = None


class ClosedDays(NamedTuple):
    """The days up to `through`, and the close that covers them. That is the close's day, unless some were reopened."""

    through: dt.date
    commit: Commit
    close: Close


class Tally:
    """The sum of some commits' records. All but `recorded` gives the columns the names that `renamed` leads to."""

    def __init__(
        self, recorded: Sequence[Commit], renamed: Mapping[str, str] | None = None, earlier: Self | None = None
    ) -> None:
        """Add the commits up. Those that an `earlier` tally has added already are not gone through again."""
        self.recorded, self._earlier = list(recorded), earlier
        self.renames = Renames(renamed)
        new = list(map(self.renames.in_commit, recorded[earlier.sequence if earlier else 0 :]))
        self.commits: list[Commit] = earlier.commits + new if earlier else new
        settings = self.commits[-1].config if self.commits else {}
        self.grain = Grain(settings.get("grain", "day"), settings.get("timezone", "UTC"))
        self.contents: dict[str, RowSet] = {}
        self.differences: dict[tuple[str, str | None], Difference] = {}
        self.inputs: dict[str, Input] = {}
        self.recorded_in: dict[str, Recorded] = {}
        self.skipped: set[str] = set()
        self.latest_states: dict[object, MasterState] = {}  # by slot
        self.saves: dict[str, list[Workbook]] = {}  # of each workbook, since it was last retracted
        self.answers: dict[tuple[Key, str], list[Answer]] = {}  # by cell, oldest first
        self.closed: list[ClosedDays] = []  # oldest first
        self.refused_now: dict[str, Refusal] = {}  # by name, until that is accepted or the file is taken away
        self.answer_files: dict[str, AnswerFile] = {}  # by SHA-256
        self._withdrawn: dict[str, Withdrawal] = {}
        self._first_differences: dict[str, Difference] = {}
        for name in _SUMS if earlier else ():
            setattr(self, name, getattr(earlier, name).copy())
        for commit in new:
            self._add(commit)

    @cached_property
    def submissions(self) -> dict[str, Submitted]:
        return submissions_in(self.commits)

    def _add(self, commit: Commit) -> None:
        own = Recorded(commit, commit.by)
        self.contents |= {content.id: content for content in commit.contents}
        self.answer_files |= {sheet.sha256: sheet for sheet in commit.answer_files}
        self.skipped.update(commit.skipped)
        for difference in commit.differences:
            self.differences[difference.content, difference.base] = difference
            self._first_differences.setdefault(difference.content, difference)
        for state in commit.states:
            self.inputs[state.id], self.recorded_in[state.id] = state, own
            if earlier := self.latest_states.get(state.slot):
                self._withdrawn.setdefault(earlier.id, Withdrawal("replaced", own))
            self.latest_states[state.slot] = state
        for rekey in commit.rekeys:
            self.inputs[rekey.id], self.recorded_in[rekey.id] = rekey, self._as_sent(commit, rekey)
        for workbook in commit.workbooks:
            self.inputs[workbook.id], self.recorded_in[workbook.id] = workbook, self._as_sent(commit, workbook)
            saves = self.saves.get(workbook.name, [])
            if saves and self.is_retracted(saves[-1].id):
                saves = []
            if saves:
                self._withdrawn[saves[-1].id] = Withdrawal("replaced", own)
            self.saves[workbook.name] = [*saves, workbook]
        for retraction in commit.retractions:
            self._withdrawn[retraction.input] = Withdrawal(
                "retracted", self._as_sent(commit, retraction), retraction.reason
            )
            if retraction.came_early:
                self._forget(self.inputs[retraction.input])
        for name in (*commit.cleared, *commit.file_names, *(each.name for each in commit.states)):
            self.refused_now.pop(name, None)
        for submission in commit.submissions:
            self.refused_now.pop(submission.name, None)
        self.refused_now |= {refusal.name: refusal for refusal in commit.refusals if refusal.kind != "table"}
        for answer in commit.answers:
            cell = answer.keys, answer.column
            self.answers[cell] = [*self.answers.get(cell, ()), answer]
        for close in commit.closes:
            if close.reopens:
                self._reopen(close.day, commit)
            elif close.day > (self.closed_through or dt.date.min):
                self.closed.append(ClosedDays(close.day, commit, close))

    def _as_sent(self, commit: Commit, record: object) -> Recorded:
        """Name the sender too, if the commit is an approval of this record."""
        for submitted in (self.submissions[approval.submission] for approval in commit.approvals):
            sent, inputs = submitted.submission, submitted.submission.inputs
            if record in (*inputs.workbooks, *inputs.rekeys, *inputs.retractions):
                by = f"{sent.sent_by or 'the inbox'}, approved by {' and '.join(submitted.approvers)}"
                return Recorded(commit, by)
        return Recorded(commit, commit.by)

    def _later(self, *inputs: Input) -> Recorded:
        return max((self.recorded_in[each.id] for each in inputs), key=lambda each: each.commit.sequence)

    def _forget(self, early: Input) -> None:
        if isinstance(early, MasterState):
            del self.latest_states[early.slot]
        elif isinstance(early, Workbook):
            del self.saves[early.name]

    def _reopen(self, day: dt.date, commit: Commit) -> None:
        eve = day - dt.timedelta(days=1)
        kept = [days for days in self.closed if days.through < eve]
        cut = [days._replace(through=eve) for days in self.closed if days.through >= eve][:1]
        self.closed = kept + cut if commit.baseline and day > commit.baseline else []

    def until(self, sequence: int) -> Self:
        if sequence >= self.sequence:
            return self
        if self._earlier:
            return self._earlier.until(sequence)
        return type(self)(self.recorded[:sequence], self.renames.setting)

    def known_at(self, moment: dt.datetime) -> Self:
        """Return the ledger as it stood at a moment. A commit that a wrong clock dated later precedes the next."""
        return self.until(max((commit.sequence for commit in self.commits if commit.at <= moment), default=0))

    def plus(self, commit: Commit | None) -> Self:
        return type(self)([*self.recorded, commit], self.renames.setting, self) if commit else self

    def newest_save(self, name: str) -> Workbook | None:
        return self.saves[name][-1] if name in self.saves else None

    def is_retracted(self, input_id: str) -> bool:
        return input_id in self._withdrawn and self._withdrawn[input_id].status == "retracted"

    @property
    def sequence(self) -> int:
        return len(self.commits)

    @property
    def format(self) -> int:
        return self.commits[-1].format if self.commits else FORMAT

    @property
    def rules(self) -> int:
        return self.commits[-1].rules if self.commits else RULES

    @property
    def closed_through(self) -> dt.date | None:
        return self.closed[-1].through if self.closed else None

    @property
    def closed_under(self) -> list[tuple[dt.date, int]]:
        """Return the last day of each stretch of closed days, with the version of the rules it was closed under."""
        return [(days.through, days.commit.rules) for days in self.closed]

    @property
    def baseline(self) -> dt.date:
        baseline = self.commits[-1].baseline
        assert baseline is not None
        return baseline

    @cached_property
    def config(self) -> Config:
        """Return the settings that shape the replay, as the newest commit was made under them."""
        recorded = self.commits[-1].config
        settings = {name: recorded[name] for name in _REPLAY_SETTINGS if name in recorded}
        return Config.model_validate(settings | {"renamed": self.renames.setting})

    @property
    def renamed_before(self) -> dict[str, str]:
        """Return the setting `renamed` as the newest commit recorded it."""
        return dict(self.commits[-1].config.get("renamed", {})) if self.commits else {}

    @property
    def waiting(self) -> list[Submitted]:
        """Return what waits for approval, oldest first."""
        return [each for each in self.submissions.values() if each.status == "waiting"]

    @cached_property
    def arrivals(self) -> dict[Key, Key]:
        """Return the master's spelling of each new study that has come, by the key that a workbook gave it."""
        return {typed: key for commit in self.commits for typed, key in commit.arrivals}

    @cached_property
    def rekeys(self) -> list[Rekey]:
        return [each for each in self.inputs.values() if isinstance(each, Rekey) and not self.is_retracted(each.id)]

    @cached_property
    def key_changes(self) -> KeyChanges:
        return KeyChanges(KeyChange(rekey.old, rekey.new, rekey.date) for rekey in self.rekeys)

    @cached_property
    def workbooks(self) -> list[Workbook]:
        """Return the workbooks that count, in the order in which a day's edits apply."""
        newest = [saves[-1] for saves in self.saves.values() if not self.is_retracted(saves[-1].id)]
        return sorted(newest, key=lambda workbook: (workbook.sha256 is not None, workbook.date, workbook.name))

    @property
    def closes(self) -> list[tuple[Commit, Close, bool]]:
        """Return each close with its commit, and whether its day was reopened since."""
        decided = [(commit, close) for commit in self.commits for close in commit.closes]
        return [
            (commit, close, any(later.reopens and later.day <= close.day for _, later in decided[at:]))
            for at, (commit, close) in enumerate(decided)
            if not close.reopens
        ]

    def close_covering(self, day: dt.date) -> tuple[Commit, Close] | None:
        """Return the first close that covers `day`, and has not been reopened."""
        covering = (
            (commit, close) for commit, close, is_reopened in self.closes if close.day >= day and not is_reopened
        )
        return next(covering, None)

    @property
    def adopted_on(self) -> dt.date | None:
        """Return the day on which an adopted past ends: that of its adoption, or of an earlier export sent with it."""
        first = self.commits[0]
        if first.command != "adopt":
            return None
        day = first.at.astimezone(ZoneInfo(first.config["timezone"])).date()
        return min([day, *(state.date for state in first.states if state.origin != "adopted")])

    def holds(self, content: str) -> bool:
        return content in self._first_differences

    def batches_of(self, content: str | None) -> list[str]:
        """Return the batches that, laid over one another in this order, give `content`."""
        batches = []
        while content is not None:
            difference = self._first_differences[content]
            batches.append(difference.batch)
            content = difference.base
        return batches[::-1]
