"""Lays out a summary, and an error, as the one object that `--format json` prints."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from clinical_scd2.core.errors import InputError, MismatchError, Scd2Error
from clinical_scd2.core.findings import Finding
from clinical_scd2.wording.findings import RefusalError, sentence

if TYPE_CHECKING:
    from clinical_scd2.run.summary import Summary

NEEDS_A_PERSON = 3  # the exit code
_QUESTION_FACTS = ("id", "column", "date", "kind", "amount", "open", "total", "total_if_yes", "total_if_no")


def summary_object(summary: "Summary") -> dict[str, Any]:
    """Return what came in, what was found, what waits, and what changed."""
    from clinical_scd2.queries.approvals import approvals
    from clinical_scd2.queries.records import typed_key
    from clinical_scd2.wording.questions import question_text

    index, raised = summary.index, {question.id for question in summary.new_questions}
    held_back = {submitted.submission.id for submitted in summary.new_submissions}
    questions = [
        {name: getattr(question, name) for name in _QUESTION_FACTS}
        | {
            "key": dict(zip(index.key_types, typed_key(question.keys, index.key_types), strict=True)),
            "question": question_text(question),
            "is_new": question.id in raised,
        }
        for question in summary.open_questions
    ]
    return {
        "exit_code": NEEDS_A_PERSON if summary.needs_a_person else 0,
        "error": None,
        "dry_run": summary.dry_run,
        "published": summary.published,
        "needs_a_person": summary.needs_a_person,
        "inputs": list(_inputs(summary)),
        "findings": list(map(finding_object, summary.findings)),
        "questions": questions,
        "submissions": [each._asdict() | {"is_new": each.id in held_back} for each in approvals(index)],
        "counts": summary.counts,
        "net_change": summary.net_change,
        "restated_from": summary.restated_from,
        "seal": summary.seal,
    }


def error_object(error: Exception, message: str, exit_code: int) -> dict[str, Any]:
    """Return an error with its findings. If good inputs were published beside refused ones, their summary is in it."""
    kinds = {MismatchError: "mismatch", InputError: "refused", Scd2Error: "failed"}
    kind = next(
        (name for base, name in kinds.items() if isinstance(error, base)), "usage" if exit_code == 2 else "failed"
    )
    findings = list(map(finding_object, error.findings)) if isinstance(error, RefusalError) else []
    rest = summary_object(summary) if (summary := getattr(error, "summary", None)) else {"findings": findings}
    return rest | {"exit_code": exit_code, "error": {"kind": kind, "message": message}}


def finding_object(finding: Finding) -> dict[str, Any]:
    about = {"code": finding.code, "severity": finding.severity, "source": finding.source, "place": finding.place}
    return about | {"sentence": sentence(finding), "facts": finding.facts}


def _inputs(summary: "Summary") -> Iterator[dict[str, Any]]:
    index, taken = summary.index, summary.taken
    for state in taken.states:
        yield {
            "kind": state.origin,
            "name": state.title,
            "date": state.date,
            **({"at": index.grain.text(index.point(state))} if index.grain.has_times else {}),
            "studies": index.contents[state.content].studies,
        }
    for save in taken.workbooks:
        yield {"kind": "workbook", "name": save.name, "date": save.date, "changes": save.edits, "net": save.net}
    for file in taken.answer_files:
        yield {"kind": "answers", "name": file.name}
    for answer in (each for each in taken.answers if each.origin == "person"):
        yield {"kind": "answer", "name": answer.id, "date": answer.date, "answer": answer.verdict}
    for retracted in (index.inputs[retraction.input] for retraction in taken.retractions):
        yield {"kind": "retraction", "name": retracted.name, "date": retracted.date}
    for rekey in taken.rekeys:
        yield {"kind": "rekey", "name": rekey.name, "date": rekey.date, "old": rekey.old, "new": rekey.new}
    for approval in taken.approvals:
        decided = index.submissions[approval.submission]
        kind = "approval" if approval.approves else "rejection"
        yield {"kind": kind, "name": decided.submission.name, "id": approval.submission, "status": decided.status}
    for close in taken.closes:
        figures = {} if close.reopens else {"studies": close.studies, "totals": close.totals}
        yield {"kind": "reopening" if close.reopens else "close", "name": str(close.day), "date": close.day, **figures}
