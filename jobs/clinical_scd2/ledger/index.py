"""Says what the ledger's commits add up to: the inputs that count, and the batches that hold them."""

import datetime as dt
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple, Self, get_args
from zoneinfo import ZoneInfo

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.edit import Key
from clinical_scd2.core.grain import Grain, Point, moment_in
from clinical_scd2.core.types import is_numeric
from clinical_scd2.ledger.records import (
    FORMAT,
    AnswerFile,
    Close,
    Commit,
    Difference,
    Input,
    MasterState,
    Origin,
    Refusal,
    Rekey,
    Revaluation,
    RowSet,
    Workbook,
)
from clinical_scd2.ledger.renames import Renames
from clinical_scd2.ledger.submissions import Submitted, submissions_in
from clinical_scd2.rules.cell import RULES
from clinical_scd2.rules.question import Answer
from clinical_scd2.rules.rates import Rate
from clinical_scd2.rules.rekeys import KeyChange, KeyChanges

_RANK = {origin: rank for rank, origin in enumerate(get_args(Origin))}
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
# What `_add` changes. It replaces their values and never changes one, so an index can go on from copies of these.
_SUMS = (
    *("contents", "differences", "inputs", "recorded_in", "skipped", "latest_states", "saves", "answers", "closed"),
    *("refused_now", "answer_files", "_withdrawn", "_first_differences"),
)


class Withdrawal(NamedTuple):
    status: str  # replaced or retracted
    commit: Commit
    reason: str | None = None


class Span(NamedTuple):
    """A batch that counts, and the days that it speaks of."""

    batch: str
    first_day: dt.date
    last_day: dt.date
    rows: int
    at: dt.datetime | None = None  # from when a state's batch holds, at the grain of timestamps


class ClosedDays(NamedTuple):
    """The days up to `through`, and the close that covers them. That is the close's day, unless some were reopened."""

    through: dt.date
    commit: Commit
    close: Close


