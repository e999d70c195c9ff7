"""The part of a commit that says when, by whom and under which settings it is made."""

import datetime as dt
import getpass
import os

from clinical_scd2.core.errors import InputError
from clinical_scd2.intake.request import Request
from clinical_scd2.ledger.manifest import Manifest
from clinical_scd2.ledger.records import Commit
from clinical_scd2.ledger.store import Store
from clinical_scd2.version import __version__

_CLOCK_SLACK = dt.timedelta(minutes=10)


def next_header(store: Store, base: Manifest, request: Request) -> Commit:
    last = base.commits[-1] if base.commits else None
    now = dt.datetime.now(dt.UTC)
    if last and now < last.at - _CLOCK_SLACK:
        raise InputError(
            f"This machine's clock says {now:%Y-%m-%d %H:%M} UTC, but the ledger's last commit was made at "
            f"{last.at:%Y-%m-%d %H:%M} UTC; nothing changed. Set the clock, and run this again."
        )
    return Commit(
        sequence=base.sequence + 1,
        at=max(now, last.at) if last else now,
        engine=store.tables.engine,
        by=request.by or _user(store),
        command=request.command,
        run_id=request.run_id,
        package_version=__version__,
        config=store.spec.model_dump(mode="json", exclude={"airflow"}),
        baseline=last.baseline if last else store.spec.baseline_date,
        first_run=last.first_run if last else None,
        last_run=last.last_run if last else None,
    )


def _user(store: Store) -> str:
    """In a catalog the session knows who is writing. A local one only knows the login."""
    if store.tables.warehouse is None:
        return str(store.spark.sql("SELECT current_user()").collect()[0][0])
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()}"
