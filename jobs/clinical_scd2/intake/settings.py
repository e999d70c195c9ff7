"""Starts the next commit, and checks that today's settings and clock fit the ledger."""

import datetime as dt
import getpass
import os

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import refused
from clinical_scd2.core.text import name_form, nearest
from clinical_scd2.intake.request import RebuildCommand, Request
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.records import Commit
from clinical_scd2.ledger.store import Store
from clinical_scd2.rules.cell import RULES
from clinical_scd2.version import __version__
from clinical_scd2.wording.findings import sentence

_CLOCK_SLACK = dt.timedelta(minutes=10)


def next_header(store: Store, base: LedgerIndex, request: Request) -> Commit:
    last = base.commits[-1] if base.commits else None
    now = dt.datetime.now(dt.UTC)
    if last and not (isinstance(request.command, RebuildCommand) and request.command.clock_was_ahead):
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
        command=request.command.name,
        run_id=request.run_id,
        package_version=__version__,
        config=store.config.model_dump(mode="json", exclude={"airflow", "web"}),
        baseline=last.baseline if last else store.config.baseline_date,
        first_run=min(last.first_run, today) if last and last.first_run else None,
        last_run=min(last.last_run, today) if last and last.last_run else None,
        restores=last.restores if last else 0,
    )


def _user(store: Store) -> str:
    """Return who is writing. In a catalog the session knows that, and a local one knows only the login."""
    if store.tables.warehouse is None:
        return str(store.spark.sql("SELECT current_user()").collect()[0][0])
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()}"


def changed_settings(config: Config, base: LedgerIndex) -> list[str]:
    """Return the settings that would give the recorded inputs another history."""
    if not base.commits:
        return []
    then = base.config
    if config.keys != then.keys:
        raise InputError(
            f"keys changed from {then.keys} to {config.keys}, and a ledger cannot follow that; nothing changed. "
            "Undo the edit, or set `history` to a new name."
        )
    edited = {name for workbook in base.workbooks for name in workbook.columns}
    edited |= {*config.additive_cols, *then.additive_cols} if base.rekeys else set()  # a merge sums them
    differs = {
        "additive_cols": edited & set(config.additive_cols) != edited & set(then.additive_cols),
        "master_books_additions": config.master_books_additions != then.master_books_additions
        and not edited.isdisjoint(then.additive_cols),
        "compare_cols": _listed(config) != _listed(then),
        "ignore_cols": set(config.ignore_cols) != set(then.ignore_cols),
        "baseline_date": config.baseline_date not in (None, base.baseline),
    }
    return [setting for setting, changed in differs.items() if changed]


def _listed(config: Config) -> set[str]:
    return {*config.compare_cols, *([] if config.compares_all else config.retired_cols)}


def require_rebuildable(config: Config, base: LedgerIndex) -> None:
    """Refuse settings under which a rebuild of that ledger would be refused."""
    changed_settings(config, base)
    require_signed_columns(config, base)
    rebuilt_baseline(config, base)


def require_signed_columns(config: Config, base: LedgerIndex) -> None:
    """Refuse settings that no longer compare a signed column, since its closed days would take later values."""
    if dropped := [name for name in base.signed if name in base.compared and not config.compared([name])]:
        finding = refused("signed_column", columns=dropped, closed=base.closed_through, baseline=base.baseline)
        raise InputError(f"Nothing was rebuilt: {sentence(finding)}")


def rebuilt_baseline(config: Config, base: LedgerIndex) -> dt.date:
    """Return the baseline of a rebuild. Refuse settings that do not fit the ledger."""
    if unknown := sorted(_listed(config) - {"*"} - base.columns.keys()):
        near = nearest(unknown[0], base.columns)
        raise InputError(sentence(refused("never_had_column", column=unknown[0], nearest=near)))
    spellings = {name_form(name): name for name in base.columns}
    for name in config.ignore_cols:
        if (own := spellings.get(name_form(name), name)) != name:
            raise InputError(f'ignore_cols names "{name}", which the history spells "{own}". Spell it like that.')
    earliest = min([base.states[0].date, *(workbook.first_day for workbook in base.workbooks)])
    if config.baseline_date and config.baseline_date >= earliest:
        raise InputError(f"baseline_date must be before {earliest}, the earliest input's date; nothing changed.")
    return config.baseline_date or base.baseline
