"""The sentences that the page and the workbook share."""

from zoneinfo import ZoneInfo

from clinical_scd2.report.formats import day
from clinical_scd2.report.model.report import Report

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
    "waiting": "The study was not in the master on that day. The change takes effect when it returns.",
    "replaced": "Its file was sent again with other content, so this does not count.",
    "retracted": "Its file was withdrawn, so this does not count.",
}
STUDY_TAGS = {
    "question": "An open question holds some of its money out of the total.",
    "unbooked": "It has an addition that the master has not booked yet.",
    "ahead": "A workbook has set a value that the master does not show yet.",
    "left": "It has left the master, and is in no total from that day on.",
}
FILE_TAGS = {
    "refused": "It had a problem, and nothing of it was applied.",
    "retracted": "It was withdrawn, and no longer counts.",
    "replaced": "Later content took its place.",
    "skipped": "It was passed over.",
    "accepted": "It counts, apart from any amount that a question holds.",
}


def assumption(report: Report) -> str:
    """From which day the master was really seen."""
    seen = f"The master was first seen on {day(report.first_seen)}."
    if report.as_of < report.baseline:
        return f"{seen} The history begins on {day(report.baseline)}, after the day of this report."
    if report.first_seen <= report.baseline:
        return seen
    return f"{seen} Its values before that day, back to {day(report.baseline)}, are assumed."


def again(report: Report) -> str:
    """The options that give this very report."""
    known_at = report.known_at.replace(tzinfo=ZoneInfo(report.config.timezone)).isoformat()
    return f"--from {report.start} --as-of {report.as_of} --known-at {known_at}"


def omissions(report: Report) -> list[str]:
    """What the lists leave out of a large history."""
    notes, (rows, _, items) = [], report.limits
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
    if len(report.ahead) >= rows:
        notes.append(f"Only the {rows:,} values that have been ahead of the master longest are listed.")
    for name, command, count in (
        ("open questions", "questions", len(report.questions)),
        ("unbooked additions", "unbooked", len(report.unbooked)),
        ("files", "inputs", len(report.inputs)),
    ):
        if count > items:
            notes.append(f"Only {items:,} of the {count:,} {name} are listed; `scd2 {command}` has them all.")
    return notes
