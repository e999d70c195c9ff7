"""Words the questions about money, for somebody who has never seen the docs."""

from collections.abc import Sequence
from decimal import Decimal

from clinical_scd2.core.text import counted, key_text, printable
from clinical_scd2.rules.question import NO, YES, Answer, DuplicateReason, Mention, Question

MOST_WITHOUT_COMMANDS = 200
_LONGEST_QUOTE = 60
_MOST_GROUPS = 10
_REASONS = {
    "before first seen": "the master's figures for this study are known only from {date}, and may already contain it",
    "adopted past": "the history up to {date} was adopted from another table, and may already contain it",
    "late rekey": "it was open under a key that left the master before the re-key of {date}, so this one may show it",
    "same move": "the master moved by {amount} on {date}, unexplained, which equals this row{others}",
    "revalued move": "the master moved by {amount} on {date}, which is the rate {rate} and this row{others}",
    "larger move": "the master moved by {amount} on {date}, unexplained, and may have included it",
    "same reference": "an earlier row has the same reference: {row}",
    "same reason": "an earlier row has the same amount and reason: {row}",
    "same amount": "a recent row has the same amount: {row}",
    "same date": "another workbook has a row for the same date, which this one may correct: {row}",
}


def question_text(question: Question) -> str:
    """Word a question: its study, files and figures, what is held meanwhile, and the total under each answer."""
    return " ".join(question_paragraphs(question))


def question_paragraphs(question: Question) -> list[str]:
    if question.kind == "left":
        return [printable(f'{question.column} of "{key_text(question.keys)}": {_about_leaving(question)}')]
    facts = _about_a_move(question) if question.kind == "move" else _about_an_addition(question)
    outcomes = (
        f"Yes (it counts once) makes the total {_amount(question.total_if_yes)} on {question.counts_on}. "
        f"No (it is separate money) makes it {_amount(question.total_if_no)}. "
        "If only a part is included, answer with that amount."
    )
    parts = [f'{question.column} of "{key_text(question.keys)}": {facts}', _meanwhile(question), outcomes]
    if any(reason.code == "same date" for reason in question.reasons):
        parts.append("If this workbook replaces the other, retract the other instead of answering.")
    if lapsed := question.lapsed:
        parts.append(f"An earlier answer has lapsed, because what it was about has changed: {_given(lapsed)}.")
    return list(map(printable, parts))


def questions_overview(
    questions: Sequence[Question], most: int = 5, *, dry_run: bool = False, commands: bool = True
) -> list[str]:
    """List the open questions for the end of a run: all in groups, the `most` largest in full, and how to answer.

    Whoever has no `commands` cannot ask for the others, and so gets many more in full.
    """
    if not (asked := [each for each in questions if each.status == "open"]):
        return []
    most = most if commands else MOST_WITHOUT_COMMANDS
    lines = [f"{counted(len(asked), 'question needs', 'questions need')} an answer. All else is published."]
    if dry_run:
        lines = [f"{counted(len(asked), 'question')} would need an answer. This is a dry run: nothing was committed."]
    if len(asked) > most:
        lines += _group_lines(asked)
        where = "`scd2 questions`" if commands else "questions.xlsx in the outbox"
        lines += [f"The {most} largest ({where} lists them all):"] * bool(most)
    largest = sorted(asked, key=lambda each: (-abs(each.amount), each.date, each.keys, each.id))
    lines += [f"  {each.id}  {question_text(each)}" for each in largest[:most]]
    if dry_run or not commands:
        return lines
    lines.append(f'To answer: scd2 answer {largest[0].id} yes|no|AMOUNT --reason "why"')
    if any(each.kind == "left" for each in asked):
        lines.append('For a study that has a new key: scd2 rekey OLD NEW --date DAY --reason "why"')
    if len(asked) > 1:
        lines.append("To answer many, fill in questions.xlsx from the outbox, and put it in the inbox.")
    return lines


def _group_lines(asked: Sequence[Question]) -> list[str]:
    groups: dict[tuple[str, str], list[Decimal]] = {}
    for question in asked:
        source = question.subject.source
        moves = f"the master's moves of {question.date}" + f" ({source})" * bool(source)
        what = {"move": moves, "addition": f"rows of {source}", "left": "studies that left"}[question.kind]
        groups.setdefault((question.column, what), []).append(question.amount)
    ranked = sorted(groups.items(), key=lambda group: (-len(group[1]), group[0]))
    lines = [f"  {len(held):,} about {what}: {_held(held)} of {column} is held" for (column, what), held in ranked]
    rest: dict[str, list[Decimal]] = {}
    for (column, _), held in ranked[_MOST_GROUPS:]:
        rest.setdefault(column, []).extend(held)
    others = [f"  {len(held):,} others: {_held(held)} of {column} is held" for column, held in rest.items()]
    return list(map(printable, lines[:_MOST_GROUPS] + others))


