"""Copies the ledger into a folder as of one commit, and puts such a copy back.

A backup is a Delta table of its own, with the same rows and so the same chain. It leaves out the publications, which
speak of tables that a restore makes anew.
"""

from collections.abc import Sequence
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.errors import InputError, Scd2Error
from clinical_scd2.core.ids import new_id
from clinical_scd2.core.location import Location, set_aside
from clinical_scd2.core.text import counted
from clinical_scd2.frames.building import small_frame
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.records import Commit
from clinical_scd2.ledger.store import Store, is_table_damaged
from clinical_scd2.ledger.table import OWNER, Ledger
from clinical_scd2.storage.lock import Lock
from clinical_scd2.storage.tables import Tables

_APPEND_ONLY = "delta.appendOnly"
_COMMITS_LISTED = 20


class Backup(NamedTuple):
    """What a backup holds: the ledger up to `last`, of which so many commits were `copied` this time."""

    place: str
    last: Commit
    copied: int

    def __str__(self) -> str:
        return f"{self.place} holds the ledger up to {_described(self.last)}. Copied {counted(self.copied, 'commit')}."


class WouldLoseError(InputError):
    """A restore would lose something, and was not confirmed."""


def back_up(store: Store, folder: Location) -> Backup:
    """Add to the backup in `folder` the commits that it lacks, in one write. Runs may go on meanwhile."""
    records = store.records()
    if records.broken:
        raise records.broken
    commits, (tables, copy) = records.index.commits, _opened(store, folder)
    if not commits:
        raise InputError(f"There is no ledger {store.tables.describe(store.ledger.name)} to back up. Check --home.")
    place = tables.folder(copy.name)
    if place == store.tables.folder(store.ledger.name):
        raise InputError(f"{place} is the ledger itself. Name another folder.")
    with Lock(folder / f".{copy.name}.lock"):
        held = copy.records().index.commits
        if others := _lacking(commits, held):
            raise InputError(
                f"The backup {place} has {_described(others[0])}, which this ledger lacks; nothing changed. "
                "Restore that backup, or name another folder."
            )
        if new := commits[len(held) :]:
            store.ledger.check_rows(commits, since=len(held))
            rows = _rows_of(store.ledger, new)
            if held:
                tables.append(copy.name, rows, {"mergeSchema": "true"})
            else:
                tables.create(copy.name, rows, _properties(store.tables, store.ledger.name))
        _checked(copy)
    return Backup(str(place), commits[-1], len(new))


def read_backup(store: Store, folder: Location) -> LedgerIndex:
    """Return the ledger that the backup in `folder` holds, once its whole chain is checked."""
    tables, copy = _opened(store, folder)
    if not tables.exists(copy.name):
        raise InputError(f"{folder} has no backup of {store.config.name}; nothing changed. Check the folder.")
    return _checked(copy)


def put_back(store: Store, folder: Location, index: LedgerIndex, *, confirmed: bool) -> None:
    """Make the ledger equal the backup that was read. The caller holds the lock, and then rebuilds the other tables."""
    (tables, copy), name = _opened(store, folder), store.ledger.name
    unreadable = [each for each in (name, *store.outputs.values()) if _has_damaged_log(store, each)]
    losses = [
        f"the table {store.tables.describe(each)}, whose Delta log cannot be read. It is set aside"
        for each in unreadable
    ]
    if (losses := _lost_commits(store, index, unreadable) + losses) and not confirmed:
        listed = "".join(f"  {loss}\n" for loss in losses)
        raise WouldLoseError(
            f"The backup ends with {_described(index.commits[-1])}. Restoring it would lose:\n{listed}"
            "Nothing changed. If that is meant, confirm it with --yes."
        )
    for place in filter(None, map(store.tables.folder, unreadable)):
        set_aside(place, f"{place.name}.damaged-{new_id()[:8]}")
    rows, properties = _rows_of(copy, index.commits), _properties(tables, copy.name)
    if store.tables.exists(name):  # written over, so that its grants stay
        store.tables.set_properties(name, {_APPEND_ONLY: "false"})
        try:
            store.tables.replace(name, rows)
        finally:
            store.tables.set_properties(name, {_APPEND_ONLY: "true"})
    else:
        store.tables.create(name, rows, properties)


