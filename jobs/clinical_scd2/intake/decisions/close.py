"""Closing the days up to one, and opening them again."""

import datetime as dt

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import Finding, noted, warned
from clinical_scd2.core.text import counted
from clinical_scd2.intake.context import Intake, IntakeResult
from clinical_scd2.intake.decisions.restated import restated_since_last_close
from clinical_scd2.intake.master.exports.files import new_in_folder
from clinical_scd2.intake.workbooks.inbox import new_files
from clinical_scd2.ledger.records import Close, Inputs
from clinical_scd2.replay.closed_days import digest_of, require_signed_figures, totals_on
from clinical_scd2.rules.answers import settlements


def close(intake: Intake) -> IntakeResult:
    day, header, reason = _day(intake), intake.header, intake.request.reason
    intake.require_reason("closed")
    if standing := intake.base.close_covering(day):
        return IntakeResult(findings=[noted("already_closed", day=standing[1].day, seal=standing[0].sha256)])
    if intake.is_repeat:
        return IntakeResult()
    if day >= intake.today:
        raise InputError(f"Nothing was closed: {day} is not over (today is {intake.today}). Close an earlier day.")
    if day < intake.base.baseline:
        raise InputError(f"Nothing was closed: the history begins on {intake.base.baseline}. Close a later day.")

    answers, asked = [], []
    for cell, result in intake.replay.replayed_cells():
        asked += [each for each in result.questions if each.status == "open" and each.date <= day]
        if any(each.status == "settled" for each in result.questions):
            answers += settlements(cell, day, header.by, header.at, reason)
    if asked:
        ids = ", ".join(sorted(each.id for each in asked)[:10]) + (", ..." if len(asked) > 10 else "")
        raise InputError(
            f"Nothing was closed: {counted(len(asked), 'question is', 'questions are')} open up to {day} ({ids}). "
            + "Today's rules raise some of them, so first `scd2 run`. " * bool(intake.taken.findings)
            + "`scd2 questions` lists them, and `scd2 answer` settles them."
        )
    history_df = intake.workspace.read(intake.workspace.save("closed", intake.replay.dated_values()))
    require_signed_figures(intake.replay, history_df)
    studies, totals = totals_on(history_df, intake.index.additive, day)
    record = Close(
        day=day, reason=reason, studies=studies, totals=totals, digest=digest_of(history_df, intake.index, day)
    )
    findings = [*_gaps(intake, day), *restated_since_last_close(intake, history_df, day)]
    return IntakeResult(Inputs(answers=answers, closes=[record]), findings=findings)


def reopen(intake: Intake) -> IntakeResult:
    day, closed = _day(intake), intake.base.closed_through
    intake.require_reason("reopened")
    if intake.is_repeat:
        return IntakeResult()
    if closed is None or day > closed:
        return IntakeResult(findings=[noted("not_closed", day=day)])
    return IntakeResult(Inputs(closes=[Close(day=day, reason=intake.request.reason, reopens=True)]))


def _day(intake: Intake) -> dt.date:
    assert intake.request.date
    return intake.request.date


def _gaps(intake: Intake, day: dt.date) -> list[Finding]:
    """What the closed totals may lack."""
    files, _ = new_files(intake, day)
    findings = [warned("unapplied_at_close", name=file.name, day=file.date) for file in files if not file.answers]
    exports, faulty = new_in_folder(intake, day)
    unread = [(each.path.name, each.date) for each in exports] + [
        (each.name, each.date) for each in faulty.inputs.refusals
    ]
    findings += [warned("unapplied_at_close", name=name, day=on) for name, on in unread if on]
    seen = intake.base.last_seen
    return findings + ([warned("master_unseen_at_close", seen=seen, day=day)] if seen < day else [])
