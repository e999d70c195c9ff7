"""Finds a new state that loses studies or values by accident, as when an export is cut short or a column is blank."""

from collections.abc import Iterator
from difflib import get_close_matches

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.frames.building import among
from clinical_scd2.frames.columns import PRESENT, col, cols
from clinical_scd2.frames.conversion import as_text, try_cast, without_exponent
from clinical_scd2.frames.row_hashes import ADDED, REMOVED, SLOT
from clinical_scd2.frames.timelines import Timeline
from clinical_scd2.intake.intake import Intake
from clinical_scd2.intake.master.checks.round import CheckRound
from clinical_scd2.intake.master.differences import content_rows
from clinical_scd2.intake.master.new_state import Refused
from clinical_scd2.ledger.records import Difference
from clinical_scd2.ledger.rows import master_values

MAY_BE_ALLOWED = (
    *("lost_studies", "lost_with_note", "lost_end", "lost_unusually", "key_rewritten"),
    *("lost_amounts", "lost_column", "total_leaps"),
)
FEW_STUDIES = 10
_SHOWN_DIGITS, _KEPT_DIGITS, _LONG = 6, 15, "^[0-9]{12,}$"  # Excel writes a long number as 1.23457E+11
_FEW_AMOUNTS = 2  # so many may always turn NULL
_FILLED, _BATCH = "_scd2_filled", "_scd2_batch"


def is_great_loss(lost: int, had: int, share: float) -> bool:
    return lost > share * had and (lost > FEW_STUDIES or 2 * lost > had or share == 0)


def great_losses(checking: CheckRound) -> Refused:
    """Refuse the first state that loses too many studies, and those after it that must do so too once it is gone."""
    intake, comparison = checking.intake, checking.comparison
    differences = [*intake.index.differences.values(), *(link.difference for link in comparison.links.values())]
    removed = {(each.content, each.base): each.removed for each in differences}
    new = {new_state.state.id: new_state for new_state in checking.guarded}
    share = intake.config.max_removed_share
    bad_states: Refused = {}
    had, usual_notes = 0, list[str]()
    for state, base in intake.index.links:
        if bad_states:
            lost = had - comparison.studies[state.content]
        else:
            had, lost = comparison.studies[base] if base else 0, removed.get((state.content, base), 0)
        if state.id in new and is_great_loss(lost, had, share):
            bad_states[new[state.id]] = [refused("lost_studies", lost=lost, had=had, share=share)]
        elif bad_states:
            break
        elif state.id in new and lost and (unusual := _new_notes(state.notes, usual_notes)):
            return {new[state.id]: [refused("lost_with_note", lost=lost, had=had, note=unusual[0])]}
        if state.origin == "export":
            usual_notes = state.notes
    return bad_states


def _new_notes(notes: list[str], usual: list[str]) -> list[str]:
    """Return the notes that are unlike all those of the last export. A date in a title changes each time."""
    return [note for note in notes if not get_close_matches(note, usual, n=1)]


def rewritten_keys(checking: CheckRound) -> Refused:
    """Refuse the first export at which one study leaves and another enters, with one number spelled in two ways."""
    comparison, states, key_types = checking.comparison, checking.intake.index.states, checking.intake.index.key_types
    new = {new_state.state.id: new_state for new_state in checking.guarded if new_state.state.origin == "export"}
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
    pairs = left.join(entered, [SLOT, "spelling"]).select(SLOT, "old", "new").orderBy(SLOT, "old").take(1)
    if not pairs:
        return {}
    slot, old, now = pairs[0]
    is_later = blamed[slot].state is states[slot]
    here, other, day = (now, old, states[slot - 1].date) if is_later else (old, now, states[slot].date)
    return {blamed[slot]: [refused("key_rewritten", study=here, other=other, day=day)]}


def _as_numbers(studies_df: DataFrame, key_types: dict[str, str]) -> DataFrame:
    """Return SLOT, the `keys`, and each key as n0, n1 and so on: if it is a number, without needless zeros."""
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


