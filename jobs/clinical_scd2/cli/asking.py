"""The questions of `scd2 init`. An option answers one; so does the master, where only one answer is sensible."""

import csv
import sys
from collections.abc import Callable, Sequence

import typer

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.text import name_form, printable
from clinical_scd2.core.types import is_numeric
from clinical_scd2.intake.propose.master import column_named
from clinical_scd2.intake.propose.profile import Profile

_OFFERED = 8


def chosen_keys(profile: Profile, given: Sequence[str] | None) -> list[str]:
    def checked(typed: Sequence[str]) -> list[str]:
        keys = _columns(typed, profile)
        if not keys or not profile.unique([keys]):
            raise InputError(
                f"{_listed(keys)} cannot be the key: it is empty in a row, or different rows share it. Name another, "
                "or a further column. For a table of dated snapshots, name the date's column in --snapshot-column."
            )
        return keys

    if given:
        return checked(given)
    possible = profile.possible_keys()
    if len(possible) == 1 and profile.looks_like_key(possible[0]):
        return list(possible[0])
    offered = "; ".join(map(_listed, possible[:_OFFERED])) or "no column, and no pair"
    question = f"Which column tells the studies apart? Unique here: {offered}."
    return _asked(
        question,
        "--key COL, once for each column (for a table of dated snapshots, with --snapshot-column COL)",
        possible[0] if possible else (),
        checked,
    )


def chosen_compared(profile: Profile, keys: list[str], given: Sequence[str] | None) -> list[str]:
    """Comparing all columns loses nothing, and a rebuild can narrow that later. So only a terminal is asked."""

    def checked(typed: Sequence[str]) -> list[str]:
        if _is_word(typed, profile, "all", "*"):
            return ["*"]
        return [name for name in _columns(typed, profile) if name not in keys] or ["*"]

    others = [name for name in profile.types if name not in keys]
    if given or len(others) < 2 or not sys.stdin.isatty():
        return checked(given or ["*"])
    return _asked(f"A change in which columns makes a new version? There are: {_listed(others)}.", "", ["all"], checked)


def chosen_additive(profile: Profile, compared: list[str], given: Sequence[str] | None) -> list[str]:
    numbers = [name for name in compared if is_numeric(profile.types[name])]

    def checked(typed: Sequence[str]) -> list[str]:
        names = [] if _is_word(typed, profile, "none") else _columns(typed, profile)
        for name in (name for name in names if name not in numbers):
            raise InputError(f'"{name}" cannot be additive: it is not a compared column of numbers. Name another.')
        return names

    money = [name for name in profile.money if name in compared]
    fractions = [name for name in numbers if not profile.types[name].endswith("int")]
    if given:
        return checked(given)
    if len(money) == 1 or not (money or fractions):
        return money
    question = f"To which columns do workbooks add their amounts? These hold numbers: {_listed(numbers)}."
    return _asked(question, "--additive COL, once for each column, or with --additive none", money or ["none"], checked)


def _asked(
    question: str, option: str, default: Sequence[str], checked: Callable[[Sequence[str]], list[str]]
) -> list[str]:
    if not sys.stdin.isatty():
        raise InputError(f"{question} Answer with {option}; nothing was written.")
    print(printable(question), file=sys.stderr)
    while True:
        answer = typer.prompt("Names, with commas between", printable(", ".join(default)) or None, err=True)
        try:
            return checked([answer])
        except InputError as error:
            print(printable(str(error)), file=sys.stderr)


def _columns(typed: Sequence[str], profile: Profile) -> list[str]:
    """Each text is one column's name, or several with commas between."""
    forms = set(map(name_form, profile.types))
    split = (
        [text] if name_form(text) in forms else next(csv.reader([text], skipinitialspace=True), []) for text in typed
    )
    return list(dict.fromkeys(column_named(name, list(profile.types)) for names in split for name in names))


def _is_word(typed: Sequence[str], profile: Profile, *words: str) -> bool:
    return len(typed) == 1 and typed[0].strip().lower() in words and typed[0] not in profile.types


def _listed(names: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
