"""A state that closes studies by accident: it is cut short, or a spreadsheet has rewritten its keys."""

from collections.abc import Sequence
from difflib import get_close_matches

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from clinical_scd2.core.findings import refused
from clinical_scd2.frames.columns import col
from clinical_scd2.frames.digests import ADDED, REMOVED, SLOT
from clinical_scd2.frames.spelling import as_text, try_cast, without_exponent
from clinical_scd2.intake.context import Intake
from clinical_scd2.intake.master.candidates import NewState, Rejected
from clinical_scd2.intake.master.differences import Comparison

MAY_BE_ALLOWED = ("lost_studies", "lost_with_note", "key_rewritten", "lost_amounts", "lost_column", "total_leaps")
FEW_STUDIES = 10
_SHOWN_DIGITS, _KEPT_DIGITS, _LONG = 6, 15, "^[0-9]{12,}$"  # Excel writes a long number as 1.23457E+11


def is_great_loss(lost: int, had: int, share: float) -> bool:
    return lost > share * had and (lost > FEW_STUDIES or 2 * lost > had or share == 0)


def great_losses(trial: Intake, comparison: Comparison, new_states: Sequence[NewState]) -> Rejected:
    """The first new state that loses too many studies, and those after it that must do so too once it is gone."""
    differences = [*trial.index.differences.values(), *(link.difference for link in comparison.links.values())]
    removed = {(each.content, each.base): each.removed for each in differences}
    new = {new_state.state.id: new_state for new_state in new_states}
    share = trial.config.max_removed_share
    rejected: Rejected = {}
    had, usual_notes = 0, list[str]()
    for state, base in trial.index.links:
        if rejected:
            lost = had - comparison.studies[state.content]
        else:
            had, lost = comparison.studies[base] if base else 0, removed.get((state.content, base), 0)
        if state.id in new and is_great_loss(lost, had, share):
            rejected[new[state.id]] = [refused("lost_studies", lost=lost, had=had, share=share)]
        elif rejected:
            break
        # A date in a title changes each time, so only a note that is unlike all those of the last export is new.
        elif state.id in new and lost:
            for note in (note for note in state.notes if not get_close_matches(note, usual_notes, n=1)):
                return {new[state.id]: [refused("lost_with_note", lost=lost, had=had, note=note)]}
        if state.origin == "export":
            usual_notes = state.notes
    return rejected


def rewritten_keys(trial: Intake, comparison: Comparison, new_states: Sequence[NewState]) -> Rejected:
    """The first new export next to which one study leaves and another enters, with one number spelled in two ways."""
    states, key_types = trial.index.states, trial.index.key_types
    new = {each.state.id: each for each in new_states if each.state.origin == "export"}
    blamed = {
        slot: culprit
        for slot, link in comparison.links.items()
        if link.counts[ADDED] and link.counts[REMOVED]
        if (culprit := new.get(link.state.id) or new.get(states[slot - 1].id))
    }
    if not blamed or "string" not in key_types.values():
        return {}
    left, entered = (_as_numbers(comparison.studies_with(change, *blamed), key_types) for change in (REMOVED, ADDED))
    numbers = [F.col(f"n{at}") for at in range(len(key_types))]
    spellings = [F.concat_ws("\x1f", *map(spell, numbers)) for spell in (lambda same: same, _cut, _rounded)]
    left = left.select(SLOT, F.col("keys").alias("old"), F.explode(F.array(*spellings)).alias("spelling"))
    entered = entered.select(SLOT, F.col("keys").alias("new"), spellings[0].alias("spelling"))
    for slot, old, now in (
        left.join(entered, [SLOT, "spelling"]).select(SLOT, "old", "new").orderBy(SLOT, "old").take(1)
    ):
        here, other, day = (now, old, states[slot - 1].date)
        if blamed[slot].state is not states[slot]:
            here, other, day = (old, now, states[slot].date)
        return {blamed[slot]: [refused("key_rewritten", study=here, other=other, day=day)]}
    return {}


def _as_numbers(studies_df: DataFrame, key_types: dict[str, str]) -> DataFrame:
    """SLOT, the `keys`, and each key as n0, n1 and so on: if it is a number, without needless zeros."""
    texts = [as_text(col(key), kind) for key, kind in key_types.items()]
    names = [f"n{at}" for at in range(len(texts))]
    pointed = [F.regexp_replace(text, "^([0-9]+),([0-9]+([eE][-+][0-9]+)?)$", "$1.$2") for text in texts]
    df = studies_df.select(
        SLOT, F.array(*texts).alias("keys"), *map(lambda text, name: text.alias(name), pointed, names)
    )
    df = df.withColumns({name: without_exponent(F.col(name)) for name in names})

    def shortest(text: Column) -> Column:
        text = F.regexp_replace(text, r"^\+?0*([0-9]+(\.[0-9]*)?)$", "$1")
        return F.regexp_replace(F.regexp_replace(text, r"^([0-9]+\.[0-9]*?)0*$", "$1"), r"^([0-9]+)\.$", "$1")

    return df.withColumns({name: shortest(F.col(name)) for name in names})


def _cut(number: Column) -> Column:
    return _padded(number, F.substring(number, 1, _KEPT_DIGITS))


def _rounded(number: Column) -> Column:
    first = try_cast(F.substring(number, 1, _SHOWN_DIGITS + 1), "bigint")
    return _padded(number, F.floor((first + 5) / 10).cast("bigint").cast("string"))


def _padded(number: Column, digits: Column) -> Column:
    zeros = F.call_function("repeat", F.lit("0"), F.length(number) - F.length(digits))
    return F.when(number.rlike(_LONG), F.concat(digits, zeros)).otherwise(number)
