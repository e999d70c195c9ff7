"""Rule 10: what makes a state of the master bad."""

from collections.abc import Iterator, Sequence

from pyspark.sql import functions as F

from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.core.text import nearest
from clinical_scd2.frames.columns import METADATA, RESERVED_PREFIX, cols
from clinical_scd2.frames.digests import CONFLICTING
from clinical_scd2.frames.joins import join_on
from clinical_scd2.intake.context import Context
from clinical_scd2.intake.master.candidates import CONTENT, ROW, Candidate, Rejected
from clinical_scd2.intake.master.differences import EMPTY_KEY, Comparison

KEYS_NAMED = 20


def bad_layouts(trial: Context, candidates: Sequence[Candidate]) -> Rejected:
    spec = trial.spec

    def findings(candidate: Candidate) -> Iterator[Finding]:
        is_newest = candidate.state.id == trial.manifest.states[-1].id and not spec.compares_all
        for name in [*spec.keys, *(spec.compare_cols if is_newest else ())]:
            if name not in candidate.columns:
                near = nearest(name, candidate.columns)
                yield refused("lacks-column", column=name, is_key=name in spec.keys, nearest=near)
        for name in candidate.columns:
            if name.lower() in METADATA or name.lower().startswith(RESERVED_PREFIX):
                yield refused("reserved-column", column=name)
        yield from trial.objections.get(candidate.state.content, ())

    return {candidate: found for candidate in candidates if (found := list(findings(candidate)))}


def bad_rows(trial: Context, comparison: Comparison, candidates: Sequence[Candidate]) -> Rejected:
    slots = {link.state.content: slot for slot, link in reversed(comparison.links.items())}

    def findings(candidate: Candidate, slot: int) -> Iterator[Finding]:
        counts = comparison.links[slot].counts
        if counts[EMPTY_KEY]:
            yield refused("empty-key", keys=" or ".join(trial.spec.keys))
        elif comparison.studies[candidate.state.content] == 0:
            yield refused("empty-master")
        if counts[CONFLICTING]:
            yield from _conflicts(trial.spec.keys, comparison, slot, candidate)

    new = [each for each in candidates if each.state.content in slots and not trial.manifest.holds(each.state.content)]
    return {each: found for each in new if (found := list(findings(each, slots[each.state.content])))}


def _conflicts(keys: list[str], comparison: Comparison, slot: int, candidate: Candidate) -> Iterator[Finding]:
    assert candidate.rows is not None
    rows = candidate.rows.where(F.col(CONTENT) == candidate.state.content)
    rows = join_on(rows, comparison.studies_with(slot, CONFLICTING, KEYS_NAMED), keys, "left_semi")
    numbers = F.slice(F.sort_array(F.collect_list(ROW if candidate.place else F.lit(0))), 1, 5)
    found = rows.groupBy(*cols(keys)).agg(numbers).orderBy(*cols(keys)).collect()
    for *key, at in found:
        yield refused("key-twice", ", ".join(map(candidate.place, at)) if candidate.place else "", study=key)
    if len(found) == KEYS_NAMED:
        yield refused("keys-twice-in-all", rows=comparison.links[slot].counts[CONFLICTING])


def great_losses(trial: Context, comparison: Comparison, candidates: Sequence[Candidate]) -> Rejected:
    """The first new state that loses too many studies, and those after it that must do so too once it is gone."""
    differences = [*trial.manifest.differences.values(), *(link.difference for link in comparison.links.values())]
    removed = {(each.content, each.base): each.removed for each in differences}
    new = {candidate.state.id: candidate for candidate in candidates}
    share = trial.spec.max_removed_share
    rejected: Rejected = {}
    had = 0
    for state, base in trial.manifest.links:
        if rejected:
            lost = had - comparison.studies[state.content]
        else:
            had, lost = comparison.studies[base] if base else 0, removed.get((state.content, base), 0)
        if state.id in new and lost > share * had:
            rejected[new[state.id]] = [refused("lost-studies", lost=lost, had=had, share=share)]
        elif rejected:
            break
    return rejected
