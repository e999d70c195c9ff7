"""The two ways in for the master: its table on a run, and exports on a load."""

import datetime as dt

from clinical_scd2.core.findings import about, noted, refusals
from clinical_scd2.intake.context import Context, Taken
from clinical_scd2.intake.master.candidates import Rejected
from clinical_scd2.intake.master.exports import export_candidates
from clinical_scd2.intake.master.states import judge
from clinical_scd2.intake.master.table import later_candidates, resumed_candidates, table_candidates
from clinical_scd2.ledger.records import Inputs
from clinical_scd2.wording.findings import sentence


def take_master(context: Context, run_date: dt.date) -> Taken:
    candidates, taken = table_candidates(context, run_date)
    good, rejected = judge(context, candidates)
    if not context.after(good).manifest.states and not refusals(taken.findings):
        # A first run with no good state old enough opens with the oldest good one.
        since = max((candidate.state.date for candidate in rejected), default=run_date)
        for candidates, skipped in later_candidates(context.after(taken), since):
            good, also_rejected = judge(context, candidates)
            taken, rejected = taken + skipped, rejected | also_rejected
            if good.inputs.states:
                break
    return taken + good + _refused_or_skipped(context.after(good), rejected)


def take_exports(context: Context) -> Taken:
    exports, read = export_candidates(context)
    good, rejected = judge(context, exports + resumed_candidates(context, exports))
    bad_exports: Rejected = {each: why for each, why in rejected.items() if each.state.origin == "export"}
    return read + good + _refused_or_skipped(context.after(good), bad_exports)


def _refused_or_skipped(context: Context, rejected: Rejected) -> Taken:
    """A bad export is refused. So is a bad state of the table, until a good state follows it."""
    newest = max((state.date for state in context.manifest.states), default=dt.date.min)
    taken = Taken()
    for candidate, findings in rejected.items():
        if candidate.state.origin == "table" and newest > candidate.state.date:
            note = noted("state-skipped", title=candidate.title, why=sentence(findings[0]))
            taken += Taken(Inputs(skipped=[candidate.state.content]), findings=[note])
        else:
            taken += Taken(findings=about(candidate.title, findings))
    return taken
