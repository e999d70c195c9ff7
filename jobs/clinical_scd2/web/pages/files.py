"""The page of all that was ever sent, and each file's receipt with the ways to download, correct or retract it."""

from pathlib import PurePath

from clinical_scd2.ledger.records import Workbook
from clinical_scd2.queries.inputs import OfferedInput, offered, sent_bytes
from clinical_scd2.queries.workbook_rows import AppliedRow, applied_rows, cells_of, dropped_rows
from clinical_scd2.run.outbox.update import refusal_receipt
from clinical_scd2.run.preview import MOST_LISTED
from clinical_scd2.web.calls import PageResult
from clinical_scd2.web.pages.drafts import Draft, propose
from clinical_scd2.web.pages.send import uploaded
from clinical_scd2.web.pages.visit import NoPageError, Visit, attachment

_PEOPLES_KINDS = ("workbook", "answers", "rekey")


def show(visit: Visit) -> PageResult:
    """List each name once, with what last became of it. The master's states are listed only if they were refused."""
    words, wanted, refused = visit.text("q").casefold().split(), visit.text("status"), visit.status.refused
    latest: dict[str, OfferedInput] = {}
    for each in reversed(_offered(visit)):
        is_listed = each.kind in _PEOPLES_KINDS if each.status != "refused" else each.name in refused
        if is_listed:
            latest.setdefault(each.name, each)
    found = [
        each
        for each in latest.values()
        if wanted in ("", each.status)
        and all(word in f"{each.name} {each.recorded_by} {each.date}".casefold() for word in words)
    ]
    return visit.page("files.html", listed=visit.paged(found, "/files"), workbooks=_saves(visit))


def receipt(visit: Visit) -> PageResult:
    name, replay = visit.text("name"), visit.view.published.replay
    saves = [each for each in reversed(_offered(visit)) if each.name == name]
    if not saves:
        raise NoPageError(404, "There is no such file", "Nothing was sent under that name.")
    counting = next((save for save in replay.index.workbooks if save.name == name and save.sha256), None)

    def rows(save: Workbook) -> list[AppliedRow]:
        cells = cells_of(replay, [save.id]) if save.edits else ()
        return applied_rows(cells, [save.id], replay.index.columns)[save.id]

    is_refused = name in visit.status.refused
    return visit.page(
        "file.html",
        name=name,
        saves=saves,
        counting=counting,
        rows=visit.paged(visit.view.kept(counting.id, lambda: rows(counting)) if counting else [], "/file"),
        dropped=dropped_rows(replay, counting, MOST_LISTED + 1) if counting else [],
        can_retract=name in _retractable(visit),
        is_refused=is_refused,
        refusal=refusal_receipt(visit.config, visit.store.home, saves[0].name) if is_refused else None,
        waiting=next((each for each in visit.index.waiting if each.submission.name == name), None),
        workbooks=_saves(visit),
    )


def download(visit: Visit) -> PageResult:
    file = next((each for each in _offered(visit) if each.batch == visit.text("save")), None)
    if not file or not file.batch:
        raise NoPageError(404, "There is no such file", "The ledger keeps no file at this address.")
    return attachment(file.name, sent_bytes(visit.view.published.replay.batches, file.batch))


def correct(visit: Visit) -> PageResult:
    """Send a file in place of a workbook, under that one's name, whatever the browser or Excel has called it."""
    name, file = visit.text("name"), uploaded(visit)
    if not any(each.name == name and each.kind == "workbook" for each in _offered(visit)):
        raise NoPageError(404, "There is no such file", "Nothing was sent under that name.")
    if (suffix := PurePath(name).suffix.lower()) != PurePath(file.name).suffix.lower():
        raise NoPageError(400, "That is another kind of file", f"A correction of {name} must be saved as {suffix} too.")
    return propose(visit, Draft(action="correct", target=name, data=file.data))


def retract(visit: Visit) -> PageResult:
    if (name := visit.text("name")) not in _retractable(visit):
        raise NoPageError(404, "There is nothing to retract", "No workbook or re-key of that name counts.")
    return propose(visit, Draft(action="retract", target=name))


def _offered(visit: Visit) -> list[OfferedInput]:
    return visit.view.kept("offered", lambda: offered(visit.view.published.replay))


def _retractable(visit: Visit) -> set[str]:
    return {save.name for save in visit.index.workbooks if save.sha256} | {each.title for each in visit.index.rekeys}


def _saves(visit: Visit) -> dict[str, Workbook]:
    """Return each save of a workbook by its batch, also those that wait or were rejected."""
    index = visit.index
    waiting = [save for each in index.submissions.values() for save in each.submission.inputs.workbooks]
    return {each.id: each for each in (*index.inputs.values(), *waiting) if isinstance(each, Workbook)}
