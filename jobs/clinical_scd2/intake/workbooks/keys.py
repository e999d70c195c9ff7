"""Rule 4 of a workbook: its keys become the master's, or problems."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from pyspark.sql import DataFrame

from clinical_scd2.core.errors import Problem
from clinical_scd2.core.text import key_text
from clinical_scd2.frames.literals import small_frame
from clinical_scd2.frames.studies import matching_studies, nearest_studies
from clinical_scd2.readers.workbook import Workbook

Key = tuple[str, ...]
_HINT_COMPARISONS = 20_000_000


class StudyKeys:
    """Looks up all the keys of some workbooks in one pass. Only the matches leave Spark."""

    def __init__(
        self, studies_df: DataFrame, key_types: Mapping[str, str], workbooks: Sequence[Workbook], studies: int
    ) -> None:
        typed = list(dict.fromkeys(key for workbook in workbooks for key in workbook.studies.values()))

        def frame(keys: list[Key]) -> DataFrame:
            return small_frame(studies_df.sparkSession, {"typed": "array<string>"}, [[key] for key in keys])

        self._matches: dict[Key, list[Key]] = defaultdict(list)
        for given, study in matching_studies(studies_df, frame(typed), key_types).collect() if typed else ():
            self._matches[tuple(given)].append(tuple(study))
        unknown = [key for key in typed if key not in self._matches][: min(200, _HINT_COMPARISONS // studies + 1)]
        nearest = nearest_studies(studies_df, frame(unknown), key_types).collect() if unknown else ()
        self._nearest = {tuple(given): tuple(study) for given, study in nearest}

    def study(self, typed: Key) -> Key | None:
        """An exact match wins over those that differ in case."""
        matches = self._matches.get(typed, [])
        return typed if typed in matches else matches[0] if len(matches) == 1 else None

    def problems(self, workbook: Workbook) -> list[Problem]:
        return [Problem(cell, self._fault(key)) for cell, key in workbook.studies.items() if self.study(key) is None]

    def _fault(self, typed: Key) -> str:
        if typed in self._matches:
            options = " and ".join(f'"{key_text(study)}"' for study in sorted(self._matches[typed]))
            return f'"{key_text(typed)}" fits {options}. Type the key exactly as the master has it.'
        nearest = self._nearest.get(typed)
        hint = (
            f'Did you mean "{key_text(nearest)}"?' if nearest else "Correct the key, or wait until the master has it."
        )
        return f'no study "{key_text(typed)}". {hint}'
