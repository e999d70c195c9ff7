"""Matches the names that users type, and shows their text so that it is never obeyed."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from difflib import get_close_matches

from clinical_scd2.core.errors import InputError

# Control characters, line separators and the marks that reorder a line.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_MOST_NAMED = 10


def printable(text: str, keep: str = "") -> str:
    """Return `text` with its control characters, other than those in `keep`, as visible escapes."""
    if text.isprintable():
        return text
    return _CONTROL.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


def encodable(name: str) -> str:
    """Return a file's name as text that can be stored, whatever its bytes and the locale."""
    return name.encode(errors="surrogateescape").decode(errors="replace")


def name_form(name: str) -> str:
    """Return the form in which column names match: any case, no outer spaces, a space for `_`."""
    return "_".join(name.replace("_", " ").casefold().split())


def spelling_of(name: str, known: Iterable[str]) -> str | None:
    """Return the first of `known` that matches `name` in its `name_form`."""
    return next((other for other in known if name_form(other) == name_form(name)), None)


def caseless(text: str | None) -> str:
    """Return the form in which reasons and references match: any case, and any spacing."""
    return " ".join(text.casefold().split()) if text else ""


def nearest(word: str, known: Iterable[str]) -> str | None:
    """Return the one of `known` that `word` may be a slip for."""
    by_form = {name_form(name): name for name in known}
    return next((by_form[form] for form in get_close_matches(name_form(word), by_form, n=1)), None)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest of `known`, or nothing."""
    found = nearest(word, known)
    return f' Did you mean "{found}"?' if found else ""


def counted(number: int, singular: str, plural: str | None = None) -> str:
    """Return a number with its noun, as in `1 study` or `2,500 studies`."""
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def key_text(key: Iterable[object]) -> str:
    return ", ".join(map(str, key))


def amounts_text(amounts: Mapping[str, Decimal] | None) -> str:
    return ", ".join(f"{name} {amount:+,f}" for name, amount in (amounts or {}).items())


def column_named(name: str, known: Collection[str], purpose: str) -> str:
    """Return a column's name as the history spells it. `purpose` is for the refusal, as in "to group by"."""
    if found := name if name in known else spelling_of(name, known):
        return found
    hint = did_you_mean(name, known) or f" The columns are: {', '.join(known)}."
    raise InputError(f'There is no column "{name}" {purpose}.{hint}')


def first_few(names: Sequence[str]) -> list[str]:
    """Return as many names as a sentence has room for, and then "..." if there are more."""
    return [*names[:_MOST_NAMED], *["..."] * (len(names) > _MOST_NAMED)]