class LedgerIndex:
    """What some commits add up to. It is made from their records alone, and reads none of the ledger's rows.

    All but `recorded` gives the columns the names that the setting `renamed` leads to.
    """

    def __init__(
        self, recorded: Sequence[Commit], renamed: Mapping[str, str] | None = None, earlier: "LedgerIndex | None" = None
    ) -> None:
        """Add the commits up. Those that an `earlier` index has added already are not gone through again."""
        self.recorded, self._earlier = list(recorded), earlier
        self.renames = Renames(renamed)
        new = list(map(self.renames.in_commit, recorded[earlier.sequence if earlier else 0 :]))
        self.commits: list[Commit] = earlier.commits + new if earlier else new
        settings = self.commits[-1].config if self.commits else {}
        self.grain = Grain(settings.get("grain", "day"), settings.get("timezone", "UTC"))
        self.contents: dict[str, RowSet] = {}
        self.differences: dict[tuple[str, str | None], Difference] = {}
        self.inputs: dict[str, Input] = {}
        self.recorded_in: dict[str, Commit] = {}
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

    @cached_property
    def withdrawn(self) -> dict[str, Withdrawal]:
        """Return the inputs that do not count. An outranked state would again, if what outranks it were retracted."""
        withdrawn, standing = dict(self._withdrawn), {state.id for state in self.standing_states.values()}
        for state in self.latest_states.values():
            if state.id not in standing and not self.is_retracted(state.id):
                last = self.standing_states.get(self.point(state)) or self.daily_states[state.date]
                withdrawn[state.id] = Withdrawal("replaced", self._later(state, last))
        return withdrawn

    def _add(self, commit: Commit) -> None:
        self.contents |= {content.id: content for content in commit.contents}
        self.answer_files |= {sheet.sha256: sheet for sheet in commit.answer_files}
        self.skipped.update(commit.skipped)
        for difference in commit.differences:
            self.differences[difference.content, difference.base] = difference
            self._first_differences.setdefault(difference.content, difference)
        for state in commit.states:
            self.inputs[state.id], self.recorded_in[state.id] = state, commit
            if earlier := self.latest_states.get(state.slot):
                self._withdrawn.setdefault(earlier.id, Withdrawal("replaced", commit))
            self.latest_states[state.slot] = state
        for rekey in commit.rekeys:
            self.inputs[rekey.id], self.recorded_in[rekey.id] = rekey, self._as_sent(commit, rekey)
        for workbook in commit.workbooks:
            self.inputs[workbook.id], self.recorded_in[workbook.id] = workbook, self._as_sent(commit, workbook)
            saves = self.saves.get(workbook.name, [])
            if saves and self.is_retracted(saves[-1].id):
                saves = []
            if saves:
                self._withdrawn[saves[-1].id] = Withdrawal("replaced", commit)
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

    def _as_sent(self, commit: Commit, record: object) -> Commit:
        """Return the commit from which an input counts. If that approved it, `by` names the sender too."""
        for submitted in (self.submissions[approval.submission] for approval in commit.approvals):
            sent, inputs = submitted.submission, submitted.submission.inputs
            if record in (*inputs.workbooks, *inputs.rekeys, *inputs.retractions):
                by = f"{sent.sent_by or 'the inbox'}, approved by {' and '.join(submitted.approvers)}"
                return commit.model_copy(update={"by": by})
        return commit

    def _later(self, *inputs: Input) -> Commit:
        return max((self.recorded_in[each.id] for each in inputs), key=lambda commit: commit.sequence)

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

    def until(self, sequence: int) -> "LedgerIndex":
        if sequence >= self.sequence:
            return self
        if self._earlier:
            return self._earlier.until(sequence)
        return type(self)(self.recorded[:sequence], self.renames.setting)

    def known_at(self, moment: dt.datetime) -> "LedgerIndex":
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

    @cached_property
    def signed(self) -> list[str]:
        """Return the columns that were compared at the last close, and so may not change on closed days."""
        if not self.closed:
            return []
        _, commit, close = self.closed[-1]
        return close.digest.signed if close.digest else self.until(commit.sequence).compared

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

    @cached_property
    def recorded_names(self) -> dict[str, list[str]]:
        """Return the names under which the ledger has each column, the first one first."""
        names: dict[str, list[str]] = {}
        layouts = groupby(each.columns for commit in self.recorded for each in commit.contents)
        for name in dict.fromkeys(name for layout, _ in layouts for name in layout):
            names.setdefault(self.renames(name), []).append(name)
        return names

    def first_name(self, column: str) -> str:
        return self.recorded_names.get(column, [column])[0]

    @cached_property
    def states(self) -> list[MasterState]:
        """Return the master's states in order. An export outranks the table from its own point to its day's end."""
        kept = [state for state in self.latest_states.values() if not self.is_retracted(state.id)]
        point = self.grain.point
        kept.sort(key=lambda state: (point(state.date, state.at), _RANK[state.origin], state.at is not None, state.at))
        states: list[MasterState] = []
        for state in kept:
            if states and (last := states[-1]).origin != state.origin and last.date == state.date:
                if _RANK[last.origin] > _RANK[state.origin]:
                    continue
                while states and states[-1].origin == last.origin and self.point(states[-1]) == self.point(state):
                    states.pop()
            states.append(state)
        return states

    def point(self, state: MasterState) -> Point:
        """Return the point at which a state was seen."""
        return self.grain.point(state.date, state.at)

    @cached_property
    def standing_states(self) -> dict[Point, MasterState]:
        """Return the last state of each point, which is the one that counts."""
        return {self.point(state): state for state in self.states}

    @cached_property
    def daily_states(self) -> dict[dt.date, MasterState]:
        """Return the state at the end of each date, by which rates and the rules go."""
        return {state.date: state for state in self.states}

    @cached_property
    def daily_links(self) -> dict[dt.date, str]:
        """Return, for each day on which the master changed, the contents before and after as one text."""
        pairs = pairwise(self.daily_states.values())
        return {new.date: f"{old.content} {new.content}" for old, new in pairs if old.content != new.content}

    @cached_property
    def revaluations(self) -> dict[tuple[dt.date, str], Revaluation]:
        """Return the latest search for rates, by day and column, where the master's states are still those."""
        latest = {(each.date, each.column): each for commit in self.commits for each in commit.revaluations}
        return {key: each for key, each in latest.items() if each.link == self.daily_links.get(each.date)}

    @cached_property
    def rates(self) -> dict[str, dict[dt.date, tuple[Rate, ...]]]:
        """Return the rates by column and day. Days that were closed before the rules knew rates have none."""
        too_old = max((through for through, rules in self.closed_under if rules < 3), default=dt.date.min)
        found: dict[str, dict[dt.date, tuple[Rate, ...]]] = {}
        for (day, column), each in sorted(self.revaluations.items()):
            if each.rates and day > too_old and column in self.additive:
                found.setdefault(column, {})[day] = each.rates
        return found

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

    @cached_property
    def layouts(self) -> list[dict[str, str]]:
        """Return the states' columns with their types, each time that they change."""
        return [layout for layout, _ in groupby(self.contents[state.content].columns for state in self.states)]

    @cached_property
    def all_layouts(self) -> list[dict[str, str]]:
        """Return `layouts` for all contents, also those that no longer count."""
        return [layout for layout, _ in groupby(content.columns for content in self.contents.values())]

    @cached_property
    def columns(self) -> dict[str, str]:
        """Return the master's columns in the order that they came, each in its newest type."""
        return {name: kind for layout in self.layouts for name, kind in layout.items()}

    @property
    def key_types(self) -> dict[str, str]:
        return {key: self.columns[key] for key in self.config.keys}

    @property
    def compared(self) -> list[str]:
        return self.config.compared(self.columns)

    @property
    def uncompared(self) -> list[str]:
        return [name for name in self.columns if name not in self.config.keys and not self.config.compared([name])]

    @property
    def compared_types(self) -> dict[str, str]:
        return {name: self.columns[name] for name in self.compared}

    @property
    def additive(self) -> dict[str, str]:
        """Return the additive columns that hold numbers, with their types."""
        return {
            name: self.columns[name] for name in self.config.additive_cols if is_numeric(self.columns.get(name, ""))
        }

    @property
    def is_live(self) -> bool:
        """Tell whether the master is a table that speaks for each day on which it is read, and is not refused now."""
        newest = self.states[-1]
        commits = self.commits[self.recorded_in[newest.id].sequence - 1 :]
        since = (refusal for commit in commits for refusal in commit.refusals)
        is_refused = any(each.kind == "table" and (each.date or newest.date) >= newest.date for each in since)
        return newest.origin == "table" and not is_refused and not self.commits[-1].config.get("snapshot_column")

    @property
    def last_seen(self) -> dt.date:
        """Return the last day for which the ledger knows the master."""
        newest, last_run = self.states[-1].date, self.commits[-1].last_run
        return max(newest, last_run) if self.is_live and last_run else newest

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

    @property
    def studies(self) -> int:
        """Return how many studies the master has now."""
        return self.contents[self.states[-1].content].studies

    @cached_property
    def links(self) -> list[tuple[MasterState, str | None]]:
        """Return each state with the content before it."""
        return list(zip(self.states, [None, *(state.content for state in self.states)], strict=False))

    def is_opening(self, state: MasterState) -> bool:
        return state.date == self.states[0].date and self.point(state) == self.point(self.states[0])

    def holds_from(self, state: MasterState) -> tuple[dt.date, dt.datetime | None]:
        """Return a state's first day and moment: the baseline for the earliest, unless that is adopted (rule 5)."""
        if state.origin != "adopted" and self.is_opening(state):
            return self.baseline, moment_in(self.grain.point(self.baseline))
        return state.date, moment_in(self.point(state))

    def day_of(self, state: MasterState) -> dt.date:
        return self.holds_from(state)[0]

    @cached_property
    def master_spans(self) -> list[Span]:
        dated = [(self.holds_from(state), self.differences.get((state.content, base))) for state, base in self.links]
        return [Span(found.batch, day, day, found.rows, at) for (day, at), found in dated if found and found.rows]

    @cached_property
    def master_batches(self) -> list[str]:
        """Return the batches of `master_spans`, which are known even before there is a baseline."""
        linked = [self.differences.get((state.content, base)) for state, base in self.links]
        return [difference.batch for difference in linked if difference and difference.rows]

    @cached_property
    def edit_spans(self) -> list[Span]:
        return [Span(save.id, save.first_day, save.last_day, save.edits) for save in self.workbooks if save.edits]

    def lacking(self) -> dict[str, list[tuple[Point, Point]]]:
        """Return, for each column that the master lost at some time, the first and last point of each time without."""
        if len(self.layouts) < 2:
            return {}
        states = self.standing_states.values()
        layouts = [self.contents[state.content].columns.keys() for state in states]
        lost = {name for before, after in pairwise(layouts) if before != after for name in before - after}
        found: dict[str, list[tuple[Point, Point]]] = {name: [] for name in lost}
        for name in lost:
            for is_there, alike in groupby(states, lambda state: name in self.contents[state.content].columns):  # noqa: B023
                points = [self.grain.point(*self.holds_from(state)) for state in alike]
                found[name] += [] if is_there else [(points[0], points[-1])]
        return found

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

    def types_ever(self, name: str) -> list[str]:
        return sorted({layout[name] for layout in self.all_layouts if name in layout})