def _opened(store: Store, folder: Location) -> tuple[Tables, Ledger]:
    tables = Tables(store.spark, folder)
    return tables, Ledger(tables, f"{store.config.name}_ledger", store.config.renamed)


def _checked(copy: Ledger) -> LedgerIndex:
    records = copy.records()
    if records.broken:
        raise records.broken
    copy.check_rows(records.index.commits)
    return records.index


def _rows_of(ledger: Ledger, commits: Sequence[Commit]) -> DataFrame:
    """Return the rows of some commits. No later commit adds to their batches, so these are the same at any time."""
    rows = ledger.rows()
    batches = [[batch] for commit in commits for batch in (commit.id, *commit.batches)]
    wanted = F.broadcast(small_frame(rows.sparkSession, {"batch": "string"}, batches))
    return rows.join(wanted, "batch", "left_semi").select(*rows.columns)


def _properties(tables: Tables, name: str) -> dict[str, str]:
    """Return the properties that make a table a ledger. Delta's own would bind the copy to this table's features."""
    own = ("scd2.", "delta.dataSkippingNumIndexedCols")
    return {key: value for key, value in tables.properties(name).items() if key.startswith(own)} | {
        _APPEND_ONLY: "true"
    }


def _lacking(commits: Sequence[Commit], others: Sequence[Commit]) -> list[Commit]:
    known = {commit.sha256 for commit in commits}
    return [commit for commit in others if commit.sha256 not in known]


def _lost_commits(store: Store, backup: LedgerIndex, unreadable: Sequence[str]) -> list[str]:
    """List what the store has and the backup lacks. Where the ledger cannot say, the history's label does."""
    name, history = store.ledger.name, store.config.history
    for table, setting in ((name, "ledger"), (history, f"history of ledger {backup.commits[0].id}")):
        is_there = table not in unreadable and store.tables.exists(table)
        if is_there and store.tables.properties(table).get(OWNER) != setting:
            raise InputError(
                f"{store.tables.describe(table)} does not belong to the ledger in this backup, so it is never "
                "written. Set `history` to a new name, or restore into another home."
            )
    lost: list[str]
    if name in unreadable or is_table_damaged(store, name):
        lost, losses = [], ["whatever the damaged ledger has beyond the backup"] * (name not in unreadable)
    else:
        try:
            ledger = store.ledger.records().index
            lost, losses = [_described(each, ledger) for each in _lacking(backup.commits, ledger.commits)], []
        except Scd2Error as error:
            lost, losses = [], [f"whatever the ledger has beyond the backup ({error})"]
    losses += lost[:_COMMITS_LISTED]
    losses += [f"and {len(lost) - _COMMITS_LISTED:,} more commits"] * (len(lost) > _COMMITS_LISTED)
    if not lost and history not in unreadable and (label := store.lost_commit(backup)):
        losses.append(f"the commits up to {label.sequence} ({label.command}, {label.at} UTC), which the history shows")
    return losses


def _has_damaged_log(store: Store, name: str) -> bool:
    if store.tables.folder(name) is None or not store.tables.exists(name):
        return False
    try:
        store.tables.properties(name)
        store.tables.commits(name)
    except Scd2Error:
        return True
    return False


def _described(commit: Commit, ledger: LedgerIndex | None = None) -> str:
    """Name a commit by who made it and when, and by what it took in."""
    inputs = [each.title for each in commit.states] + commit.file_names + [each.title for each in commit.rekeys]
    inputs += [each.name for each in commit.submissions] + [str(each.day) for each in commit.closes]
    inputs += [counted(len(commit.answers), "answer")] * bool(commit.answers)
    if ledger:
        inputs += [ledger.inputs[each.input].title for each in commit.retractions]
        inputs += [ledger.submissions[each.submission].submission.name for each in commit.approvals]
    listed = ", ".join(dict.fromkeys(inputs[:5])) + ", ..." * (len(inputs) > 5)
    made = f"{commit.command} by {commit.by}, {commit.at:%Y-%m-%d %H:%M} UTC"
    return f"commit {commit.sequence} ({made}: {listed})" if listed else f"commit {commit.sequence} ({made})"
