"""Approves or rejects what waits. Approved inputs are checked again, since the ledger may have moved on."""

from collections.abc import Sequence

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import Finding, about, noted, refused
from clinical_scd2.core.people import groups_of, is_named_in, is_same_login
from clinical_scd2.core.text import nearest
from clinical_scd2.intake.decisions.closes import reopen
from clinical_scd2.intake.decisions.rekey import rekey
from clinical_scd2.intake.decisions.retract import withdraw
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.request import ApprovalCommand, RekeyCommand
from clinical_scd2.intake.workbooks.guards import clashes, whole_save
from clinical_scd2.ledger.records import Approval, Inputs, Submission
from clinical_scd2.ledger.submissions import Submitted
from clinical_scd2.wording.findings import DeclinedError, RefusalError


def decide(intake: Intake, command: ApprovalCommand) -> IntakeResult:
    taken, known = IntakeResult(), intake.base.submissions
    if intake.is_repeat:
        return taken
    wanted = dict.fromkeys(command.spelled_ids)
    if unknown := next((id for id in wanted if id not in known), None):
        raise _refusal(command, refused("submission_unknown", id=unknown, nearest=nearest(unknown, known)))
    for submitted in (each for id, each in known.items() if id in wanted):
        sent = submitted.submission
        if submitted.status == ("approved" if command.approves else "rejected"):
            taken += IntakeResult(
                findings=[noted("decided_before", id=sent.id, name=sent.name, status=submitted.status)]
            )
            continue
        if fault := objection_to(intake.config, submitted, intake.header.by, command.groups, approves=command.approves):
            raise _refusal(command, fault)
        if command.approves and submitted.approvals_lacking == 1:
            taken += as_counting(intake.after(taken), sent)
        approval = Approval(submission=sent.id, approves=command.approves, reason=command.reason)
        taken += IntakeResult(Inputs(approvals=[approval]))
    saves = [whole_save(intake, record) for record in taken.inputs.workbooks]
    for name, findings in clashes(intake, saves, [save.record.name for save in saves]).items():
        raise RefusalError(about(name, findings))
    return taken


def objection_to(
    config: Config, submitted: Submitted, by: str, groups: Sequence[str] | None, *, approves: bool
) -> Finding | None:
    """Return why somebody may not decide on a submission. Its sender may reject it, and so take it back."""
    sent = submitted.submission
    facts = {"id": sent.id, "name": sent.name, "by": by}
    if submitted.status != "waiting":
        return refused("waits_no_longer", status=submitted.status, **facts)
    if sent.sent_by and is_same_login(by, sent.sent_by):
        return refused("approver_is_sender", **facts) if approves else None
    listed = config.approval.approvers if config.approval else []
    own = {name.casefold() for name in (by, *(groups_of(by) if groups is None else groups))}
    if listed and own.isdisjoint(map(str.casefold, listed)):
        return refused("not_an_approver", approvers=listed, **facts)
    if approves and (requester := next((name for name in sent.requesters if is_named_in(by, name)), None)):
        return refused("approver_asked_for_it", requester=requester, **facts)
    if approves and any(is_same_login(by, earlier) for earlier in submitted.approvers):
        return refused("approved_by_you", **facts)
    return None


def as_counting(intake: Intake, sent: Submission) -> IntakeResult:
    """Return a submission's inputs as ones that count from this commit on."""
    inputs = sent.inputs
    if findings := intake.objections.get(sent.name):
        raise RefusalError(about(sent.name, findings))
    if _is_outdated(intake, sent):
        raise RefusalError([refused("submission_outdated", id=sent.id, name=sent.name)])
    if sent.kind == "reopening":
        return reopen(intake, inputs.closes[0].day, inputs.closes[0].reason)
    if sent.kind == "retraction":
        return withdraw(intake, inputs.retractions[0])
    if sent.kind == "rekey":
        (record,) = inputs.rekeys
        again = rekey(intake, RekeyCommand(record.old, record.new, record.date, record.reason))
        return IntakeResult(Inputs(rekeys=[record] if again.inputs.rekeys else []), findings=again.findings)
    return IntakeResult(Inputs(workbooks=inputs.workbooks, answers=inputs.answers, answer_files=inputs.answer_files))


def _is_outdated(intake: Intake, sent: Submission) -> bool:
    """Tell whether later commits have changed what a submission is about, so that its effect is not the one shown."""
    index, inputs, sequence = intake.index, sent.inputs, intake.base.submissions[sent.id].commit.sequence
    if sent.kind == "retraction":
        counting = (index.inputs.keys() - index.withdrawn.keys()) | {each.id for each in index.states}
        return inputs.retractions[0].input not in counting
    if sent.kind == "workbook":  # it was weighed against the save before it
        then = intake.base.until(sequence)
        earlier = then.newest_save(sent.name)
        return earlier is not None and index.is_retracted(earlier.id) != then.is_retracted(earlier.id)
    if sent.kind == "answers":
        given = {answer.id: answer for answer in inputs.answers}
        if any(answer.id in given for commit in index.commits[sequence:] for answer in commit.answers):
            return True
        cells = intake.after(IntakeResult(Inputs(answers=inputs.answers))).replay.replayed_cells()
        lapsed = (question.lapsed for _, result in cells for question in result.questions if question.lapsed)
        return any(answer == given.get(answer.id) for answer in lapsed)
    return False


def _refusal(command: ApprovalCommand, finding: Finding) -> InputError:
    return DeclinedError("approved" if command.approves else "rejected", finding)
