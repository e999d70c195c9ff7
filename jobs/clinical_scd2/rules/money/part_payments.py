"""Rule 5's first kind: held moves that add up to open additions."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, combinations

from clinical_scd2.rules.money.book import Decision, OpenAddition, TrialAnswer, after_booking, bookings_for, sum_left
from clinical_scd2.rules.money.groups import Groups, exactly
from clinical_scd2.rules.money.timeline import Account
from clinical_scd2.rules.numbers import ZERO, plain
from clinical_scd2.rules.question import NO

# Any of the latest held moves may be payments, rounding allowed. Further back, only all of them since some day, and
# exactly: the more sums are tried, the likelier one fits by chance.
_LATEST_COMBINED = 4
Settlement = dict[str, TrialAnswer]


def part_payments(account: Account, held: Sequence[int], at: int) -> Iterator[tuple[int, Settlement]]:
    """The settlements that the move at `at` completes, the best first, each with the place of its first day.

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
    last = _move(account, held[-1])
    moves = {at: move for at in held[:-1] if ((move := _move(account, at)).amount > 0) == (last.amount > 0)}
    earlier, groups = list(moves), Groups([each.left for each in last.open])
    found, rounding = [], exactly if account.balances[held[-1]].in_doubt else account.rounding_on(last.subject.date)
    for count in range(1, _LATEST_COMBINED + 1):
        for places in combinations(earlier[-_LATEST_COMBINED:], count):
            paid = sum((moves[at].amount for at in places), last.amount)
            found += [(places, paid, each) for each in groups.adding_up_to(paid, rounding)]
    for count, paid in enumerate(accumulate((moves[at].amount for at in reversed(earlier)), initial=last.amount)):
        if count > _LATEST_COMBINED:
            found += [(tuple(earlier[-count:]), paid, each) for each in groups.adding_up_to(paid, exactly)]
    options = [(places, paid, [last.open[place] for place in group]) for places, paid, group in found]
    for places, _, additions in sorted(options, key=lambda each: (sum_left(each[2]) != each[1], each[0])):
        if settlement := _shared_out([moves[at] for at in places], last, additions):
            yield places[0], settlement


def _shared_out(earlier: Sequence[Decision], last: Decision, additions: Sequence[OpenAddition]) -> Settlement | None:
    """Each payment comes off the oldest of the additions that were open at it, and the last books the rest."""
    settlement = {}
    for move in earlier:
        then_open, verdict = {each.row.id for each in move.open}, plain(move.amount)
        bookings = bookings_for(verdict, [each for each in additions if each.row.id in then_open])
        if not bookings or not move.allows(verdict):
            return None
        settlement[move.subject.id] = TrialAnswer(verdict, bookings, "settled")
        additions = after_booking(additions, bookings)
    verdict = plain(sum_left(additions))
    if not additions or not last.allows(verdict):
        return None
    return settlement | {
        last.subject.id: TrialAnswer(verdict, {each.row.id: each.left for each in additions}, "settled")
    }


def _matched_afresh(account: Account, held: Sequence[int], at: int) -> Iterator[tuple[int, Settlement]]:
    """A move that could book either of two groups may have booked the wrong one, and then later moves fit nothing.

    Once the held moves equal all that is open, the master has booked everything, and each move was a payment.
    """
    unpaid = sum_left(account.balances[at].open)
    paid = accumulate((_move(account, place).amount for place in reversed(held)), initial=ZERO)
    for count in reversed([count for count, total in enumerate(paid) if count and total == unpaid]):
        moves = [balance.move for balance in account.balances[held[-count] : at + 1] if balance.move]
        payments = [move for move in moves if move.status != "answered" and move.verdict != NO]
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
        then_open = {each.row.id for each in move.open}
        bookable = [each for each in additions if each.row.id in then_open and (each.left > 0) == (move.amount > 0)]
        part = min(move.amount, sum_left(bookable), key=abs)
        bookings = bookings_for(verdict := plain(part) if part else NO, bookable) or {}
        settlement[move.subject.id] = TrialAnswer(verdict, bookings or None, "settled")
        additions = after_booking(additions, bookings)
    rest = {each.row.id: each.left for each in additions}
    settlement[last.subject.id] = TrialAnswer(plain(sum_left(additions)) if rest else NO, rest or None, "settled")
    if all(move.allows(settlement[move.subject.id].verdict) for move in (*earlier, last)):
        yield held[0], settlement


def _move(account: Account, at: int) -> Decision:
    move = account.balances[at].move
    assert move
    return move
