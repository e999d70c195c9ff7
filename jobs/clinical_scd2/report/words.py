"""The words that the page and the workbook share: tags, notes, key facts, and the spelling of days and text."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from clinical_scd2.core.text import counted, printable
from clinical_scd2.queries.decisions import ListedAnswer
from clinical_scd2.queries.records import TypedKey
from clinical_scd2.queries.tie import Tie
from clinical_scd2.report.model import Report
from clinical_scd2.rules.question import NO, YES
from clinical_scd2.wording.amounts import amount_text, difference, total

LEGS = {
    "entered": "Studies that entered",
    "left": "Studies that left",
    "added": "Added by workbooks",
    "master_moves": "The master's own moves",
}
CHANGE_TAGS = {
    "held": "It is kept out of the figures until an open question is answered.",
    "included": "The master already had this money, so it counts once.",
    "caught up": "The master came to show what a workbook had changed before, so the history did not move.",
    "overridden": "The master later gave the cell another value.",
    "waiting": "The master lacks the study. The change takes effect when it comes, or returns.",
    "replaced": "Its file was sent again without this, so it does not count.",
    "retracted": "Its file was withdrawn, so this does not count.",
}
_STEP_TAGS = {"netted": "A workbook bore on the cell that day, so only the master's net move of the day counts."}
STUDY_TAGS = {
    "question": "An open question is about some of its money.",
    "unbooked": "It has an addition that the master has not booked yet.",
    "ahead": "A workbook has set a value that the master does not show yet.",
    "awaited": "A workbook names it as a new study, and the master does not have it yet. It is in no total.",
    "re-keyed": "It goes on under another key, which has its amounts from that day on.",
    "left": "It has left the master, and is in no total from that day on.",
}
FILE_TAGS = {
    "refused": "It had a problem, and nothing of it was applied.",
    "waiting": "It needs approval, and until then nothing of it counts.",
    "rejected": "It was not approved, and never counted.",
    "retracted": "It was withdrawn, and no longer counts.",
    "replaced": "Later content took its place.",
    "accepted": "It counts, apart from any amount that a question holds.",
}
STALE_AFTER_DAYS = 31


def change_tags(report: Report) -> dict[str, str]:
    return CHANGE_TAGS | _STEP_TAGS if report.config.grain == "timestamp" else CHANGE_TAGS


def as_text(value: Any) -> str:
    """Return any value as text, with its control characters made visible."""
    return printable(f"{value:f}" if isinstance(value, Decimal) else str(value), keep="\n")


def label(name: str) -> str:
    """Return a column's name as a heading."""
    words = printable(name.replace("_", " "))
    return words[:1].upper() + words[1:]


def day(value: date) -> str:
    return f"{value.day} {value:%b %Y}"


def moment(value: datetime, zone: str) -> str:
    return f"{day(value)}, {value:%H:%M:%S} {zone}"


def key_text(key: TypedKey) -> str:
    """Spell a key so that no two read alike: a part of a compound key that holds a slash or a quote is quoted."""
    parts = [as_text(part) for part in key]
    return " / ".join(repr(part) if len(key) > 1 and re.search("[/'\"]", part) else part for part in parts)


def assumption(report: Report) -> str:
    """Say from which day the master was really seen, and which earlier values are assumed."""
    seen = f"The master was first seen on {day(report.first_seen)}."
    if report.as_of < report.baseline:
        return f"{seen} The history begins on {day(report.baseline)}, after the day of this report."
    if report.first_seen <= report.baseline:
        return seen
    return f"{seen} Its values before that day, back to {day(report.baseline)}, are assumed."


def repeat_options(report: Report) -> str:
    """Return the options of `scd2 report` that give this very report."""
    known_at = report.known_at.replace(tzinfo=ZoneInfo(report.config.timezone)).isoformat()
    return f"--from {report.start} --as-of {report.as_of} --known-at {known_at}"


