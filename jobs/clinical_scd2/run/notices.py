"""Sends one message about what newly waits for a person, to the Apprise URLs in SCD2_NOTIFY.

The outbox keeps what each address has been told, so that a failed delivery is tried again by the next run. The URLs are
secrets, so an address is known only by its place in the list and its scheme.
"""

import datetime as dt
import json
import logging
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from clinical_scd2.core.findings import Finding, warned
from clinical_scd2.core.location import Location, make_folder, write_whole
from clinical_scd2.core.text import counted, first_few
from clinical_scd2.intake.request import Command, RunCommand
from clinical_scd2.run.summary import Summary

VARIABLE = "SCD2_NOTIFY"
_TOLD = ".notices.json"
_ITS_PAGE = {"question": "questions", "approval": "approvals", "refusal": "files", "master": ""}
_HEADINGS = {
    "question": ("question needs an answer", "questions need an answer"),
    "approval": ("input waits for approval", "inputs wait for approval"),
    "refusal": ("input was refused", "inputs were refused"),
    "master": ("master is overdue", ""),
}


class Matter(NamedTuple):
    """One thing that waits. It is news again whenever its `identity` changes."""

    kind: str
    identity: str
    name: str


def send_notices(summary: Summary, home: Location, command: Command) -> list[Finding]:
    """Tell each address what it has not been told. A failure only warns, and holds no run back."""
    if not (urls := re.split(r"[\s,]+(?=[a-z][a-z0-9]*://)", os.environ.get(VARIABLE, "").strip()))[0]:
        return []
    file, waiting = summary.config.outbox_folder(home) / _TOLD, list(_matters(summary))
    told: dict[str, list[str]] = {}
    with suppress(Exception):  # then all that waits is news
        told = dict(json.loads(file.read_bytes()))
    # Only a run of today sees the whole inbox and the master, and so knows that a refusal or a delay has ended.
    today = summary.config.day_of(dt.datetime.now(dt.UTC))
    kept = () if isinstance(command, RunCommand) and command.date in (None, today) else ("refusal", "master")
    findings, now_told = [], {}
    for place, url in enumerate(urls, 1):
        scheme = re.match(r"[a-z0-9]+(?=://)", url)
        address = f"number {place} ({scheme[0] if scheme else 'no URL'})"
        known = set(told.get(address, ()))
        news = [each for each in waiting if each.identity not in known]
        if news and (cause := _failure_to_deliver(url, *_message(summary, news))):
            findings.append(warned("notice_failed", address=address, cause=cause))
        else:
            known |= {each.identity for each in news}
        still = {each.identity for each in waiting}
        now_told[address] = sorted(each for each in known if each in still or each.startswith(kept))
    if now_told != told:
        with suppress(Exception):  # the run reports an outbox that cannot be written
            make_folder(file.parent)
            write_whole(file, json.dumps(now_told).encode())
    return findings


def _matters(summary: Summary) -> Iterator[Matter]:
    index = summary.index
    for question in summary.open_questions:
        yield Matter("question", f"question {question.id} {question.covers}", " ".join(question.keys))
    for each in index.waiting:
        yield Matter("approval", f"approval {each.submission.id} {each.approvals_lacking}", each.submission.name)
    for name in dict.fromkeys(finding.source for finding in summary.refused):
        content = index.refused_now[name].content if name in index.refused_now else ""
        yield Matter("refusal", f"refusal {name} {content}", name or "a folder of inputs")
    for finding in summary.stale:
        yield Matter("master", f"master {finding.facts['day']}", f"last seen on {finding.facts['day']}")


def _message(summary: Summary, news: list[Matter]) -> tuple[str, str]:
    """Return the title and the body. They hold names and no amounts, since a chat has more readers than the app."""
    counts, url = Counter(each.kind for each in news), (summary.config.web.url or "").rstrip("/")
    blocks = []
    for kind, count in counts.items():
        names = list(dict.fromkeys(_harmless(each.name) for each in news if each.kind == kind))
        listed = ", ".join(first_few(names))
        blocks.append(f"{counted(count, *_HEADINGS[kind])}: {listed}" + f"\n{url}/{_ITS_PAGE[kind]}" * bool(url))
    headings = ", ".join(counted(count, *_HEADINGS[kind]) for kind, count in counts.items())
    return f"{summary.config.name}: {headings}", "\n\n".join(blocks)


def _harmless(name: str) -> str:
    """Return users' text without the signs by which a chat or a mail would make a mention, a link or markup of it."""
    return re.sub(r"[^\w .,+-]", "_", name)[:100]


def _failure_to_deliver(url: str, title: str, body: str) -> str | None:
    """Send a message, and return why that failed. No cause quotes the URL."""
    try:
        import apprise
    except ImportError:
        return "the extra [notify] is not installed"
    logging.getLogger("apprise").disabled = True  # its warnings may quote a URL
    try:
        service = apprise.Apprise()
        if not service.add(url):
            return "Apprise cannot read its URL"
        is_sent = service.notify(title=title, body=body, body_format=apprise.NotifyFormat.TEXT)
    except Exception as error:
        return type(error).__name__
    return None if is_sent else "it did not answer, or turned the message down"
