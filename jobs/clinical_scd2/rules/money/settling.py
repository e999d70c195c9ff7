"""Applies rule 5, by which later inputs settle a question as if it had been answered."""

import datetime as dt
from collections import ChainMap
from collections.abc import Iterator, Sequence
from itertools import accumulate, combinations, islice

from clinical_scd2.rules.cell import CellTimeline
from clinical_scd2.rules.money.account import Account, TrialAnswers
from clinical_scd2.rules.money.duplicates import SAME_MOVE_WITHIN
from clinical_scd2.rules.money.matching import Groups, exactly
from clinical_scd2.rules.money.model import (
    DayBalance,
    Decision,
    Handover,
    OpenAddition,
    OwnMove,
    TrialAnswer,
    after_booking,
    bookings_for,
    sum_left,
)
from clinical_scd2.rules.numbers import ZERO, plain
from clinical_scd2.rules.question import NO

_MOST_TRIED = 8  # of the settlements that one move completes
_OWN_MOVE = TrialAnswer(NO, None, "settled")
# Any of the latest held moves may be payments, rounding allowed. Further back, only all of them since some day, and
# exactly: the more sums are tried, the likelier one fits by chance.
_LATEST_COMBINED = 4
Settlement = dict[str, TrialAnswer]


def settled(cell: CellTimeline, trial_answers: TrialAnswers | None = None) -> Account:
    """Return the cell's account with every settlement made: part payments first, then bookings in full."""
    account = Account(cell, trial_answers, list(_handovers(cell)))
    while _replay_with_part_payments(account) and _settle_booked_in_full(account):
        pass
    return account


def _handovers(cell: CellTimeline) -> Iterator[Handover]:
    for earlier in cell.predecessors:
        if (on := earlier.rekeyed_on) and (account := settled(earlier)).days:
            yield account.handover(on, is_late=is_late_rekey(cell, earlier, on))


def is_late_rekey(cell: CellTimeline, earlier: CellTimeline, on: dt.date) -> bool:
    """Tell whether the old key had left, and the new one was there, before their re-key. No total passes on then."""
    return not earlier.is_present(on - dt.timedelta(days=1)) and cell.is_known_before(on)


def _replay_with_part_payments(account: Account) -> bool:
    """Work out the balances from the first day on, and tell whether a move is still held and may yet be settled."""
    balances, held = account.balances, []
    balances.clear()
    for at in range(len(account.days)):
        balances.append(balance := account.after(account.before(at), at, account.trial_answers))
        if balance.move and _can_be_settled(account, at):
            held.append(at)
        while balance.move and held:
            tried = islice(part_payments(account, held, at), _MOST_TRIED)
            start = next((start for start, found in tried if _keep_if_it_raises_nothing(account, start, found)), None)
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
    """Settle each held move as the master's own if other moves later book all that was open at it. Tell if any was."""
    count, unbooked = len(account.trial_answers), _never_booked(account)
    for at in range(len(account.balances)):
        move = account.balances[at].move
        if not (move and _can_be_settled(account, at) and move.allows(NO)):
            continue
        if any(each.id in unbooked for each in move.open) or move.may_book_whole(account.balances[at].in_doubt):
            continue
        if not _affects_later_additions(account, at):  # then no later decision changes, and the next replay will do
            account.trial_answers[move.subject.id] = _OWN_MOVE
        elif _keep_if_it_raises_nothing(account, at, {move.subject.id: _OWN_MOVE}):
            unbooked = _never_booked(account)
    return len(account.trial_answers) > count


def _never_booked(account: Account) -> set[str]:
    cancelled = {id for balance in account.balances for id, _ in balance.cancelled}
    return cancelled | {each.id for each in account.balances[-1].open}


def _affects_later_additions(account: Account, at: int) -> bool:
    """Tell whether, as an own move, it would change what a later set adds, or may have shown an addition early."""
    move = account.days[at].move
    assert move
    own = OwnMove(at, move, move.amount)
    return any(
        addition.is_set
        or (addition.date - move.date <= SAME_MOVE_WITHIN and account.duplicates.shown_early(addition, later, own))
        for later in range(at if account.days[at].is_adoption else at + 1, len(account.days))
        for addition in account.days[later].additions
    )


def _keep_if_it_raises_nothing(account: Account, start: int, settlement: Settlement) -> bool:
    """Keep a settlement if, replayed from `start`, it raises no question and makes no answer lapse. Tell if it did."""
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
    asked = {(decision.subject.id, "open") for decision in decisions if decision.status == "open"}
    return asked | {(decision.subject.id, "lapsed") for decision in decisions if decision.lapsed}