def omissions(report: Report) -> list[str]:
    """Say what the lists leave out of a large history."""
    notes, (rows, _, items, differences) = [], report.limits
    if len(report.versions) < report.version_count:
        listed = len({version.key for version in report.versions})
        notes.append(
            f"Totals cover all {report.study_count:,} studies. Only the {listed:,} that changed last are listed, "
            f"with {len(report.versions):,} of the {report.version_count:,} versions; `scd2 show` has them all."
        )
    if len(report.movements) >= rows:
        notes.append(f"The bridge's legs are whole, but only {rows:,} of the movements behind them are listed.")
    if len(report.changes) >= rows:
        notes.append(f"Only {rows:,} changes are listed: workbooks' first, then the latest; `scd2 log` has them all.")
    if differences and len(report.differences) >= differences:
        notes.append(f"Only {differences:,} differences are listed; `scd2 diff` has them all.")
    if len(report.corrections) >= items:
        notes.append(f"Only the latest {items:,} rows of corrected workbooks are listed; `scd2 log` has them all.")
    if len(report.ahead) >= rows:
        notes.append(f"Only the {rows:,} values that have been ahead of the master longest are listed.")
    for name, command, count in (
        ("open questions", "questions", len(report.questions)),
        ("unbooked additions", "unbooked", len(report.unbooked)),
        ("files", "inputs", len(report.inputs)),
        ("answers", "questions --all", len(report.answers)),
        ("approvals", "approvals --all", len(report.approvals)),
    ):
        if count > items:
            notes.append(f"Only {items:,} of the {count:,} {name} are listed; `scd2 {command}` has them all.")
    return notes


def tie_steps(tie: Tie) -> list[tuple[str, Decimal]]:
    """Return the master's total, what is added to that, and the history's total."""
    rest = [("Unexplained", tie.unexplained)] * bool(tie.unexplained)
    added = [("Plus open additions", tie.open_additions), ("Less moves that are held", difference(0, tie.held)), *rest]
    return [("The master's total", tie.master), *added, ("This history's total", tie.total)]


class KeyFact(NamedTuple):
    """One thing to know before signing the totals. `section` is the part of the page that says more."""

    section: str
    name: str
    value: str
    detail: str
    needs_a_look: bool = False


def key_facts(report: Report) -> list[KeyFact]:
    """Return the facts that tell how far the totals can be relied on."""
    money = [_questions(report), _unbooked(report)] if report.additive else []
    money += [_approvals(report)] if report.config.approval or report.waiting else []
    return [*money, _files(report), _closes(report), _master(report)]


def _questions(report: Report) -> KeyFact:
    if not report.questions:
        return KeyFact("questions", "Open questions", "None", "Nothing is held out of the total.")
    held = _net(report, [(each.column, each.amount) for each in report.questions if each.kind != "left"])
    left = sum(each.kind == "left" for each in report.questions)
    details = [f"A net {held} is held out of the total."] * bool(held)
    details += [f"{counted(left, 'asks', 'ask')} whether a study really left."] * bool(left)
    return KeyFact("questions", "Open questions", f"{len(report.questions):,}", " ".join(details), needs_a_look=True)


def _unbooked(report: Report) -> KeyFact:
    if not report.unbooked:
        return KeyFact("unbooked", "Unbooked", "None", "No addition waits for the master.")
    net = _net(report, [(each.column, each.open) for each in report.unbooked])
    oldest = counted(max(each.days for each in report.unbooked), "day")
    detail = f"{counted(len(report.unbooked), 'addition')}, open for up to {oldest}."
    if awaiting := _net(report, [(each.column, each.open) for each in report.unbooked if each.awaits_study]):
        detail += f" Of that, {awaiting} awaits a new study."
    return KeyFact("unbooked", "Unbooked", net, detail)


def _approvals(report: Report) -> KeyFact:
    if not report.waiting:
        return KeyFact("approvals", "Waiting for approval", "None", "Nothing needs a second person.")
    detail = f"Nothing of it counts yet. It would move {effect(report, total(each.effect for each in report.waiting))}."
    return KeyFact("approvals", "Waiting for approval", f"{len(report.waiting):,}", detail, needs_a_look=True)


def effect(report: Report, amount: Decimal) -> str:
    """Spell the effect of a submission, which is summed over all additive columns."""
    return amount_text(amount, report.columns[report.additive[0]] if report.additive else "int")


def _files(report: Report) -> KeyFact:
    """Count the refused files. One needs a look until its name is accepted, or it is taken away."""
    still_out = report.refused
    mended = sum(each.status == "refused" and each.name not in still_out for each in report.inputs)
    counts = Counter(each.status for each in report.inputs) | Counter({"refused and since mended": mended})
    others = [f"{count:,} {status}" for status, count in sorted(counts.items()) if status != "refused"]
    value = f"{len(still_out):,}" if still_out else "None"
    return KeyFact("files", "Refused files", value, f"Other inputs: {', '.join(others) or 'none'}.", bool(still_out))


