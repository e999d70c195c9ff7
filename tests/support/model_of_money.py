"""docs/money.md for one cell of whole numbers, with no answers. It replays from the start for every trial."""

from itertools import combinations
from types import SimpleNamespace


def shown_by_day(cell, first_state_day):
    """`cell` lists (day, the master's value, the edits) for the days on which the study is present."""
    seen, settled = max(first_state_day, cell[0][0]), {}

    def keep_first(days, settlements):
        before = _replay(days, seen, settled).asked
        for settlement in settlements:
            after = _replay(days, seen, settled | settlement).asked
            if after <= before and not after & settlement.keys():
                return settled.update(settlement) or True
        return False

    while True:
        for end in range(1, len(cell) + 1):
            while keep_first(cell[:end], _part_payments(_replay(cell[:end], seen, settled), cell[end - 1][0], settled)):
                pass
        count = len(settled)
        for day, *_ in cell:
            run = _replay(cell, seen, settled)
            if day in run.asked - settled.keys() and _is_booked_in_full(run, run.moves[day]):
                keep_first(cell, [{day: {}}])
        if len(settled) == count:
            return _replay(cell, seen, settled).shown


def _groups(amounts):
    """Of the keys of `amounts`: the fewest first, then the oldest."""
    names = list(amounts)
    if len(names) > 8:
        return [(name,) for name in names] + [tuple(names[:count]) for count in range(2, len(names) + 1)]
    return [group for count in range(1, len(names) + 1) for group in combinations(names, count)]


def _making(total, amounts):
    return [group for group in _groups(amounts) if total and sum(amounts[name] for name in group) == total]


def _oldest_first(amount, left):
    paid = {}
    for row, rest in left.items():
        if rest * amount > 0:
            paid[row] = min(rest, amount, key=abs)
            amount -= paid[row]
    return None if amount else paid


def _replay(cell, seen, settled):
    """`settled` gives a move's day what it books of each row, or None for the oldest. `asked` has days and rows."""
    run = SimpleNamespace(shown={}, asked=set(), moves={}, left={}, amounts={}, cancelled=set(), doubt=[])
    rows, own, left = [], [], run.left
    value = before = cell[0][1]
    for day, now, edits in cell:
        for count in range(len(left), 0, -1):
            oldest = list(left)[:count]
            if not sum(left[row] for row in oldest) and (day - rows[oldest[-1]][1].day).days >= 45:
                run.cancelled |= {row for row in oldest if left.pop(row)}
                break
        run.doubt = run.doubt if left else []
        rows += [(day, edit) for edit in edits]
        edited = False
        for row, edit in enumerate(edits, len(rows) - len(edits)):
            amount = run.amounts[row] = (edit.value or 0) - ((value or 0) if edit.op == "set" else 0)
            if amount and (edit.day < seen or (edit.op == "add" and _may_be_counted(row, rows, own))):
                run.asked.add(row)
                continue
            value, edited = edit.value if edit.op == "set" else (value or 0) + amount, True
            left |= {row: amount} if amount else {}
        moved = _move(run, day, (now or 0) - (before or 0), settled)
        own += [(day, moved)] * bool(moved)
        value = (value or 0) + moved if moved else value
        if now != before and (value or 0) == (now or 0) and (moved or not edited):
            value = now
        run.shown[day], before, run.is_level = value, now, (value or 0) == (now or 0)
    return run


def _move(run, day, amount, settled):
    """How far it moves the value shown."""
    left = run.left
    if not amount or not left:
        return amount
    move = run.moves[day] = SimpleNamespace(amount=amount, left=dict(left), doubt=run.doubt, is_own=False)
    groups = [] if day in settled else _making(amount, left)
    paid = {row: left[row] for row in groups[0]} if groups else None
    if day in settled:
        paid = _oldest_first(amount, left) if settled[day] is None else settled[day]
    if paid is None or not all(row in left and 0 < part / left[row] <= 1 for row, part in paid.items()):
        run.asked.add(day)
        return 0
    if run.doubt or len({tuple(sorted(left[row] for row in group)) for group in groups}) > 1:
        run.doubt = run.doubt + [run.amounts[row] for row in paid if paid[row] == left[row]]
    for row, part in paid.items():
        left[row] -= part
        if not left[row]:
            del left[row]
    run.doubt, move.is_own = run.doubt if left else [], not paid
    return amount - sum(paid.values())


def _may_be_counted(row, rows, own):
    edit = rows[row][1]
    for day, moved in own:
        since = {at: each.value for at, (on, each) in enumerate(rows) if on > day and each.op == "add"}
        groups = [set(group) for group in _making(moved, since)]
        is_needed = any(row in group and not any(other < group for other in groups) for group in groups)
        if (edit.day - day).days <= (45 if is_needed else 14 if moved / edit.value > 1 else -1):
            return True
    for _, other in rows[:row]:
        if edit.reference and other.reference:
            if edit.reference == other.reference and (other.op == "set" or other.value * edit.value > 0):
                return True
        elif other.op == "add":
            is_like = (edit.day - other.day).days <= 21 or (edit.reason and edit.reason == other.reason)
            if (other.value == edit.value and is_like) or (other.day == edit.day and other.file != edit.file):
                return True
    return False


def _part_payments(run, today, settled):
    held = [day for day in run.moves if day in run.asked - settled.keys()]
    if today in held:
        last = run.moves[today]
        earlier = [day for day in held[:-1] if run.moves[day].amount * last.amount > 0]
        recent = [days for count in (1, 2, 3, 4) for days in combinations(earlier[-4:], count)]
        for days in sorted({*recent, *(tuple(earlier[at:]) for at in range(len(earlier)))}):
            for group in _making(sum(run.moves[day].amount for day in (*days, today)), last.left):
                rest, settlement = {row: last.left[row] for row in group}, {}
                for day in days:
                    move = run.moves[day]
                    paid = settlement[day] = _oldest_first(move.amount, {r: rest[r] for r in rest if r in move.left})
                    rest = {row: part for row in rest if (part := rest[row] - (paid or {}).get(row, 0))}
                if rest and all(settlement.values()):
                    yield settlement | {today: rest}
    for at, first in enumerate(held if run.doubt and today in run.moves else []):
        if sum(run.moves[day].amount for day in held[at:]) == sum(run.left.values()):
            yield {day: None for day, move in run.moves.items() if day >= first and not move.is_own}
    if today in run.moves and len(held) > 1 and run.is_level and sum(run.left.values()):
        rest, settlement = dict(run.left), {}
        for day in held[:-1]:
            move = run.moves[day]
            same_way = {row: part for row, part in rest.items() if row in move.left and part * move.amount > 0}
            paid = settlement[day] = _oldest_first(min(move.amount, sum(same_way.values()), key=abs), same_way)
            rest = {row: part for row in rest if (part := rest[row] - paid.get(row, 0))}
        yield settlement | {held[-1]: rest}


def _is_booked_in_full(run, move):
    amounts = [*move.doubt, *(run.amounts[row] for row in move.left)] if move.doubt else []
    groups = (group for count in range(len(amounts) + 1) for group in combinations(amounts, count))
    return not move.left.keys() & {*run.left, *run.cancelled} and move.amount not in map(sum, groups)
