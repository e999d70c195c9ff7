"""Keeps a dimension's tables lean: joins small files now and then, and frees those that were replaced.

Neither changes a row. No answer depends on Delta's time travel, so only a query that is still running needs old files.
"""

import datetime as dt
import logging

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.location import Location, entries
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.store import Store

log = logging.getLogger(__name__)
COMPACT_EVERY = 16  # commits of the ledger
_USUAL_RETENTION = dt.timedelta(days=7)


def regular_upkeep(store: Store, index: LedgerIndex) -> None:
    """Compact and vacuum the tables, if the ledger's newest commit is one at which that is due."""
    if index.sequence % COMPACT_EVERY:
        return
    log.info("Compacting small files ...")
    may_have_old_files = index.commits[-1].at - index.commits[0].at > _USUAL_RETENTION
    for name in (store.ledger.name, *store.outputs.values()):
        store.tables.compact(name)
        if may_have_old_files:
            store.tables.vacuum(name)


def vacuum(store: Store, days: int | None) -> dict[str, int | None]:
    """Free the files that were replaced over `days` ago. Return the bytes by table, which a catalog does not tell."""
    if days is not None and days < (store.tables.lock is None):
        raise InputError("Nothing was freed: that could delete the files of a run that is writing. Give more days.")
    freed: dict[str, int | None] = {}
    with store.lock():
        if not store.records().index.commits:  # it also refuses a table that is not this ledger's
            raise InputError(f"There is no ledger {store.tables.describe(store.ledger.name)} yet. Check --home.")
        for name in filter(store.tables.exists, (store.ledger.name, *store.outputs.values())):
            folder = store.tables.folder(name)
            before = _data_bytes(folder) if folder else 0
            store.tables.vacuum(name, None if days is None else 24 * days)
            freed[name] = before - _data_bytes(folder) if folder else None
    return freed


def _data_bytes(folder: Location) -> int:
    listed = (each for each in entries(folder) if not each.name.startswith(("_", ".")))
    return sum(_data_bytes(folder / each.name) if each.is_folder else each.size for each in listed)
