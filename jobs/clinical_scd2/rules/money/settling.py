"""Rule 5: later inputs settle a question, as if it had been answered."""

from collections import ChainMap
from itertools import islice

from clinical_scd2.rules.cell import Cell
from clinical_scd2.rules.money.book import Book, Ruling
from clinical_scd2.rules.money.grounds import SAME_MOVE_WITHIN, OwnMove
from clinical_scd2.rules.money.part_payments import Settlement, part_payments
from clinical_scd2.rules.money.timeline import Rulings, Timeline
from clinical_scd2.rules.question import NO

_MOST_TRIED = 8  # of the settlements that one move completes
_OWN_MOVE = Ruling(NO, None, "settled")


def settled(cell: Cell, rulings: Rulings | None = None) -> Timeline:
    """The cell's books with every settlement made: part payments first, then bookings in full."""
    timeline = Timeline(cell, rulings)
    while _replay_with_part_payments(timeline) and _settle_booked_in_full(timeline):
        pass
    return timeline


def _replay_with_part_payments(timeline: Timeline) -> bool:
    """Writes the books from the first day on. Whether a move is still held, and may yet be settled."""
    books, held = timeline.books, []
    books.clear()
    for at in range(len(timeline.days)):
        books.append(book := timeline.after(timeline.before(at), at, timeline.rulings))
        if book.move and _can_be_settled(timeline, at):
            held.append(at)
        while book.move and held:
            tried = islice(part_payments(timeline, held, at), _MOST_TRIED)
            start = next((start for start, each in tried if _keep_if_it_raises_nothing(timeline, start, each)), None)
            if start is None:
                break
            again = [place for place in range(start, at + 1) if _can_be_settled(timeline, place)]
            held = [place for place in held if place < start] + again
    return bool(held)


def _can_be_settled(timeline: Timeline, at: int) -> bool:
    move, closed = timeline.books[at].move, timeline.cell.closed_through
    if not move or move.status != "open" or move.subject.id in timeline.rulings:
        return False
    return not closed or timeline.days[at].date > closed


def _settle_booked_in_full(timeline: Timeline) -> bool:
    """A held move was the master's own if other moves later book all that was open at it. Whether any was."""
    count, unbooked = len(timeline.rulings), _never_booked(timeline)
    for at in range(len(timeline.books)):
        move = timeline.books[at].move
        if not (move and _can_be_settled(timeline, at) and move.allows(NO)):
            continue
        if any(each.row.id in unbooked for each in move.open) or move.may_book_whole(timeline.books[at].in_doubt):
            continue
        if not _bears_on_a_later_row(timeline, at):  # then no later decision changes, and the next replay will do
            timeline.rulings[move.subject.id] = _OWN_MOVE
        elif _keep_if_it_raises_nothing(timeline, at, {move.subject.id: _OWN_MOVE}):
            unbooked = _never_booked(timeline)
    return len(timeline.rulings) > count


def _never_booked(timeline: Timeline) -> set[str]:
    cancelled = {id for book in timeline.books for id, _ in book.cancelled}
    return cancelled | {each.row.id for each in timeline.books[-1].open}


def _bears_on_a_later_row(timeline: Timeline, at: int) -> bool:
    """An own move changes the difference that a later set makes, and may have shown an addition early."""
    move = timeline.days[at].move
    assert move
    own = OwnMove(at, move, move.amount)
    return any(
        row.is_set or (row.date - move.date <= SAME_MOVE_WITHIN and timeline.grounds.shown_early(row, later, own))
        for later in range(at if timeline.days[at].is_adoption else at + 1, len(timeline.days))
        for row in timeline.days[later].rows
    )


def _keep_if_it_raises_nothing(timeline: Timeline, start: int, settlement: Settlement) -> bool:
    """Replays the books from `start` with a settlement. It must raise no question, and make no answer lapse."""
    books: list[Book] = []
    for book in timeline.replayed(start, len(timeline.books), ChainMap(settlement, timeline.rulings)):
        undecided = _undecided(book)
        if not undecided <= _undecided(timeline.books[start + len(books)]):
            return False
        if book.move and book.move.status == "open" and book.move.subject.id in settlement:
            return False
        books.append(book)
    timeline.books[start:] = books
    timeline.rulings |= settlement
    return True


def _undecided(book: Book) -> set[tuple[str, str]]:
    decisions = book.decisions()
    asked = {(each.subject.id, "open") for each in decisions if each.status == "open"}
    return asked | {(each.subject.id, "lapsed") for each in decisions if each.lapsed}
