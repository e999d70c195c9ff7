"""Ids and fingerprints. The ledger's answers hold them, so how they are made must never change."""

from hashlib import blake2b

_LETTERS = "0123456789abcdefghjkmnpqrstvwxyz"  # no i, l, o or u
_PAIRS = [first + second for first in _LETTERS for second in _LETTERS]


def id_of(*parts: str) -> str:
    """60 bits after a `q`, which keeps a spreadsheet from taking them for a number or a date."""
    bits = int.from_bytes(_digest(parts), "big")
    return "q" + "".join([_PAIRS[bits >> shift & 1023] for shift in (50, 40, 30, 20, 10, 0)])


def fingerprint(*parts: str) -> str:
    """The same for the same parts, in any order."""
    return "c" + _digest(tuple(sorted(parts))).hex()


def _digest(parts: tuple[str, ...]) -> bytes:
    return blake2b("\0".join(parts).encode("utf-8", "surrogatepass"), digest_size=8).digest()
