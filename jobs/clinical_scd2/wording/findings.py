"""Turns findings into sentences. Each code has one template, in a file of `sentences/`.

A template is a `str.format` string over the finding's facts, with these further formats:

    {study:key}       "S-1, 2"                  {total:amount}    1,200.50      {net:signed}  +1,200.50
    {text:quoted}     "text", cut if long       {names:list}      a, b, c       {names:and}   a and b
    {nearest:hint}     Did you mean "x"?        {n:study/studies} 2 studies     {flag:?yes/no}
    {text:value}      text, or (clear)

What follows ` | ` in a template names commands. It is left out for those who have no terminal.
"""

import tomllib
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cache
from pathlib import Path
from string import Formatter
from typing import Any

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import Finding, about
from clinical_scd2.core.text import counted, key_text, printable

MAX_FINDINGS_SHOWN = 200
_LONGEST_QUOTE = 60


class RefusalError(InputError):
    """An InputError that keeps its `findings`."""

    def __init__(self, findings: Sequence[Finding]) -> None:
        super().__init__("\n".join(refusal_texts(findings)))
        self.findings = list(findings)


class DeclinedError(InputError):
    """An InputError that says what was not `done`, and keeps the `finding` that says why."""

    def __init__(self, done: str, finding: Finding) -> None:
        super().__init__(f"Nothing was {done}: {sentence(finding)}")
        self.done, self.finding = done, finding


def error_text(error: Exception, *, commands: bool = True) -> str:
    """Return an error's message, which names no commands if it has findings and `commands` is off."""
    if isinstance(error, RefusalError):
        return "\n".join(refusal_texts(error.findings, commands=commands))
    if isinstance(error, DeclinedError):
        return f"Nothing was {error.done}: {sentence(error.finding, commands=commands)}"
    return str(error)


def refusal(source: str, findings: Iterable[Finding]) -> RefusalError:
    """Return the error that refuses the input called `source`."""
    return RefusalError(about(source, findings))


def refusal_texts(findings: Iterable[Finding], *, commands: bool = True) -> list[str]:
    """Return one text for each refused input, with a line for each of its findings."""
    by_source: dict[str, list[Finding]] = {}
    for finding in findings:
        by_source.setdefault(finding.source, []).append(finding)
    texts = []
    for source, own in by_source.items():
        lines = [f"{each.place}  {sentence(each, commands=commands)}".lstrip() for each in own[:MAX_FINDINGS_SHOWN]]
        if len(own) > MAX_FINDINGS_SHOWN:
            lines.append(f"... and {len(own) - MAX_FINDINGS_SHOWN:,} more.")
        if source:
            lines = [f"{source} was not applied; nothing changed.", *(f"  {line}" for line in lines)]
        texts.append("\n".join(map(printable, lines)))
    return texts


def sentence(finding: Finding, *, commands: bool = True) -> str:
    """Return a finding's cause and remedy. A template may also name the finding's `{source}` and `{place}`."""
    facts = {"source": finding.source, "place": finding.place} | finding.facts
    parts = templates()[finding.code].split(" | ")
    return _Wording().vformat(" ".join(parts if commands else parts[:1]), (), facts)


def outline(finding: Finding) -> str:
    """Return the kind of problem: the first sentence of its template, with dots in place of the facts."""
    parts = Formatter().parse(templates()[finding.code])
    return "".join(text + "..." * bool(name) for text, name, _, _ in parts).partition(". ")[0].rstrip(".") + "."


@cache
def templates() -> dict[str, str]:
    files = sorted(Path(__file__).with_name("sentences").glob("*.toml"))
    return {code: text for file in files for code, text in tomllib.loads(file.read_text("utf-8")).items()}


class _Wording(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        match format_spec:
            case "key":
                return f'"{key_text(value)}"'
            case "quoted":
                return f'"{value}"' if len(str(value)) <= _LONGEST_QUOTE else f'"{str(value)[:_LONGEST_QUOTE]}..."'
            case "amount" | "signed":
                return format(Decimal(str(value or 0)), ",f" if format_spec == "amount" else "+,f")
            case "list" | "and":
                return (", " if format_spec == "list" else " and ").join(map(str, value))
            case "value":
                return "(clear)" if value is None else str(value)
            case "hint":
                return f' Did you mean "{value}"?' if value else ""
        if "/" in format_spec:
            first, second = format_spec.removeprefix("?").split("/")
            return (first if value else second) if format_spec.startswith("?") else counted(value, first, second)
        return format(value, format_spec)
