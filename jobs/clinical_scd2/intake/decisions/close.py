"""Closing the days up to one, and opening them again."""

import datetime as dt

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import Finding, noted, warned
from clinical_scd2.core.text import counted
from clinical_scd2.intake.context import Context, Taken
from clinical_scd2.intake.decisions.restated import restated_since_last_close
from clinical_scd2.intake.master.exports.files import new_in_folder
from clinical_scd2.intake.workbooks.inbox import new_files
from clinical_scd2.ledger.records import Close, Inputs
from clinical_scd2.replay.closed_days import digest_of, require_signed_figures, totals_on
from clinical_scd2.rules.answers import settlements


def close(context: Context) -> Taken:
    day, header, reason = _day(context), context.header, context.request.reason
    context.require_reason("closed")
    if standing := context.base.standing_close(day):
        return Taken(findings=[noted("already_closed", day=standing[1].day, seal=standing[0].sha256)])
    if context.is_repeat:
        return Taken()
    if day >= context.today:
        raise InputError(f"Nothing was closed: {day} is not over (today is {context.today}). Close an earlier day.")
    if day < context.base.baseline:
        raise InputError(f"Nothing was closed: the history begins on {context.base.baseline}. Close a later day.")

    answers, asked = [], []
    for cell, outcome in context.replay.folded():
        asked += [each for each in outcome.questions if each.status == "open" and each.date <= day]
        if any(each.status == "settled" for each in outcome.questions):
            answers += settlements(cell, day, header.by, header.at, reason)
    if asked:
        ids = ", ".join(sorted(each.id for each in asked)[:10]) + (", ..." if len(asked) > 10 else "")
        raise InputError(
            f"Nothing was closed: {counted(len(asked), 'question is', 'questions are')} open up to {day} ({ids}). "
            + "Today's rules raise some of them, so first `scd2 run`. " * bool(context.taken.findings)
            + "`scd2 questions` lists them, and `scd2 answer` settles them."
        )
    history_df = context.workspace.read(context.workspace.save("closed", context.replay.dated_values()))
    require_signed_figures(context.replay, history_df)
    studies, totals = totals_on(history_df, context.manifest.additive, day)
    record = Close(
        day=day, reason=reason, studies=studies, totals=totals, digest=digest_of(history_df, context.manifest, day)
    )
    findings = [*_gaps(context, day), *restated_since_last_close(context, history_df, day)]
    return Taken(Inputs(answers=answers, closes=[record]), findings=findings)


def reopen(context: Context) -> Taken:
    day, closed = _day(context), context.base.closed_through
    context.require_reason("reopened")
    if context.is_repeat:
        return Taken()
    if closed is None or day > closed:
        return Taken(findings=[noted("not_closed", day=day)])
    return Taken(Inputs(closes=[Close(day=day, reason=context.request.reason, reopens=True)]))


def _day(context: Context) -> dt.date:
    assert context.request.date
    return context.request.date


def _gaps(context: Context, day: dt.date) -> list[Finding]:
    """What the closed totals may lack."""
    files, _ = new_files(context, day)
    findings = [warned("unapplied_at_close", name=file.name, day=file.date) for file in files if not file.answers]
    exports, faulty = new_in_folder(context, day)
    unread = [(each.path.name, each.date) for each in exports] + [
        (each.name, each.date) for each in faulty.inputs.refusals
    ]
    findings += [warned("unapplied_at_close", name=name, day=on) for name, on in unread if on]
    seen = context.base.last_seen
    return findings + ([warned("master_unseen_at_close", seen=seen, day=day)] if seen < day else [])
