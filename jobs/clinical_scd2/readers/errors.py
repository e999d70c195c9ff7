"""Defines how a reader stops. Whoever catches an error knows the file or the cell, and makes it a finding."""

from collections.abc import Iterable
from itertools import islice

from clinical_scd2.core.findings import Finding, refused

_LONGEST_FACT = 200


class ReadError(Exception):
    """The code and the facts of a refusal."""

    def __init__(self, code: str, /, **facts: object) -> None:
        super().__init__(code)
        self.code = code
        self.facts = {name: fact[:_LONGEST_FACT] if isinstance(fact, str) else fact for name, fact in facts.items()}

    def finding(self, place: str = "") -> Finding:
        return refused(self.code, place, **self.facts)


class FileError(ReadError):
    """The whole file cannot be read."""


class CellError(ReadError):
    """One cell cannot be read."""


def too_large(limit: int, of: str) -> FileError:
    return FileError("file_too_large", limit=limit, of=of)


def quoted_list(texts: Iterable[str]) -> list[str]:
    """Return the first few of a row's texts, quoted for a finding."""
    return [f'"{text}"' if len(text) <= 60 else f'"{text[:60]}..."' for text in islice(texts, 8)]
