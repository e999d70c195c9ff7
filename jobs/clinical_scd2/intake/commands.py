"""Turns a request into a draft commit: everything that is new and good."""

import datetime as dt

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.text import did_you_mean
from clinical_scd2.frames.metadata import default_baseline
from clinical_scd2.intake.adopt.past import adopt
from clinical_scd2.intake.context import Draft
from clinical_scd2.intake.decisions.retract import retract
from clinical_scd2.intake.master.exports import export_offer
from clinical_scd2.intake.master.states import settle, take_in_states
from clinical_scd2.intake.master.table import later_offers, resumed_offer, table_offer
from clinical_scd2.intake.workbooks.take import take_in_workbooks


def take_in(draft: Draft) -> bool:
    """Fills the draft. True if there is something to commit."""
    command = draft.request.command
    changed = _changed_settings(draft)
    if command == "rebuild":
        _rebuild(draft)
        return bool(changed)
    if changed:
        raise InputError(
            f"{' and '.join(changed)} changed since the history was built; nothing changed. "
            "Run `scd2 rebuild` (first with --dry-run) to apply that to the whole past, or undo the edit."
        )
    {"run": _run, "load": _load, "retract": retract, "adopt": adopt}[command](draft)
    commit = draft.commit
    if not draft.manifest.states:
        return False
    if commit.baseline is None:
        dates = [state.date for state in commit.states] + [workbook.first_day for workbook in commit.workbooks]
        commit.baseline = default_baseline(min(*dates, commit.first_run or dt.date.max))
    return draft.has_news


def _run(draft: Draft) -> None:
    run_date = draft.request.date or draft.today
    if fault := draft.date_fault(run_date):
        raise InputError(f"Nothing was run: {fault}")
    rejected = take_in_states(draft, table_offer(draft, run_date))
    if rejected and not draft.manifest.states:
        for offer in later_offers(draft, max(candidate.state.date for candidate, _ in rejected)):
            rejected += take_in_states(draft, offer)
            if draft.commit.states:
                break
    settle(draft, rejected)
    if draft.manifest.states:
        take_in_workbooks(draft, run_date)


def _load(draft: Draft) -> None:
    exports = export_offer(draft)
    rejected = take_in_states(draft, exports + resumed_offer(draft, exports))
    settle(draft, [(candidate, problems) for candidate, problems in rejected if candidate.state.origin == "export"])


def _rebuild(draft: Draft) -> None:
    base, spec = draft.base, draft.spec
    if not base.commits:
        raise InputError(f"There is no ledger {spec.ledger} to rebuild from. Start with `scd2 run` or `scd2 load`.")
    for name in () if spec.compares_all else spec.compare_cols:
        if name not in base.columns:
            raise InputError(
                f'compare_cols names "{name}", which the master never had.{did_you_mean(name, base.columns)}'
            )
    earliest = min([base.states[0].date, *(workbook.first_day for workbook in base.workbooks)])
    if spec.baseline_date and spec.baseline_date >= earliest:
        raise InputError(f"baseline_date must be before {earliest}, the earliest input's date; nothing changed.")
    draft.commit.baseline = spec.baseline_date or base.baseline


def _changed_settings(draft: Draft) -> list[str]:
    """The settings that would give the recorded inputs another history."""
    if not draft.base.commits:
        return []
    now, then = draft.spec, draft.base.spec
    if now.keys != then.keys:
        raise InputError(
            f"keys changed from {then.keys} to {now.keys}, and a ledger cannot follow that; nothing changed. "
            "Undo the edit, or set `history` to a new name."
        )
    differs = {
        "compare_cols": set(now.compare_cols) != set(then.compare_cols),
        "ignore_cols": set(now.ignore_cols) != set(then.ignore_cols),
        "baseline_date": now.baseline_date not in (None, draft.base.baseline),
    }
    return [setting for setting, changed in differs.items() if changed]
