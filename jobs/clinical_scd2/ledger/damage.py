"""Says what to do about a table with a cut or missing file."""

from collections.abc import Iterator
from contextlib import contextmanager

from pyspark.sql import functions as F

from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.frames.columns import types_of
from clinical_scd2.frames.digests import row_hash
from clinical_scd2.ledger.store import Store
from clinical_scd2.storage.errors import is_damaged


@contextmanager
def naming_damage(store: Store) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not is_damaged(error):
            raise
        if is_table_damaged(store, store.ledger.name):
            ledger = store.tables.describe(store.ledger.name)
            raise Scd2Error(
                f"The ledger {ledger} has a damaged file; nothing changed. Restore it from a backup."
            ) from error
        for name in (name for name in store.outputs.values() if is_table_damaged(store, name)):
            raise Scd2Error(f"{name} has a damaged file. `scd2 rebuild` makes it anew from the ledger.") from error
        raise


def is_table_damaged(store: Store, name: str) -> bool:
    """Reads the whole table."""
    try:
        if store.tables.exists(name):
            df = store.tables.read(name)
            df.agg(F.max(row_hash(types_of(df)))).collect()
    except Exception as error:
        if is_damaged(error):
            return True
        raise
    return False
