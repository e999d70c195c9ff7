"""Tells what a run has done, as data and as text: what came in, then what is at risk, then what changed."""

import datetime as dt
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.edit import Key
from clinical_scd2.core.findings import Finding, Severity, refusals
from clinical_scd2.core.text import amounts_text, counted, key_text, printable
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.records import Commit, Inputs
from clinical_scd2.ledger.submissions import Submitted
from clinical_scd2.rules.question import Question
from clinical_scd2.wording.amounts import amount_text
from clinical_scd2.wording.findings import RefusalError, refusal_texts, sentence
from clinical_scd2.wording.questions import MOST_WITHOUT_COMMANDS, questions_overview
from clinical_scd2.wording.tabular import table_lines

VERSIONS_SHOWN = 60
STALE_KEYS_LISTED = 5000
WRITES = ("inserted", "expired", "restated", "withdrawn", "refreshed")
_INPUTS_LISTED = 30
_ALIKE_LISTED = 20


class ShownVersion(NamedTuple):
    """A version of a changed study. `change` is new, expired, withdrawn, was, or empty if it stays."""

    study: tuple[Any, ...]
    values: tuple[Any, ...]
    start: str
    end: str
    change: str
    fault: str | None  # how it breaks rule 2


class StaleKey(NamedTuple):
    """A surrogate key whose facts may now belong to another version."""

    study: Key
    start: dt.date
    surrogate_key: int
    is_removed: bool


@dataclass(repr=False)
class Summary:
    """The result of a run, real or dry. `str()` gives what the command prints."""

    config: Config
    index: LedgerIndex  # the ledger after the run
    commit: Commit | None  # what the run added to it
    findings: list[Finding]
    open_questions: list[Question]
    new_questions: list[Question]  # those of them that this run has raised
    new_submissions: list[Submitted] = field(default_factory=list)  # what this run has held back for approval
    dry_run: bool = False
    commands: bool = True  # its texts may name commands as remedies
    published: bool = False  # the history got a commit
    counts: dict[str, int] = field(default_factory=dict)
    net_change: dict[str, Decimal] = field(default_factory=dict)  # of each additive column, over the active versions
    opened: int = 0  # studies, on a first run
    restated_from: dt.date | None = None
    versions: list[ShownVersion] = field(default_factory=list)  # the first few
    stale_keys: list[StaleKey] = field(default_factory=list)

    @property
    def taken(self) -> Inputs:
        return self.commit or Inputs()

    @property
    def changed(self) -> bool:
        """Tell whether the run has committed something."""
        return self.published or (self.commit is not None and not self.dry_run)

    @property
    def seal(self) -> str | None:
        """Return the seal of the close that this run has made, or has found made already."""
        if self.commit and any(not close.reopens for close in self.commit.closes):
            return self.commit.sha256
        return next((found.facts["seal"] for found in self.findings if found.code == "already_closed"), None)

    @property
    def refused(self) -> list[Finding]:
        return refusals(self.findings)

    @property
    def overridden(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.code == "edit_overridden"]

    @property
    def waiting(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.code == "edit_waits"]

    @property
    def refusals(self) -> list[str]:
        return refusal_texts(self.refused, commands=self.commands)

    @property
    def stale(self) -> list[Finding]:
        """Return the warning that the master is older than max_master_age_days allows, if it is."""
        return [finding for finding in self.findings if finding.code == "master_stale"]

    @property
    def needs_a_person(self) -> bool:
        """Tell whether the run has raised a question, held something back for approval, or found the master stale."""
        return bool(self.new_questions or self.new_submissions or self.stale)

    @property
    def attention(self) -> str:
        """Return what somebody must act on: the refusals, a stale master, and what the run has asked or held back."""
        asked = self.waiting_lines(self.new_questions, self.new_submissions)
        return "\n".join([*self.refusals, *map(printable, [*map(sentence, self.stale), *asked])])

    @property
    def changes(self) -> list[str]:
        return _change_lines(self)

    @property
    def notes(self) -> list[str]:
        warnings, notes = (_finding_lines(self.findings, severity) for severity in (Severity.WARNING, Severity.NOTE))
        return warnings + _stale_key_lines(self) + notes

    def waiting_lines(self, questions: Sequence[Question], submissions: Sequence[Submitted]) -> list[str]:
        """List some of the open questions and of the submissions that wait."""
        asked = questions_overview(questions, dry_run=self.dry_run, commands=self.commands)
        return asked + _waiting_lines(submissions, self)

    def __repr__(self) -> str:
        return _summary_text(self)


class PartlyRefusedError(RefusalError):
    """Some inputs were refused. `summary` tells what became of the others."""

    def __init__(self, summary: Summary) -> None:
        super().__init__(summary.refused)
        self.summary = summary


def _summary_text(summary: Summary) -> str:
    blocks = [
        input_lines(summary) or ["Nothing new was taken in."] * (not summary.new_submissions),
        _finding_lines(summary.findings, Severity.WARNING),
        summary.waiting_lines(summary.open_questions, []),
        summary.waiting_lines([], summary.index.waiting),
        _change_lines(summary),
        _version_lines(summary),
        _stale_key_lines(summary),
        _finding_lines(summary.findings, Severity.NOTE) + ["Dry run: nothing was committed."] * summary.dry_run,
    ]
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks if block)


def input_lines(summary: Summary) -> list[str]:
    index, taken, lines = summary.index, summary.taken, []
    for state in taken.states:
        studies = counted(index.contents[state.content].studies, "study", "studies")
        lines.append(f"Master of {index.grain.text(index.point(state))}: {state.title}, {studies}")
    for workbook in taken.workbooks:
        net = f", {amounts_text(workbook.net)}" if workbook.net else ""
        replaces = ", replacing its earlier content" if len(index.saves[workbook.name]) > 1 else ""
        lines.append(
            f"Workbook of {workbook.date}: {workbook.name}, {counted(workbook.edits, 'change')}{net}{replaces}"
        )
    if len(lines) > _INPUTS_LISTED:
        lines[3:-20] = [f"... {len(lines) - 23:,} more: see `scd2 inputs` ..."]
    return lines + _decision_lines(summary)


