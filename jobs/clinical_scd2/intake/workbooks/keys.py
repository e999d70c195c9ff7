"""Matches a workbook's keys with the master's, and says which match none."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from typing import Self

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.edit import Edit, Key
from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.core.text import key_text
from clinical_scd2.frames.building import small_frame
from clinical_scd2.frames.conversion import is_lost
from clinical_scd2.frames.studies import key_texts, matching_studies, nearest_studies
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.ledger.records import Inputs
from clinical_scd2.ledger.rows import typed_keys
from clinical_scd2.readers.workbook.read import ParsedWorkbook

_HINT_COMPARISONS = 20_000_000
_TYPED = "_scd2_typed"


class StudyKeys:
    """Looks up all the keys of some workbooks in one pass. Only the matches leave Spark."""

    def __init__(
        self,
        studies_df: DataFrame,
        key_types: Mapping[str, str],
        keys: Iterable[Key],
        studies: int,
        *,
        can_wait: bool = False,
    ) -> None:
        self._studies_df, self._key_types, self._can_wait = studies_df, key_types, can_wait
        self._awaited: dict[Key, Key] = {}
        typed = list(dict.fromkeys(keys))
        self._matches: dict[Key, list[Key]] = defaultdict(list)
        for given, study in matching_studies(studies_df, self._frame(typed), key_types).collect() if typed else ():
            self._matches[tuple(given)].append(tuple(study))
        most_hints = min(200, _HINT_COMPARISONS // (studies + 1) + 1)
        self._hinted = [key for key in typed if key not in self._matches][:most_hints]

    @cached_property
    def _nearest(self) -> dict[Key, Key]:
        """Return the study that is nearest to each of the first unknown keys. Only a refusal needs this slow search."""
        nearest = nearest_studies(self._studies_df, self._frame(self._hinted), self._key_types).collect()
        return {tuple(given): tuple(study) for given, study in nearest}

    def _frame(self, keys: list[Key]) -> DataFrame:
        return small_frame(self._studies_df.sparkSession, {"typed": "array<string>"}, [[key] for key in keys])

    @classmethod
    def in_ledger(cls, intake: Intake, keys: Iterable[Key], *, can_wait: bool = False) -> Self:
        """Look the keys up among all that the master has had, and those that a re-key has given."""
        index = intake.index
        studies = intake.replay.studies_in(index.master_batches, [], [rekey.new for rekey in index.rekeys])
        return cls(studies, index.key_types, keys, index.studies, can_wait=can_wait)

    def await_new(self, intake: Intake, new_studies: Iterable[Key]) -> None:
        """Accept those of the keys that the master lacks, for the workbooks that call them new."""
        self._awaited = spelled_keys(intake, [key for key in new_studies if key not in self._matches])

    def new_studies(self, workbook: ParsedWorkbook) -> list[Key]:
        return sorted({self._awaited[key] for key in workbook.new_studies if key in self._awaited})

    def edits(self, workbook: ParsedWorkbook) -> list[Edit]:
        """Return the edits, with their keys as the master spells them."""
        return [edit._replace(keys=self.study(edit.keys) or self._awaited[edit.keys]) for edit in workbook.edits]

    def findings(self, workbook: ParsedWorkbook) -> list[Finding]:
        awaited = workbook.new_studies & self._awaited.keys()
        unknown = ((cell, key) for cell, key in workbook.studies.items() if not self.study(key) and key not in awaited)
        return [self.finding(cell, key) for cell, key in unknown]

    def study(self, typed: Key) -> Key | None:
        """Return the study that a key names. An exact match wins over those that differ in case."""
        matches = self._matches.get(typed, [])
        return typed if typed in matches else matches[0] if len(matches) == 1 else None

    def finding(self, cell: str, typed: Key) -> Finding:
        if typed in self._matches:
            first, second, *_ = sorted(self._matches[typed])
            return refused("ambiguous_study", cell, study=typed, first=first, second=second)
        nearest = self._nearest.get(typed)
        if nearest and _is_slip(key_text(typed), key_text(nearest)):
            return refused("misspelt_study", cell, study=typed, nearest=nearest, can_wait=self._can_wait)
        return refused("unknown_study", cell, study=typed, can_wait=self._can_wait)


def spelled_keys(intake: Intake, typed: Sequence[Key]) -> dict[Key, Key]:
    """Return keys that the master lacks as the master would spell them, except those that do not fit its types."""
    if not typed:
        return {}
    key_types = intake.index.key_types
    lost = F.array(*[is_lost(F.get("keys", at), "string", kind) for at, kind in enumerate(key_types.values())])
    given = small_frame(intake.spark, {"keys": "array<string>"}, [[key] for key in typed])
    fitting = given.where(~F.array_contains(lost, True)).select(F.col("keys").alias(_TYPED), *typed_keys(key_types))
    found = fitting.select(_TYPED, key_texts(key_types)).collect()
    return {tuple(key): tuple(spelled) for key, spelled in found}


def arrivals(intake: Intake) -> IntakeResult:
    """Record each new study that the master has come to have, since it may spell the key in another case."""
    index, taken = intake.index, intake.taken.inputs
    awaited = sorted({key for each in index.workbooks for key in each.new_studies} - index.arrivals.keys())
    if not awaited or not (taken.states or taken.approvals):
        return IntakeResult()
    keys = StudyKeys.in_ledger(intake, awaited)
    return IntakeResult(Inputs(arrivals=[(key, study) for key in awaited if (study := keys.study(key))]))


def _is_slip(typed: str, key: str) -> bool:
    """Tell whether a key is one keystroke, a swap or only punctuation off. Another digit is simply another study."""
    first, second = ("".join(filter(str.isalnum, text.casefold())) for text in (typed, key))
    changes = [each for each in SequenceMatcher(None, first, second).get_opcodes() if each[0] != "equal"]
    if not changes:
        return True
    ours, theirs = first[changes[0][1] : changes[-1][2]], second[changes[0][3] : changes[-1][4]]
    if len(ours) == len(theirs) == 1:
        return not (ours + theirs).isdigit()
    return len(ours + theirs) <= 1 or (len(ours) == 2 and ours == theirs[::-1])