def lost_values(checking: CheckRound) -> Refused:
    """Refuse the first state that blanks many amounts or a whole column, or that halves or doubles a total."""
    intake = checking.before.after(checking.taken)
    index, new = intake.index, {new_state.state.id: new_state for new_state in checking.guarded}
    links = {slot: index.differences.get((state.content, base)) for slot, (state, base) in enumerate(index.links)}
    linked = {slot: link for slot, link in links.items() if link and link.rows}
    checked = {
        slot: link
        for slot, link in linked.items()
        if link.base and index.states[slot].id in new and link.rows - link.removed > _FEW_AMOUNTS
    }
    if not checked or not index.compared:
        return {}
    for changes in sorted(_changes(intake, linked, checked).collect(), key=lambda row: row[SLOT]):
        if findings := list(_findings(intake, checked[changes[SLOT]], changes)):
            return {new[index.states[changes[SLOT]].id]: findings}
    return {}


def _changes(intake: Intake, linked: dict[int, Difference], checked: dict[int, Difference]) -> DataFrame:
    """Count, for each checked state, what became of the values of the studies that it changes."""
    index, keys = intake.index, intake.config.keys
    earlier = [(link.batch, slot) for slot, link in linked.items() if slot <= max(checked)]
    rows = intake.batches.rows("master", {batch for batch, _ in earlier})
    slots = intake.workspace.listed({_BATCH: "string", SLOT: "int"}, earlier)
    values = master_values(rows, index, index.key_types | index.compared_types)
    filled = F.concat(*[F.when(col(name).isNull(), "0").otherwise("1") for name in index.compared])
    amounts = {name: f"_scd2_amount{at}" for at, name in enumerate(index.additive)}
    changed = intake.replay.studies_in([link.batch for link in checked.values()], [])
    own_rows = rows.select(*values, F.col("batch").alias(_BATCH), F.col("present").alias(PRESENT))
    own_rows = among(own_rows, changed, keys, sum(link.rows for link in checked.values()))
    narrow = (
        F.broadcast(slots)
        .join(own_rows, _BATCH)
        .select(
            *cols(keys),
            SLOT,
            F.when(F.col(PRESENT), filled).alias(_FILLED),
            *[col(name).cast("double").alias(own) for name, own in amounts.items()],
        )
    )
    in_order = Timeline(keys, SLOT)
    paired = narrow.withColumns({f"{name}_was": in_order.previous(name) for name in (_FILLED, *amounts.values())})

    def is_blanked(at: int) -> Column:
        return (F.substring(f"{_FILLED}_was", at + 1, 1) == "1") & (F.substring(_FILLED, at + 1, 1) == "0")

    counts = [F.count_if(is_blanked(at)).alias(f"blanked{at}") for at in range(len(index.compared))]
    for name, own in amounts.items():
        at, old, now = index.compared.index(name), F.col(f"{own}_was"), F.col(own)
        counts += [
            F.count_if(old != now).alias(f"moved{at}"),
            F.sum(old).alias(f"old{at}"),
            F.sum(now).alias(f"new{at}"),
        ]
    return paired.where(F.col(SLOT).isin(*checked)).groupBy(SLOT).agg(*counts)


def _findings(intake: Intake, link: Difference, changes: Row) -> Iterator[Finding]:
    """Yield a state's losses. Its changed studies rule out nearly all, so a whole state is seldom counted."""
    index, share = intake.index, intake.config.max_removed_share
    assert link.base

    def whole(content: str, name: str) -> tuple[int, float]:
        rows = content_rows(intake, content, index.key_types | {name: index.columns[name]})
        total = F.sum(col(name).cast("double") if name in index.additive else F.lit(0))
        count, amount = rows.agg(F.count(col(name)), total).collect()[0]
        return count, amount or 0

    for at, name in enumerate(index.compared):
        if any(name not in index.contents[content].columns for content in (link.base, link.content)):
            continue
        blanked = changes[f"blanked{at}"]
        if name not in index.additive:
            if blanked > FEW_STUDIES and not whole(link.content, name)[0]:
                yield refused("lost_column", column=name, lost=blanked)
        elif blanked > _FEW_AMOUNTS and is_great_loss(blanked, had := whole(link.base, name)[0], share):
            yield refused("lost_amounts", column=name, lost=blanked, had=had)
        elif changes[f"moved{at}"] > FEW_STUDIES and _is_far(changes[f"old{at}"], changes[f"new{at}"]):
            old, now = (whole(content, name)[1] for content in (link.base, link.content))
            if old and _is_far(old, now):
                yield refused(
                    "total_leaps", column=name, moved=changes[f"moved{at}"], old=round(old, 2), new=round(now, 2)
                )


def _is_far(old: float, new: float) -> bool:
    return not old or not 0.5 < new / old < 2
