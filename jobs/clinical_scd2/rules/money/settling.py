"""Rule 5: later inputs settle a question, as if it had been answered."""

from collections import ChainMap
from itertools import islice

from clinical_scd2.rules.cell import CellTimeline
from clinical_scd2.rules.money.book import DayBalance, TrialAnswer
from clinical_scd2.rules.money.grounds import SAME_MOVE_WITHIN, OwnMove
from clinical_scd2.rules.money.part_payments import Settlement, part_payments
from clinical_scd2.rules.money.timeline import Account, TrialAnswers
from clinical_scd2.rules.question import NO

_MOST_TRIED = 8  # of the settlements that one move completes
_OWN_MOVE = TrialAnswer(NO, None, "settled")


def settled(cell: CellTimeline, trial_answers: TrialAnswers | None = None) -> Account:
    """The cell's books with every settlement made: part payments first, then bookings in full."""
    account = Account(cell, trial_answers)
    while _replay_with_part_payments(account) and _settle_booked_in_full(account):
        pass
    return account


def _replay_with_part_payments(account: Account) -> bool:
    """Writes the books from the first day on. Whether a move is still held, and may yet be settled."""
    balances, held = account.balances, []
    balances.clear()
    for at in range(len(account.days)):
        balances.append(balance := account.after(account.before(at), at, account.trial_answers))
        if balance.move and _can_be_settled(account, at):
            held.append(at)
        while balance.move and held:
            tried = islice(part_payments(account, held, at), _MOST_TRIED)
            start = next((start for start, each in tried if _keep_if_it_raises_nothing(account, start, each)), None)
            if start is None:
                break
            again = [place for place in range(start, at + 1) if _can_be_settled(account, place)]
            held = [place for place in held if place < start] + again
    return bool(held)


def _can_be_settled(account: Account, at: int) -> bool:
    move, closed = account.balances[at].move, account.cell.closed_through
    if not move or move.status != "open" or move.subject.id in account.trial_answers:
        return False
    return not closed or account.days[at].date > closed


def _settle_booked_in_full(account: Account) -> bool:
    """A held move was the master's own if other moves later book all that was open at it. Whether any was."""
    count, unbooked = len(account.trial_answers), _never_booked(account)
    for at in range(len(account.balances)):
        move = account.balances[at].move
        if not (move and _can_be_settled(account, at) and move.allows(NO)):
            continue
        if any(each.row.id in unbooked for each in move.open) or move.may_book_whole(account.balances[at].in_doubt):
            continue
        if not _bears_on_a_later_row(account, at):  # then no later decision changes, and the next replay will do
            account.trial_answers[move.subject.id] = _OWN_MOVE
        elif _keep_if_it_raises_nothing(account, at, {move.subject.id: _OWN_MOVE}):
            unbooked = _never_booked(account)
    return len(account.trial_answers) > count


def _never_booked(account: Account) -> set[str]:
    cancelled = {id for balance in account.balances for id, _ in balance.cancelled}
    return cancelled | {each.row.id for each in account.balances[-1].open}


def _bears_on_a_later_row(account: Account, at: int) -> bool:
    """An own move changes the difference that a later set makes, and may have shown an addition early."""
    move = account.days[at].move
    assert move
    own = OwnMove(at, move, move.amount)
    return any(
        row.is_set or (row.date - move.date <= SAME_MOVE_WITHIN and account.reasons.shown_early(row, later, own))
        for later in range(at if account.days[at].is_adoption else at + 1, len(account.days))
        for row in account.days[later].rows
    )


def _keep_if_it_raises_nothing(account: Account, start: int, settlement: Settlement) -> bool:
    """Replays the books from `start` with a settlement. It must raise no question, and make no answer lapse."""
    balances: list[DayBalance] = []
    for balance in account.replayed(start, len(account.balances), ChainMap(settlement, account.trial_answers)):
        undecided = _undecided(balance)
        if not undecided <= _undecided(account.balances[start + len(balances)]):
            return False
        if balance.move and balance.move.status == "open" and balance.move.subject.id in settlement:
            return False
        balances.append(balance)
    account.balances[start:] = balances
    account.trial_answers |= settlement
    return True


def _undecided(balance: DayBalance) -> set[tuple[str, str]]:
    decisions = balance.decisions()
    asked = {(each.subject.id, "open") for each in decisions if each.status == "open"}
    return asked | {(each.subject.id, "lapsed") for each in decisions if each.lapsed}