def part_payments(account: Account, held: Sequence[int], at: int) -> Iterator[tuple[int, Settlement]]:
    """Yield the settlements that the move at `at` completes, the best first, each with the place of its first day.

    `held` has the places of the moves that are held and may be settled, through `at`.
    """
    balance = account.balances[at]
    if len(held) > 1 and held[-1] == at:
        yield from _adding_up(account, held)
    if held and balance.in_doubt:
        yield from _matched_afresh(account, held, at)
    day = account.days[at]
    if len(held) > 1 and balance.total == day.level and sum_left(balance.open) and account.cell.rules_on(day.date) >= 3:
        yield from _level_again(account, held, balance.open)


def _adding_up(account: Account, held: Sequence[int]) -> Iterator[tuple[int, Settlement]]:
    """Yield the settlements in which the last held move and some earlier ones add up to open additions."""
    last = _move(account, held[-1])
    moves = {at: move for at in held[:-1] if ((move := _move(account, at)).amount > 0) == (last.amount > 0)}
    earlier, groups = list(moves), Groups([each.left for each in last.open])
    found, rounding = [], exactly if account.balances[held[-1]].in_doubt else account.rounding_on(last.subject.date)
    for count in range(1, _LATEST_COMBINED + 1):
        for places in combinations(earlier[-_LATEST_COMBINED:], count):
            paid = sum((moves[at].amount for at in places), last.amount)
            found += [(places, paid, group) for group in groups.adding_up_to(paid, rounding)]
    for count, paid in enumerate(accumulate((moves[at].amount for at in reversed(earlier)), initial=last.amount)):
        if count > _LATEST_COMBINED:
            found += [(tuple(earlier[-count:]), paid, group) for group in groups.adding_up_to(paid, exactly)]
    options = [(places, paid, [last.open[place] for place in group]) for places, paid, group in found]
    for places, _, additions in sorted(options, key=lambda option: (sum_left(option[2]) != option[1], option[0])):
        if settlement := _shared_out([moves[at] for at in places], last, additions):
            yield places[0], settlement


def _shared_out(earlier: Sequence[Decision], last: Decision, additions: Sequence[OpenAddition]) -> Settlement | None:
    """Share out the payments: each books the oldest additions that were open at it, and the last books the rest."""
    settlement = {}
    for move in earlier:
        then_open, verdict = {each.id for each in move.open}, plain(move.amount)
        bookings = bookings_for(verdict, [each for each in additions if each.id in then_open])
        if not bookings or not move.allows(verdict):
            return None
        settlement[move.subject.id] = TrialAnswer(verdict, bookings, "settled")
        additions = after_booking(additions, bookings)
    verdict = plain(sum_left(additions))
    if not additions or not last.allows(verdict):
        return None
    return settlement | {last.subject.id: TrialAnswer(verdict, {each.id: each.left for each in additions}, "settled")}


def _matched_afresh(account: Account, held: Sequence[int], at: int) -> Iterator[tuple[int, Settlement]]:
    """Settle every move as a payment, once the held moves equal all that is open.

    A move that could book either of two groups may have booked the wrong one, and then later moves fit nothing.
    """
    unpaid = sum_left(account.balances[at].open)
    paid = accumulate((_move(account, place).amount for place in reversed(held)), initial=ZERO)
    for count in reversed([count for count, total in enumerate(paid) if count and total == unpaid]):
        moves = [balance.move for balance in account.balances[held[-count] : at + 1] if balance.move]
        payments = [move for move in moves if move.status != "answered" and move.verdict != NO and not move.rate]
        if all(move.allows(plain(move.amount)) for move in payments):
            yield held[-count], {move.subject.id: TrialAnswer(plain(move.amount), None, "settled") for move in payments}


def _level_again(
    account: Account, held: Sequence[int], additions: Sequence[OpenAddition]
) -> Iterator[tuple[int, Settlement]]:
    """Settle held moves that have brought the master to the very value shown, though they went both ways.

    Each books as much as it can of the additions that are still open, and the last books the rest.
    """
    *earlier, last = (_move(account, at) for at in held)
    settlement = {}
    for move in earlier:
        then_open = {each.id for each in move.open}
        bookable = [each for each in additions if each.id in then_open and (each.left > 0) == (move.amount > 0)]
        part = min(move.amount, sum_left(bookable), key=abs)
        bookings = bookings_for(verdict := plain(part) if part else NO, bookable) or {}
        settlement[move.subject.id] = TrialAnswer(verdict, bookings or None, "settled")
        additions = after_booking(additions, bookings)
    rest = {each.id: each.left for each in additions}
    settlement[last.subject.id] = TrialAnswer(plain(sum_left(additions)) if rest else NO, rest or None, "settled")
    if all(move.allows(settlement[move.subject.id].verdict) for move in (*earlier, last)):
        yield held[0], settlement


def _move(account: Account, at: int) -> Decision:
    move = account.balances[at].move
    assert move
    return move