def _closes(report: Report) -> KeyFact:
    if not report.closed_days:
        detail = "Every close was reopened." if report.closes else "No period has been closed."
        return KeyFact("closes", "Closed up to", "Not closed", detail)
    last = report.closed_days[-1]
    detail = "Later days can still change." if last < report.as_of else "This report's day is closed."
    return KeyFact("closes", "Closed up to", day(last), detail)


def _master(report: Report) -> KeyFact:
    if report.as_of < report.first_seen:
        detail = f"It was first seen on {day(report.first_seen)}, so this day's values are assumed."
        return KeyFact("files", "Master last seen", "Not yet", detail)
    age, most = (report.as_of - report.last_seen).days, report.config.max_master_age_days or STALE_AFTER_DAYS
    detail = f"{counted(age, 'day')} before this report's day." if age else "On this report's day."
    if age and report.is_live:
        detail += " A run that finds it unchanged leaves no trace here."
    return KeyFact("files", "Master last seen", day(report.last_seen), detail, age > most and not report.is_live)


class DecisionLine(NamedTuple):
    """An answer, approval, rate or re-key. `date` is the day that it bears on, and `at` is when it was recorded."""

    kind: str
    date: date
    studies: list[TypedKey]
    what: str
    tag: str | None
    by: str | None
    at: datetime | None
    reason: str | None


def decision_lines(report: Report) -> list[DecisionLine]:
    """Return the latest answers, approvals, rates and re-keys in words, the latest day first."""
    most, lines = report.limits.items, []
    for answer in report.answers[-most:]:
        tag, who = None if answer.status == "in force" else answer.status, (answer.answered_by, answer.answered_at)
        lines.append(
            DecisionLine("Answer", answer.date, [answer.key], _answer(report, answer), tag, *who, answer.reason)
        )
    for sent in (each for each in report.approvals[-most:] if each.decided_by and each.status != "waiting"):
        moved = f": {effect(report, sent.effect)} in {counted(sent.studies, 'study', 'studies')}" * bool(sent.studies)
        what = f"{sent.name}, sent by {sent.sent_by or 'the inbox'}{moved}"
        tag = None if sent.status == "approved" else sent.status
        lines.append(DecisionLine("Approval", sent.date, [], what, tag, sent.decided_by, sent.decided_at, sent.reason))
    for rate in report.rates:
        what = f"{label(rate.column)} of {rate.studies:,} studies was revalued at {rate.rate}"
        lines.append(DecisionLine("Rate", rate.date, [], what, None, None, None, f"Found in {rate.source}"))
    for rekey in report.rekeys:
        what, tag = (
            f"{key_text(rekey.old)} becomes {key_text(rekey.new)}",
            "retracted" if rekey.status == "retracted" else None,
        )
        who = rekey.recorded_by, rekey.recorded_at
        lines.append(DecisionLine("Re-key", rekey.date, [rekey.old, rekey.new], what, tag, *who, rekey.reason))
    return sorted(lines, key=lambda line: line.date)[::-1]


def _answer(report: Report, answer: ListedAnswer) -> str:
    kind = report.columns.get(answer.column, "")
    amount = f"{amount_text(answer.amount, kind, signed=True)} of {label(answer.column)}"
    if answer.is_about_leaving:
        return f"Yes, the study really left, with {amount} still open"
    part = {YES: "Yes", NO: "No"}.get(answer.answer) or f"Partly, {amount_text(answer.answer, kind)}"
    about = (
        f"is {amount} from {answer.file} counted already"
        if answer.file
        else f"does the master's {amount} include what was open"
    )
    return f"{about[0].upper()}{about[1:]}? {part}." + {
        "close": " Settled by later inputs.",
        "upgrade": " Kept by an upgrade.",
    }.get(answer.origin, "")


def _net(report: Report, amounts: Iterable[tuple[str, Decimal]]) -> str:
    """Spell each column's sum, with its name if there are several additive columns."""
    by_column: dict[str, list[Decimal]] = {}
    for column, amount in amounts:
        by_column.setdefault(column, []).append(amount)
    return ", ".join(
        amount_text(total(each), report.columns.get(column, ""), signed=True)
        + (f" {as_text(column)}" if len(report.additive) > 1 else "")
        for column, each in by_column.items()
    )
