"""Tells whether two names are one person's, and which groups a login is in."""

import os
import re
import unicodedata
from contextlib import suppress
from itertools import permutations

_MOST_PARTS = 4


def is_same_login(first: str, second: str) -> bool:
    """Tell whether two names differ only in spelling, as "Lee, Ann", "annlee" and "Ann.Lee@example.org" do."""
    return not _spellings(_parts(first)).isdisjoint(_spellings(_parts(second)))


def is_named_in(login: str, typed: str) -> bool:
    """Tell whether a typed text may name a login. It may name several people, or one in full or with an initial."""
    own = _parts(login)
    for parts in map(_parts, [typed, *re.split(r"[;,/&+]| and ", typed)]):
        if own and parts and (set(own) <= set(parts) or set(parts) <= set(own)):
            return True
        if _spellings(own) & (_spellings(parts) | _shortened(parts)) or _spellings(parts) & _shortened(own):
            return True
    return False


def groups_of(login: str) -> list[str]:
    """Return the groups that the operating system has a login in."""
    with suppress(ImportError, KeyError, ValueError):
        import grp
        import pwd

        numbers = os.getgrouplist(login, pwd.getpwnam(login).pw_gid)
        return [grp.getgrgid(number).gr_name for number in numbers]
    return []


def _parts(name: str) -> list[str]:
    """Return a name's words, without case, accents, a mail address's host or a Windows domain."""
    letters = "".join(
        char for char in unicodedata.normalize("NFKD", name.casefold()) if not unicodedata.combining(char)
    )
    return re.findall(r"[^\W_]+", re.sub(r"(?<=\w)@[\w.-]+|\S+\\", "", letters))


def _spellings(parts: list[str]) -> set[str]:
    return set(map("".join, permutations(parts))) if len(parts) <= _MOST_PARTS else {"".join(sorted(parts))}


def _shortened(parts: list[str]) -> set[str]:
    if len(parts) < 2:
        return set()
    return _spellings([parts[0][0], parts[-1]]) | _spellings([parts[0], parts[-1][0]])
