"""A state has rows, and each has a key of its own."""

from collections.abc import Iterator, Sequence

from pyspark.sql import functions as F

from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.frames.columns import cols
from clinical_scd2.frames.digests import CONFLICTING
from clinical_scd2.frames.joins import join_on
from clinical_scd2.intake.context import Intake
from clinical_scd2.intake.master.candidates import CONTENT, ROW, NewState, Rejected
from clinical_scd2.intake.master.differences import EMPTY_KEY, Comparison

KEYS_NAMED = 20


def bad_rows(trial: Intake, comparison: Comparison, new_states: Sequence[NewState]) -> Rejected:
    slots = {link.state.content: slot for slot, link in reversed(comparison.links.items())}

    def findings(new_state: NewState, slot: int) -> Iterator[Finding]:
        counts = comparison.links[slot].counts
        if counts[EMPTY_KEY]:
            yield refused("empty_key", keys=" or ".join(trial.config.keys))
        elif comparison.studies[new_state.state.content] == 0:
            yield refused("empty_master")
        if counts[CONFLICTING]:
            yield from _conflicts(trial.config.keys, comparison, slot, new_state)

    new = [each for each in new_states if each.state.content in slots and not trial.index.holds(each.state.content)]
    return {each: found for each in new if (found := list(findings(each, slots[each.state.content])))}


def _conflicts(keys: list[str], comparison: Comparison, slot: int, new_state: NewState) -> Iterator[Finding]:
    assert new_state.rows is not None
    rows = new_state.rows.where(F.col(CONTENT) == new_state.state.content)
    named = comparison.studies_with(CONFLICTING, slot).select(*cols(keys)).distinct().orderBy(*cols(keys))
    rows = join_on(rows, named.limit(KEYS_NAMED), keys, "left_semi")
    numbers = F.slice(F.sort_array(F.collect_list(ROW if new_state.place else F.lit(0))), 1, 5)
    found = rows.groupBy(*cols(keys)).agg(numbers).orderBy(*cols(keys)).collect()
    for *key, at in found:
        yield refused("key_twice", ", ".join(map(new_state.place, at)) if new_state.place else "", study=key)
    if len(found) == KEYS_NAMED:
        yield refused("keys_twice_in_all", rows=comparison.links[slot].counts[CONFLICTING])