def _decision_lines(summary: Summary) -> list[str]:
    taken, would = summary.taken, summary.dry_run
    retracted = [summary.index.inputs[retraction.input] for retraction in taken.retractions]
    lines = [f"{'Would retract' if would else 'Retracted'} {each.name} of {each.date}" for each in retracted]
    for rekey in taken.rekeys:
        keys = f'"{key_text(rekey.old)}" is "{key_text(rekey.new)}"'
        lines.append(f"{'Would record' if would else 'Recorded'} that from {rekey.date} on, {keys}")
    if given := sum(answer.origin == "person" for answer in taken.answers):
        files = "".join(f", from {file.name}" for file in taken.answer_files)
        lines.append(f"{'Would record' if would else 'Recorded'} {counted(given, 'answer')}{files}")
    for approval in taken.approvals:
        submitted = summary.index.submissions[approval.submission]
        verbs = ("Approved", "Would approve") if approval.approves else ("Rejected", "Would reject")
        second = ", which needs a second approval" * (submitted.status == "waiting")
        lines.append(f"{verbs[would]} {submitted.submission.name}{second}")
    for close in taken.closes:
        if close.reopens:
            lines.append(f"{'Would reopen' if would else 'Reopened'} {close.day} and the days after it")
        else:
            totals = "".join(f", {name} {total:,f}" for name, total in close.totals.items())
            studies = counted(close.studies, "study", "studies")
            lines.append(f"{'Would close' if would else 'Closed'} the days up to {close.day}: {studies}{totals}")
    return lines + ([f"Seal: {summary.seal}"] if summary.seal else [])


def waiting_text(submitted: Submitted) -> str:
    """Say what a submission would do, and whom it still needs."""
    sent = submitted.submission
    effect = f"moves {amount_text(sent.effect, 'decimal(38,2)')} in {counted(sent.studies, 'study', 'studies')}"
    needs = f"was sent by {sent.sent_by}" if sent.sent_by else "came through the inbox, so it needs two approvals"
    so_far = "".join(f" {name} has approved it." for name in submitted.approvers)
    return f"{sent.name} {effect if sent.studies else 'opens closed days'}, and {needs}.{so_far}"


def _waiting_lines(waiting: Sequence[Submitted], summary: Summary) -> list[str]:
    if not waiting:
        return []
    verbs = ("input would wait", "inputs would wait") if summary.dry_run else ("input waits", "inputs wait")
    lines = [f"{counted(len(waiting), *verbs)} for approval, and until then nothing of it counts."]
    most = _ALIKE_LISTED if summary.commands else MOST_WITHOUT_COMMANDS
    lines += [f"  {each.submission.id}  {waiting_text(each)}" for each in waiting[-most:]]
    how = f'A second person decides with: scd2 approve|reject {waiting[-1].submission.id} --reason "why"'
    return lines + [how] * (summary.commands and not summary.dry_run)


def _change_lines(summary: Summary) -> list[str]:
    counts, lines = summary.counts, []
    if not counts:
        return []
    if summary.opened:
        lines.append(f"Opened {counted(summary.opened, 'study', 'studies')} on {summary.index.baseline}.")
    size = f"The history has {counted(counts['versions'], 'version')}."
    done = ", ".join(f"{counts[name]:,} {name}" for name in WRITES if counts[name])
    if counts["studies_changed"]:
        lines.append(f"{counted(counts['studies_changed'], 'study', 'studies')} changed: {done}. {size}")
        lines += [f"Net change of {name}: {net:+,f}" for name, net in summary.net_change.items()]
    else:
        lines.append(size if summary.opened else f"No study changed{f' ({done})' if done else ''}. {size}")
    return lines + ([f"The past is restated from {summary.restated_from}."] if summary.restated_from else [])


def _finding_lines(findings: Iterable[Finding], severity: Severity) -> list[str]:
    lines, seen = [], Counter[str]()
    for finding in (each for each in findings if each.severity is severity):
        seen[finding.code] += 1
        if seen[finding.code] <= _ALIKE_LISTED:
            is_remark = finding.source and severity is Severity.NOTE
            lines.append(f"{finding.source}: {sentence(finding)}" if is_remark else sentence(finding))
    unlisted = sum(max(0, count - _ALIKE_LISTED) for count in seen.values())
    return lines + ([f"... and {unlisted:,} more like these."] if unlisted else [])


def _version_lines(summary: Summary) -> list[str]:
    if not summary.versions:
        return []
    headers = ["change", *summary.config.keys, "from", "until", *summary.index.compared]
    rows = [(each.change, *each.study, each.start, each.end, *each.values) for each in summary.versions]
    more = ["... and more: see `scd2 show`."] if len(rows) > VERSIONS_SHOWN else []
    return [*table_lines(headers, rows[:VERSIONS_SHOWN], separators=True), *more]


def _stale_key_lines(summary: Summary) -> list[str]:
    if len(summary.stale_keys) > STALE_KEYS_LISTED:
        return [f"Look up all facts dated {summary.restated_from} or later again: too many keys changed to list them."]
    lines = [
        f'  {key}  "{key_text(study)}" from {start}: {"removed" if is_removed else "split or shortened"}'
        for study, start, key, is_removed in summary.stale_keys
    ]
    return [f"Look up facts with these values of {summary.config.name}_key again:", *lines] if lines else []
