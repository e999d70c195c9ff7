"""Says what the ledger holds: the master's states in order, its columns, and the batches that count."""

import datetime as dt
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple, get_args

from clinical_scd2.core.grain import Point, moment_in
from clinical_scd2.core.types import is_numeric
from clinical_scd2.ledger.records import (
    MasterState,
    Origin,
    Revaluation,
)
from clinical_scd2.ledger.tally import Tally, Withdrawal
from clinical_scd2.rules.rates import Rate

_RANK = {origin: rank for rank, origin in enumerate(get_args(Origin))}


class Span(NamedTuple):
    """A batch that counts, and the days that it speaks of."""

    batch: str
    first_day: dt.date
    last_day: dt.date
    rows: int
    at: dt.datetime | None = None  # from when a state's batch holds, at the grain of timestamps


class LedgerIndex(Tally):
    """All that is known of a ledger from its commits' records alone, without reading any of its rows."""

    @cached_property
    def withdrawn(self) -> dict[str, Withdrawal]:
        """Return the inputs that do not count. An outranked state would again, if what outranks it were retracted."""
        withdrawn, standing = dict(self._withdrawn), {state.id for state in self.standing_states.values()}
        for state in self.latest_states.values():
            if state.id not in standing and not self.is_retracted(state.id):
                last = self.standing_states.get(self.point(state)) or self.daily_states[state.date]
                withdrawn[state.id] = Withdrawal("replaced", self._later(state, last))
        return withdrawn

    @cached_property
    def signed(self) -> list[str]:
        """Return the columns that were compared at the last close, and so may not change on closed days."""
        if not self.closed:
            return []
        _, commit, close = self.closed[-1]
        return close.digest.signed if close.digest else self.until(commit.sequence).compared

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
        commits = self.commits[self.recorded_in[newest.id].commit.sequence - 1 :]
        since = (refusal for commit in commits for refusal in commit.refusals)
        is_refused = any(each.kind == "table" and (each.date or newest.date) >= newest.date for each in since)
        return newest.origin == "table" and not is_refused and not self.commits[-1].config.get("snapshot_column")

    @property
    def last_seen(self) -> dt.date:
        """Return the last day for which the ledger knows the master."""
        newest, last_run = self.states[-1].date, self.commits[-1].last_run
        return max(newest, last_run) if self.is_live and last_run else newest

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

    def types_ever(self, name: str) -> list[str]:
        return sorted({layout[name] for layout in self.all_layouts if name in layout})
