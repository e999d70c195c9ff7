"""Gives renamed columns today's names wherever the ledger is read, so that no other code sees an old one."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from clinical_scd2.config.dimension import todays_names
from clinical_scd2.core.text import name_form
from clinical_scd2.ledger.records import Close, Commit, PeoplesInputs

Value = TypeVar("Value")


class Renames:
    """The setting [renamed]. Calling it gives a column's name of today."""

    def __init__(self, setting: Mapping[str, str] | None = None) -> None:
        self.setting = dict(setting or {})
        self._names = todays_names(self.setting)

    def __call__(self, name: str) -> str:
        return self._names.get(name_form(name), name) if self._names else name

    def keyed(self, values: Mapping[str, Value]) -> dict[str, Value]:
        """Rename a mapping's keys. If it has a column under two names, the older counts."""
        olds = {self(name): value for name, value in values.items() if name != self(name)}
        return {self(name): olds.get(self(name), value) for name, value in values.items()}

    def in_commit(self, commit: Commit) -> Commit:
        if not self._names or commit.config.get("renamed") == self.setting:
            return commit
        contents = [each.model_copy(update={"columns": self.keyed(each.columns)}) for each in commit.contents]
        own = {
            "contents": contents,
            "revaluations": [each.model_copy(update={"column": self(each.column)}) for each in commit.revaluations],
            "submissions": [
                each.model_copy(update={"inputs": each.inputs.model_copy(update=self._in_inputs(each.inputs))})
                for each in commit.submissions
            ],
        }
        return commit.model_copy(update=own | self._in_inputs(commit))

    def _in_inputs(self, inputs: PeoplesInputs) -> dict[str, Any]:
        workbooks = [
            each.model_copy(
                update={"columns": sorted({*map(self, each.columns)}), "net": each.net and self.keyed(each.net)}
            )
            for each in inputs.workbooks
        ]
        answers = [replace(each, column=self(each.column)) for each in inputs.answers]
        return {"workbooks": workbooks, "answers": answers, "closes": list(map(self._in_close, inputs.closes))}

    def _in_close(self, close: Close) -> Close:
        digest = close.digest and close.digest.model_copy(
            update={
                "signed": list(dict.fromkeys(map(self, close.digest.signed))),
                "types": self.keyed(close.digest.types),
                "sums": self.keyed(close.digest.sums),
            }
        )
        return close.model_copy(update={"totals": self.keyed(close.totals), "digest": digest})