def _held(amounts: Sequence[Decimal]) -> str:
    """Sum rises and cuts apart, since a small net amount may hide much."""
    sums = [sum((each for each in amounts if (each > 0) == rises), Decimal(0)) for rises in (True, False)]
    return " and ".join(_signed(total) for total in sums if total)


def _about_a_move(question: Question) -> str:
    before, move, count = question.master_before or Decimal(0), _signed(question.amount), question.open_count
    source = f" ({question.subject.source})" if question.subject.source else ""
    return (
        f"on {question.date} the master went from {_amount(before)} to {_amount(before + question.amount)}{source}. "
        f"{_other_rates(question)}"
        f"Until then it lacked {_open_additions(question)}. Does the master's {move} include "
        f"{'that' if count == 1 else 'those'} {_signed(question.open_total)}?"
    )


def _other_rates(question: Question) -> str:
    if not question.rates or question.status != "open":
        return ""
    return f"It revalued other studies that day ({', '.join(question.rates)}), but that does not settle this move. "


def _open_additions(question: Question) -> str:
    rows, count = "; ".join(map(_row, question.additions)), question.open_count
    if more := count - len(question.additions):
        rows += f"; and {more:,} more"
    return rows if count == 1 else f"{count:,} additions, {_signed(question.open_total)} together: {rows}"


def _about_leaving(question: Question) -> str:
    source = f" ({question.subject.source})" if question.subject.source else ""
    facts = f"on {question.date} the study left the master{source}, which still lacked {_open_additions(question)}."
    if question.answer:
        return f"{facts} Did it really leave? The answer is {_given(question.answer)}."
    return (
        f"{facts} That money is in no total from then on. Did the study really leave? If so, answer yes, which "
        "changes no figure. If it has a new key or was merged, record that re-key, and the money follows it."
    )


def _about_an_addition(question: Question) -> str:
    row = _row(question.subject) + ", which is the difference to the total that this row sets," * question.is_set
    why = "; and ".join(map(_reason, question.reasons))
    return f"{row} may be counted already{', because ' + why if why else ''}. Is it already included in the total?"


def _reason(reason: DuplicateReason) -> str:
    other = reason.other
    facts = {"amount": _signed(other.amount), "row": _row(other)} if other else {}
    others = " together with " + " and ".join(map(_row, reason.together_with)) if reason.together_with else ""
    return _REASONS[reason.code].format(date=reason.date, others=others, rate=reason.rate, **facts)


def _meanwhile(question: Question) -> str:
    if question.status == "open":
        return (
            f"Until this is answered, the {_signed(question.amount)} is held out and the total is "
            f"{_amount(question.total)}."
        )
    if question.answer:
        return f"The answer is {_given(question.answer)}."
    how = "Later inputs settled this" if question.status == "settled" else "The amounts match, so nobody was asked"
    if question.status == "matched" and question.rates:
        how = f"The master revalued the study at {question.rates[0]}, so nobody was asked"
    return f"{how}: {_verdict(question.verdict or NO)}."


def _given(answer: Answer) -> str:
    verdict = _verdict(answer.verdict)
    if answer.origin == "upgrade":
        return f"{verdict}, which no person gave: the upgrade recorded it, to keep the figure that the old rule guessed"
    if answer.origin == "close":
        return f"{verdict}, as later inputs had settled it by {answer.at[:10]}"
    return f"{verdict}, by {answer.by} on {answer.at[:10]}" + f" ({_quoted(answer.reason)})" * bool(answer.reason)


def _verdict(verdict: str) -> str:
    return f'"{verdict}"' if verdict in (YES, NO) else f'"{_amount(Decimal(verdict))} is included"'


def _row(row: Mention) -> str:
    transfer, reference = row.transfer and f"a transfer {row.transfer}", row.reference and _quoted(row.reference)
    details = [
        row.cell,
        f"dated {row.date}",
        transfer,
        row.reason and _quoted(row.reason),
        reference and f"reference {reference}",
    ]
    return f"{_signed(row.amount)} from {row.source} ({', '.join(filter(None, details))})"


def _quoted(text: str) -> str:
    return f'"{text}"' if len(text) <= _LONGEST_QUOTE else f'"{text[:_LONGEST_QUOTE]}..."'


def _amount(value: Decimal) -> str:
    """Spell an amount with separators, and no zeros past the cents."""
    whole, point, decimals = f"{value or value.copy_abs():,f}".partition(".")
    return whole + point + decimals.rstrip("0").ljust(2 if point else 0, "0")


def _signed(value: Decimal) -> str:
    return "+" * (value > 0) + _amount(value)
