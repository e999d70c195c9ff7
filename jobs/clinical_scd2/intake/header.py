"""The part of a commit that says when, by whom and under which settings it is made."""

import datetime as dt
import getpass
import os

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import refused
from clinical_scd2.intake.request import Request
from clinical_scd2.ledger.manifest import LedgerIndex
from clinical_scd2.ledger.records import Commit
from clinical_scd2.ledger.store import Store
from clinical_scd2.rules.cell import RULES
from clinical_scd2.version import __version__
from clinical_scd2.wording.findings import sentence

_CLOCK_SLACK = dt.timedelta(minutes=10)


def next_header(store: Store, base: LedgerIndex, request: Request) -> Commit:
    last = base.commits[-1] if base.commits else None
    now = dt.datetime.now(dt.UTC)
    if last and not request.clock_was_ahead:
        if now < last.at - _CLOCK_SLACK:
            times = {"now": f"{now:%Y-%m-%d %H:%M}", "at": f"{last.at:%Y-%m-%d %H:%M}"}
            raise InputError(sentence(refused("clock_behind", **times)))
        now = max(now, last.at)
    today = store.config.day_of(now)
    return Commit(
        sequence=base.sequence + 1,
        rules=RULES,
        at=now,
        engine=store.tables.engine,
        by=request.by or _user(store),
        command=request.command,
        run_id=request.run_id,
        package_version=__version__,
        config=store.config.model_dump(mode="json", exclude={"airflow"}),
        baseline=last.baseline if last else store.config.baseline_date,
        first_run=min(last.first_run, today) if last and last.first_run else None,
        last_run=min(last.last_run, today) if last and last.last_run else None,
        restores=last.restores if last else 0,
    )


def _user(store: Store) -> str:
    """In a catalog the session knows who is writing. A local one only knows the login."""
    if store.tables.warehouse is None:
        return str(store.spark.sql("SELECT current_user()").collect()[0][0])
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()}"
