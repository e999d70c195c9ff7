"""Settings that shape the whole past, and so change only by `rebuild`."""

import datetime as dt

from clinical_scd2.config.spec import Config
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import refused
from clinical_scd2.core.text import did_you_mean
from clinical_scd2.ledger.manifest import LedgerIndex
from clinical_scd2.wording.findings import sentence


def changed_settings(config: Config, base: LedgerIndex) -> list[str]:
    """The settings that would give the recorded inputs another history."""
    if not base.commits:
        return []
    then = base.config
    if config.keys != then.keys:
        raise InputError(
            f"keys changed from {then.keys} to {config.keys}, and a ledger cannot follow that; nothing changed. "
            "Undo the edit, or set `history` to a new name."
        )
    edited = {name for workbook in base.workbooks for name in workbook.columns}
    differs = {
        "additive_cols": edited & set(config.additive_cols) != edited & set(then.additive_cols),
        "master_books_additions": config.master_books_additions != then.master_books_additions
        and not edited.isdisjoint(then.additive_cols),
        "compare_cols": set(config.compare_cols) != set(then.compare_cols),
        "ignore_cols": set(config.ignore_cols) != set(then.ignore_cols),
        "baseline_date": config.baseline_date not in (None, base.baseline),
    }
    return [setting for setting, changed in differs.items() if changed]


def require_signed_columns(config: Config, base: LedgerIndex) -> None:
    """Refuse settings that no longer compare a signed column, since its closed days would take later values."""
    if dropped := [name for name in base.signed if name in base.compared and not config.compared([name])]:
        finding = refused("signed_column", columns=dropped, closed=base.closed_through, baseline=base.baseline)
        raise InputError(f"Nothing was rebuilt: {sentence(finding)}")


def rebuilt_baseline(config: Config, base: LedgerIndex) -> dt.date:
    """The baseline of a rebuild, once the settings are known to fit the ledger."""
    for name in () if config.compares_all else config.compare_cols:
        if name not in base.columns:
            hint = did_you_mean(name, base.columns)
            raise InputError(f'compare_cols names "{name}", which the master never had.{hint}')
    earliest = min([base.states[0].date, *(workbook.first_day for workbook in base.workbooks)])
    if config.baseline_date and config.baseline_date >= earliest:
        raise InputError(f"baseline_date must be before {earliest}, the earliest input's date; nothing changed.")
    return config.baseline_date or base.baseline
