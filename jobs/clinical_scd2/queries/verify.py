"""Checks the ledger's chain, and compares the published tables with a replay of the whole ledger."""

import re
from collections.abc import Callable, Sequence

from pyspark.sql import DataFrame

from clinical_scd2.compare.soundness import odd_columns, odd_rows, odd_versions
from clinical_scd2.core.errors import InputError, MismatchError
from clinical_scd2.core.findings import Finding
from clinical_scd2.core.text import counted, key_text, printable
from clinical_scd2.frames.columns import START, cols, own_name
from clinical_scd2.frames.gold import gold_records
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.records import FORMAT, Commit
from clinical_scd2.ledger.store import Store
from clinical_scd2.ledger.table import Records
from clinical_scd2.queries.published import Published
from clinical_scd2.replay.closed_days import late_changes, require_signed_figures
from clinical_scd2.replay.log import change_log

_ROWS_NAMED = 20


def verify(store: Store, records: Records, seal: str | None) -> list[Finding]:
    """Raise MismatchError for the first fault. Return the changes on closed days to columns that were not signed."""
    store.ledger.check_rows(records.index.commits)
    if seal is not None:
        sealed_commit(records.index, seal)
    replay = Published.read(store, records).replay
    index = replay.index
    source = replay.source(index.commits[-1].at)
    _compare(
        store,
        store.config.history,
        source,
        dated_by=replay.axis.start,
        odd_of=lambda stored: odd_versions(stored, source, replay.keys, index.compared, index.columns, replay.axis),
    )
    history = store.tables.read(store.config.history)
    require_signed_figures(replay, history)
    if store.config.gold:
        _compare(store, store.config.gold, gold_records(history, store.config, index.baseline, replay.axis))
    if store.config.log and index.format == FORMAT:  # an older log table is written anew with the upgrade
        _compare(store, store.config.log, change_log(replay), "change", own_name("effective_date", replay.keys))
    return late_changes(replay)


def verdict_lines(index: LedgerIndex, history: str, remarks: Sequence[str], seal: str | None) -> list[str]:
    """Say what a `verify` that has passed has shown. `remarks` tell of late changes to columns that were not signed."""
    lines = [f"{history} equals a replay of its ledger."]
    lines += [f"The ledger's chain is whole, up to commit {index.sequence}."] * (index.format > 1)
    lines += remarks
    if seal:
        commit = sealed_commit(index, seal)
        what = f"the close of {commit.closes[0].day}" if commit.closes else f"a {commit.command}"
        lines.append(f"The seal is that of commit {commit.sequence}: {what}, by {commit.by}.")
        reopened = [close.day for each, close, is_reopened in index.closes if each is commit and is_reopened]
        lines += [f"{day} has been reopened since, so its figures may have changed." for day in reopened]
    return list(map(printable, lines))


def sealed_commit(index: LedgerIndex, seal: str) -> Commit:
    """Return the commit that a seal names. Its first 16 digits are enough."""
    digits = seal.strip().lower()
    if not re.fullmatch(r"[0-9a-f]{16,64}", digits):
        raise InputError(f'"{seal}" is not a seal. Give the 64 digits that `scd2 close` printed, or the first 16.')
    for commit in index.commits:
        if commit.format > 1 and commit.sha256 and commit.sha256.startswith(digits):
            return commit
    raise MismatchError(
        f"The ledger {index.config.ledger} holds no commit with the seal {digits}. If the seal is typed rightly, the "
        "ledger was rewritten or cut back since that close. `scd2 restore` puts a backup back."
    )


def _compare(
    store: Store,
    name: str,
    expected: DataFrame,
    what: str = "version",
    dated_by: str = START,
    odd_of: Callable[[DataFrame], DataFrame] | None = None,
) -> None:
    """Raise MismatchError if the table `name` differs from `expected`. `what` is the word for one of its rows.

    With `odd_of`, which finds a table's wrong rows, `expected` only tells the columns.
    """
    if not store.tables.exists(name):
        raise _mismatch(name, ["the table is missing"])
    stored, identity = store.tables.read(name), [*store.config.keys, dated_by]
    if odd := odd_columns(stored, expected):
        raise _mismatch(name, [f'only one side has the column "{column}" as {kind}' for column, kind in odd])
    found = (odd_of(stored) if odd_of else odd_rows(stored, expected, identity)).orderBy(*cols(identity))
    if first := found.take(_ROWS_NAMED + 1):
        lines = [f'the {what} of "{key_text(key)}" from {day} {fault}' for *key, day, fault in first[:_ROWS_NAMED]]
        raise _mismatch(name, lines + ([f"... {counted(found.count(), what)} in all"] if first[_ROWS_NAMED:] else []))


def _mismatch(name: str, lines: list[str]) -> MismatchError:
    listed = "".join(f"  {printable(line)}\n" for line in lines)
    return MismatchError(f"{name} differs from a replay of its ledger:\n{listed}`scd2 rebuild` repairs it.")
