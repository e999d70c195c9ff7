"""Rule 10: what makes a state of the master bad. Each check gives the problems by the state's id."""

from collections import defaultdict

from pyspark.sql import functions as F

from clinical_scd2.core.errors import Problem
from clinical_scd2.core.text import counted, did_you_mean, key_text
from clinical_scd2.frames.columns import METADATA, RESERVED_PREFIX, cols
from clinical_scd2.frames.conversion import can_convert, is_lost
from clinical_scd2.frames.digests import ADDED, CONFLICTING, REMOVED
from clinical_scd2.frames.joins import join_on
from clinical_scd2.intake.context import Draft
from clinical_scd2.intake.master.candidates import CONTENT, ROW, Candidate, Offer
from clinical_scd2.intake.master.differences import EMPTY_KEY, Encoder
from clinical_scd2.ledger.manifest import Manifest
from clinical_scd2.ledger.rows import of_batches, stored_name

Faults = dict[str, list[Problem]]
KEYS_NAMED = 20


def layout_faults(draft: Draft, trial: Manifest, candidates: list[Candidate]) -> Faults:
    faults: Faults = defaultdict(list)
    for candidate in candidates:
        state, columns = candidate.state, candidate.columns
        is_newest = state.id == trial.states[-1].id and not draft.spec.compares_all
        for name in [*draft.spec.keys, *(draft.spec.compare_cols if is_newest else ())]:
            if name not in columns:
                role = "key" if name in draft.spec.keys else "compared"
                remedy = f"Add it, or correct the configuration.{did_you_mean(name, columns)}"
                faults[state.id].append(Problem("", f'it lacks the {role} column "{name}". {remedy}'))
        for name in columns:
            if name.lower() in METADATA or name.lower().startswith(RESERVED_PREFIX):
                remedy = "Rename it; to take in a Type 2 table, use `scd2 adopt`."
                faults[state.id].append(Problem("", f'the history needs the column name "{name}" for itself. {remedy}'))
        if state.name in draft.barred:
            faults[state.id].append(draft.barred[state.name])
    return faults


def count_studies(trial: Manifest, encoder: Encoder) -> None:
    for link in encoder.links.values():
        before = trial.contents[link.encoding.base].studies if link.encoding.base else 0
        trial.contents[link.state.content].studies = before + link.counts[ADDED] - link.counts[REMOVED]


def row_faults(draft: Draft, trial: Manifest, encoder: Encoder, offer: Offer) -> Faults:
    faults: Faults = defaultdict(list)
    for candidate in offer.candidates:
        content, problems = candidate.state.content, []
        slot = next((slot for slot, link in encoder.links.items() if link.state.content == content), None)
        if slot is None or trial.holds(content):
            continue
        counts = encoder.links[slot].counts
        if counts[EMPTY_KEY]:
            problems.append(
                Problem("", f"a row has an empty {' or '.join(draft.spec.keys)}. Fill it in, or remove the row.")
            )
        elif trial.contents[content].studies == 0:
            problems.append(Problem("", "it has no rows. An empty master would close every study: fill it again."))
        if counts[CONFLICTING]:
            problems += _conflicts(draft, encoder, slot, candidate, offer)
        if problems:
            faults[candidate.state.id] = problems
    return faults


def _conflicts(draft: Draft, encoder: Encoder, slot: int, candidate: Candidate, offer: Offer) -> list[Problem]:
    keys, df = draft.spec.keys, offer.frame_of(candidate.state.content)
    assert df is not None
    rows = df.where(F.col(CONTENT) == candidate.state.content)
    rows = join_on(rows, encoder.studies_with(slot, CONFLICTING, KEYS_NAMED), keys, "left_semi")
    numbers = F.slice(F.sort_array(F.collect_list(ROW if candidate.place else F.lit(0))), 1, 5)
    problems = []
    for *key, found in rows.groupBy(*cols(keys)).agg(numbers).orderBy(*cols(keys)).collect():
        places = ", ".join(map(candidate.place, found)) if candidate.place else ""
        problems.append(Problem(places, f'different rows have the key "{key_text(key)}". Keep one of them.'))
    if len(problems) == KEYS_NAMED:
        problems.append(Problem("", f"{encoder.links[slot].counts[CONFLICTING]:,} rows in all repeat a key."))
    return problems


def loss_faults(draft: Draft, trial: Manifest, encoder: Encoder, candidates: list[Candidate]) -> Faults:
    """The first new state that loses too many studies, and those after it that must do so too once it is gone."""
    encodings = [*trial.encodings.values(), *(link.encoding for link in encoder.links.values())]
    removed = {(each.content, each.base): each.removed for each in encodings}
    removed |= {(link.encoding.content, link.encoding.base): link.counts[REMOVED] for link in encoder.links.values()}
    new = {candidate.state.id for candidate in candidates}
    share = draft.spec.max_removed_share
    faults: Faults = {}
    had = 0
    for state, base in trial.links:
        if faults:
            lost = had - trial.contents[state.content].studies
        else:
            had, lost = trial.contents[base].studies if base else 0, removed.get((state.content, base), 0)
        if state.id in new and lost > share * had:
            cause = f"it lacks {lost:,} or more of the {counted(had, 'study', 'studies')} of the state before it"
            remedy = f"If it is complete, raise max_removed_share (now {share:g}) in the configuration."
            faults[state.id] = [Problem("", f"{cause}, as when an export is cut short. {remedy}")]
        elif faults:
            break
    return faults


def lossy_type_change(draft: Draft) -> tuple[str, str] | None:
    """The first column with a value that does not fit its newest type, and the problem."""
    manifest, base = draft.manifest, draft.base
    arrived = [manifest.contents[state.content].columns for state in draft.commit.states]
    for name, kind in manifest.columns.items():
        if base.columns.get(name, kind) == kind and all(columns.get(name, kind) == kind for columns in arrived):
            continue
        rows = draft.rows()
        master = of_batches(rows, "master", [span.batch for span in manifest.master_spans])
        edits = of_batches(rows, "edit", [span.batch for span in manifest.edit_spans])
        layouts = [manifest.contents[state.content].columns for state in manifest.states]
        others = sorted({columns.get(name, kind) for columns in layouts} - {kind})
        checks = [(master, F.col(stored_name(name, other)), other) for other in others]
        for df, value, other in [*checks, (edits.where(F.col("column_name") == name), F.col("value"), "string")]:
            lost = (
                is_lost(value, other, kind, is_key=name in draft.spec.keys) if can_convert(other, kind) else F.lit(True)
            )
            for (example,) in df.where(value.isNotNull() & lost).select(value.cast("string")).take(1):
                return name, f'"{name}" would be {kind}, which cannot hold its value "{example}". Use a wider type.'
        if others or name in base.columns:
            draft.notes.append(
                f'The type of "{name}" changed from {", ".join(others) or base.columns[name]} to {kind}.'
            )
    return None
