"""A run's summary as text."""

from collections import Counter
from typing import TYPE_CHECKING

from clinical_scd2.core.findings import Severity
from clinical_scd2.core.text import counted, key_text, printable
from clinical_scd2.wording.findings import sentence
from clinical_scd2.wording.tabular import table_lines

if TYPE_CHECKING:
    from clinical_scd2.publish.summary import Summary

VERSIONS_SHOWN = 60
WRITES = ("inserted", "expired", "restated", "withdrawn", "refreshed")
_INPUTS_LISTED = 15
_ALIKE_LISTED = 20


def summary_text(summary: "Summary") -> str:
    ending = ["Dry run: nothing was committed."] if summary.dry_run else []
    inputs = input_lines(summary) or ["Nothing new was taken in."]
    blocks = [inputs, change_lines(summary), _version_lines(summary), note_lines(summary) + ending]
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks if block)


def input_lines(summary: "Summary") -> list[str]:
    manifest, taken, lines = summary.manifest, summary.taken, []
    for state in taken.states:
        studies = counted(manifest.contents[state.content].studies, "study", "studies")
        lines.append(f"Master of {state.date}: {state.title}, {studies}")
    for workbook in taken.workbooks:
        replaces = ", replacing its earlier content" if len(manifest.saves[workbook.name]) > 1 else ""
        lines.append(f"Workbook of {workbook.date}: {workbook.name}, {counted(workbook.edits, 'change')}{replaces}")
    retracted = [manifest.inputs[retraction.input] for retraction in taken.retractions]
    lines += [f"Retracted {each.name} of {each.date}" for each in retracted]
    if len(lines) > _INPUTS_LISTED:
        lines[3:-10] = [f"... {len(lines) - 13:,} more ..."]
    return lines


def change_lines(summary: "Summary") -> list[str]:
    counts, lines = summary.counts, []
    if summary.opened:
        lines.append(f"Opened {counted(summary.opened, 'study', 'studies')} on {summary.manifest.baseline}.")
    if counts:
        done = ", ".join(f"{counts[name]:,} {name}" for name in WRITES if counts[name]) or "no version changed"
        studies = counted(counts["studies_changed"], "study", "studies")
        lines.append(f"{studies} changed: {done}. The history has {counted(counts['versions'], 'version')}.")
    if counts.get("studies_changed"):
        lines += [f"Net change of {name}: {net:+,f}" for name, net in summary.net_change.items()]
    return lines + ([f"The past is restated from {summary.restated_from}."] if summary.restated_from else [])


def note_lines(summary: "Summary") -> list[str]:
    lines, seen = [], Counter[str]()
    for finding in (each for each in summary.findings if each.severity is not Severity.REFUSAL):
        seen[finding.code] += 1
        if seen[finding.code] <= _ALIKE_LISTED:
            is_remark = finding.source and finding.severity is Severity.NOTE
            lines.append(f"{finding.source}: {sentence(finding)}" if is_remark else sentence(finding))
    if unlisted := sum(max(0, count - _ALIKE_LISTED) for count in seen.values()):
        lines.append(f"... and {unlisted:,} more such notes.")
    return lines + _affected_keys(summary)


def _version_lines(summary: "Summary") -> list[str]:
    if not summary.versions:
        return []
    headers = [*summary.manifest.spec.keys, *summary.manifest.compared, "from", "until", "change"]
    rows = [(*each.study, *each.values, each.start, each.end, each.change) for each in summary.versions]
    more = ["... and more: see `scd2 show`."] if len(rows) > VERSIONS_SHOWN else []
    return [*table_lines(headers, rows[:VERSIONS_SHOWN]), *more]


def _affected_keys(summary: "Summary") -> list[str]:
    """Facts that were given these surrogate keys may now belong to another version."""
    count = summary.restated_from and summary.counts["expired"] + summary.counts["withdrawn"]
    if not count:
        return []
    verbs = {"withdrawn": "removed", "expired": "split or shortened"}
    lines = [
        f'  {each.surrogate_key}  "{key_text(each.study)}" from {each.start}: {verbs[each.change]}'
        for each in summary.versions
        if each.change in verbs
    ]
    more = [f"  ... and {count - len(lines):,} more."] if count > len(lines) else []
    return [f"Look up facts with these values of {summary.manifest.spec.name}_key again:", *lines, *more]
