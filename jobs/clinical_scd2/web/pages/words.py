"""Spells amounts, days and findings for the pages, and tells what a commit did. No text names a command."""

import datetime as dt
import logging
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.findings import Finding
from clinical_scd2.core.text import counted, key_text, printable
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.records import Commit, Submission
from clinical_scd2.report import words
from clinical_scd2.rules.question import NO, YES
from clinical_scd2.wording.amounts import amount_text
from clinical_scd2.wording.findings import RefusalError, error_text, sentence, templates
from clinical_scd2.wording.questions import question_text

_COMMAND = re.compile(r"`scd2 | --[a-z]")


def finding_text(finding: Finding) -> str:
    text = printable(sentence(finding, commands=False)).removeprefix(f"{finding.facts.get('id')}: ")
    if _COMMAND.search(templates()[finding.code].partition(" | ")[0]):
        text = _for_an_engineer(text)
    return text[:1].upper() + text[1:] if templates()[finding.code][0] != "{" else text


def error_lines(error: Exception) -> list[str]:
    if isinstance(error, RefusalError):
        return [f"{each.place} {finding_text(each)}".strip() for each in error.findings[:200]]
    return [_for_an_engineer(printable(line)) for line in error_text(error, commands=False).split("\n")]


def _for_an_engineer(text: str) -> str:
    """Replace the sentences that name a command, and log them. They are about the tables or the settings."""
    sentences = re.split(r"(?<=\.) ", text)
    kept = [each for each in sentences if not _COMMAND.search(each)]
    if kept == sentences:
        return text
    logging.getLogger("clinical_scd2.web").warning("%s", text)
    return " ".join([*kept, "Ask whoever runs this service."])


class Spelling:
    """What the templates call, as `spell`."""

    day = staticmethod(words.day)
    label = staticmethod(words.label)
    counted = staticmethod(counted)
    finding = staticmethod(finding_text)
    question = staticmethod(question_text)

    def __init__(self, config: Config, index: LedgerIndex) -> None:
        self._config, self._index = config, index

    def amount(self, value: Any, column: str = "", signed: bool = False) -> str:
        """Spell an amount with the decimals of its column, or else of the first additive one."""
        kind = self._index.columns.get(column) or next(iter(self._index.additive.values()), "int")
        return amount_text(value or 0, kind, signed)

    def value(self, value: Decimal | str | None, column: str) -> str:
        return self.amount(value, column) if isinstance(value, Decimal) else printable(value or "")

    def text(self, text: str | None) -> str:
        return printable(text or "")

    def key(self, key: tuple[object, ...]) -> str:
        return printable(key_text(key))

    def moment(self, at: dt.datetime | str) -> str:
        local = (dt.datetime.fromisoformat(at) if isinstance(at, str) else at).astimezone(
            ZoneInfo(self._config.timezone)
        )
        return f"{words.day(local)}, {local:%H:%M}"

    def verdict(self, verdict: str, column: str = "") -> str:
        return {YES: "Included", NO: "Separate money"}.get(verdict) or f"{self.amount(verdict, column)} is included"

    def submission(self, sent: Submission) -> str:
        """Name what waits for approval."""
        if sent.inputs.closes:
            return f"Reopening from {words.day(sent.date)}"
        return printable(sent.name if sent.inputs.files else sent.name[:1].upper() + sent.name[1:])

    def deeds(self, commit: Commit) -> list[str]:
        """Return a sentence for each thing that a commit did."""
        return list(map(printable, self._deeds(commit)))

    def _deeds(self, commit: Commit) -> Iterator[str]:
        index = self._index
        for approval in commit.approvals:
            sent = index.submissions[approval.submission].submission
            yield f"{'Approved' if approval.approves else 'Rejected'}: {self.submission(sent)}"
        if commit.approvals:  # it holds what was approved too
            return
        if commit.states:
            more = f", and {counted(len(commit.states) - 1, 'earlier state')}" * (len(commit.states) > 1)
            newest = max(map(index.point, commit.states))
            when = self.moment(newest) if isinstance(newest, dt.datetime) else words.day(newest)
            yield f"Took in the master of {when}{more}"
        for save in commit.workbooks:
            net = ", ".join(self.amount(amount, name, signed=True) for name, amount in (save.net or {}).items())
            verb = "Corrected" if save in index.saves.get(save.name, [])[1:] else "Took in"
            yield f"{verb} {save.name}: {counted(save.edits, 'change')}" + f", {net}" * bool(net)
        if given := sum(answer.origin == "person" for answer in commit.answers):
            yield f"Answered {counted(given, 'question')}"
        yield from (f"Retracted {index.inputs[each.input].title}" for each in commit.retractions)
        yield from (f"Re-keyed {key_text(each.old)} to {key_text(each.new)}" for each in commit.rekeys)
        for close in commit.closes:
            yield f"{'Reopened the days from' if close.reopens else 'Closed the days up to'} {words.day(close.day)}"
        yield from (f"Sent for approval: {self.submission(each)}" for each in commit.submissions)
        yield from (f"Refused {each.name}" for each in commit.refusals)
