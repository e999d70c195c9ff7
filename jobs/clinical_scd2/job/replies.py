"""Works out what a task tells Airflow: what waits for a person, which change to announce, and what was read."""

import textwrap
from collections.abc import Collection
from dataclasses import replace

from clinical_scd2.core.location import address
from clinical_scd2.core.text import printable
from clinical_scd2.intake.request import Request, RunCommand
from clinical_scd2.job.protocol import LAST_TASK, LOG_WIDTH, MIDDLE_TASKS, Change, Reply, Task, is_dag_run_id
from clinical_scd2.ledger.records import Publication
from clinical_scd2.ledger.store import Store
from clinical_scd2.queries.published import Published
from clinical_scd2.rules.answers import shown_questions
from clinical_scd2.run.runner import Run
from clinical_scd2.run.summary import Summary


def idle_reply(store: Store, task: Task, summary: Summary) -> Reply:
    """Reply for a first task that found nothing new. `publish` still runs if it has a change to announce."""
    publications = store.ledger.records().publications
    is_due = any(each.run_id == task.run_id for each in publications) or _outside_change(store, task, publications)
    return _reported(summary).model_copy(update={"skip": MIDDLE_TASKS if is_due else [*MIDDLE_TASKS, LAST_TASK]})


def final_reply(store: Store, task: Task, summary: Summary) -> Reply:
    """Reply for the task that has published."""
    publications = store.ledger.records().publications
    change = _outside_change(store, task, publications) or _own_change(store, task, publications)
    return _reported(summary).model_copy(update={"change": change, **_lineage(store, summary)})


def todays_reply(store: Store, task: Task) -> Reply:
    """Tell how things stand now, for a run that ended earlier. A dry run finds what is still refused."""
    summary = Run(store, Request(RunCommand(), dry_run=True, by=task.by)).whole()
    records = store.records()
    cells = Published.read(store, records).replay.replayed_cells() if records.index.commits else ()
    asked = [question for cell, result in cells for question in shown_questions(cell, result, only_open=True)]
    raised = {id for each in records.publications if each.run_id == task.run_id for id in each.raised}
    today = replace(
        summary,
        dry_run=False,
        index=records.index,
        open_questions=asked,
        new_questions=[question for question in asked if question.id in raised],
        new_submissions=[each for each in records.index.waiting if each.commit.run_id == task.run_id],
    )
    return _waiting(today)


def _reported(summary: Summary) -> Reply:
    """Log the summary, and reply with what waits."""
    for line in str(replace(summary, commands=False)).split("\n"):
        is_table = "  " in line.strip() and not line.startswith("  ")
        parts = textwrap.wrap(
            line, LOG_WIDTH - 2, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
        )
        for part in [line] if is_table or not parts else parts:
            print(f"| {part}")  # so that no users' text starts a line
    return _waiting(summary)


def _waiting(summary: Summary) -> Reply:
    """Reply with what this run needs a person for, and apart from that with what other runs have left waiting."""
    summary = replace(summary, commands=False)
    new: Collection[str] = {each.id for each in summary.new_questions} | {
        each.submission.id for each in summary.new_submissions
    }
    older = replace(summary, dry_run=False).waiting_lines(
        [each for each in summary.open_questions if each.id not in new],
        [each for each in summary.index.waiting if each.submission.id not in new],
    )
    return Reply(attention=summary.attention, waiting="\n".join(map(printable, older)))


def _outside_change(store: Store, task: Task, publications: list[Publication]) -> Change | None:
    """Return the history's latest change, if the command or the web app made it and no run has announced it."""
    latest = next((each for each in reversed(publications) if each.counts), None)
    if latest is None or task.form.dry_run or is_dag_run_id(latest.run_id):
        return None
    version = latest.versions.get(store.config.history)
    return None if version is None or version in task.announced else Change(version=version, counts=latest.counts)


def _own_change(store: Store, task: Task, publications: list[Publication]) -> Change | None:
    """Return the run's change, from the publications, since an earlier try may have published and died."""
    history, own = store.config.history, [each for each in publications if each.run_id == task.run_id]
    if own and own[-1] is publications[-1] and not own[-1].counts:
        # A try that died between the history and its publication left no counts.
        before = publications[-2].versions.get(history, -1) if len(publications) > 1 else -1
        if own[-1].versions[history] != before and store.tables.data_commits_after(history, before)[1]:
            return Change(version=own[-1].versions[history])
    changes = [Change(version=each.versions[history], counts=each.counts) for each in own if each.counts]
    return changes[-1] if changes else None


def _lineage(store: Store, summary: Summary) -> dict[str, list[str]]:
    """Return the tables and folders that a run has read and written. A dry run has written none."""
    config = store.config

    def table(name: str) -> str:
        return address(store.tables.folder(name) or name)

    origins = {state.origin for state in summary.index.states}
    inputs = [table(config.master)] if config.master and "table" in origins else []
    inputs += [address(config.exports_folder(store.home))] * ("export" in origins)
    inputs += [address(config.inbox_folder(store.home))]
    outputs = [table(name) for name in (*store.outputs.values(), config.ledger)]
    return {"inputs": inputs, "outputs": [] if summary.dry_run else outputs}
