"""Checks that a new state has the columns that are needed, one row for each key, and types that lose no value."""

from collections.abc import Collection, Iterator

from pyspark.sql import functions as F

from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import Finding, noted, refusals, refused
from clinical_scd2.core.text import nearest, spelling_of
from clinical_scd2.core.types import is_numeric
from clinical_scd2.frames.building import join_on
from clinical_scd2.frames.columns import RESERVED_PREFIX, Axis, col, cols, comparable
from clinical_scd2.frames.conversion import can_convert, conformed, is_lost
from clinical_scd2.frames.row_hashes import CONFLICTING
from clinical_scd2.intake.intake import Intake, trial_name
from clinical_scd2.intake.master.checks.round import CheckRound
from clinical_scd2.intake.master.differences import EMPTY_KEY, Comparison, content_rows
from clinical_scd2.intake.master.new_state import CONTENT, ROW, NewState, Refused
from clinical_scd2.ledger.rows import stored_names
from clinical_scd2.wording.findings import sentence

KEYS_NAMED = 20


def bad_layouts(checking: CheckRound) -> Refused:
    """Refuse the states that lack a column or have a wrong one, and those that an earlier trial objected to."""
    intake = checking.intake

    def findings(new_state: NewState) -> Iterator[Finding]:
        is_newest = new_state.state is intake.index.states[-1]
        yield from new_state.faults
        yield from layout_findings(intake, new_state.columns, is_newest=is_newest)
        flag, stands_in = intake.config.delete_column, new_state.state.origin == "export" and intake.config.master
        if flag and is_newest and not stands_in and not spelling_of(flag, new_state.columns):
            near = nearest(flag, new_state.columns)
            yield refused("lacks_named_column", column=flag, setting="delete_column", nearest=near)
        if new_state.state.origin == "export":
            for name in intake.config.additive_cols:
                if not is_numeric(new_state.columns.get(name, "int")) and not has_table(intake):
                    yield refused("additive_not_number", column=name, type=new_state.columns[name])
        yield from intake.objections.get(trial_name(new_state.state.date, new_state.state.content), ())

    found = {new_state: list(findings(new_state)) for new_state in checking.new_states}
    return {new: [_or_renamed(checking.before, new, each) for each in own] for new, own in found.items() if own}


def _or_renamed(intake: Intake, new_state: NewState, finding: Finding) -> Finding:
    """Suggest [renamed] for a missing column, if a new one has most of its values."""
    index, keys, rows = intake.index, intake.config.keys, new_state.rows
    name, others = finding.facts.get("column", ""), [each for each in new_state.columns if each not in index.columns]
    has_keys = all(key in new_state.columns for key in keys)
    if finding.code != "lacks_column" or name not in index.columns or rows is None or not others or not has_keys:
        return finding
    kind = index.columns[name]
    before = content_rows(intake, index.states[-1].content, index.key_types | {name: kind})
    now = conformed(
        rows.where(F.col(CONTENT) == new_state.state.content), index.key_types | dict.fromkeys(others, kind)
    )
    same = [F.count_if(comparable(col(other), kind) == comparable(col(name), kind)) for other in others]
    filled, *counts = join_on(before, now, keys, "inner").agg(F.count(col(name)), *same).collect()[0]
    count, other = max(zip(counts, others, strict=True))
    return refused("column_renamed", column=name, other=other) if 2 * count > filled else finding


def layout_findings(intake: Intake, columns: Collection[str], *, is_newest: bool) -> Iterator[Finding]:
    config = intake.config
    for name in [*config.keys, *(_compared(intake) if is_newest else ())]:
        if name not in columns:
            near = nearest(name, set(columns) - set(config.keys) - set(intake.base.columns) or columns)
            yield refused("lacks_key" if name in config.keys else "lacks_column", column=name, nearest=near)
    for name in columns:
        if (today := intake.base.renames(name)) != name and today in columns:
            yield refused("both_names", old=name, new=today)
        if name.lower() in Axis.of(intake.grain).metadata or name.lower().startswith(RESERVED_PREFIX):
            yield refused("reserved_column", column=name)


def has_table(intake: Intake) -> bool:
    return intake.config.master is not None and intake.tables.exists(intake.config.master)


def _compared(intake: Intake) -> list[str]:
    """Return the columns to compare. With "*", those are all that the master has had and not yet lost."""
    config, base = intake.config, intake.base
    if not config.compares_all:
        return [name for name in config.compare_cols if name not in config.retired_cols]
    gone = base.columns.keys() - base.contents[base.states[-1].content].columns if base.states else set()
    return [name for name in config.compared(intake.index.columns) if name not in (*gone, *config.retired_cols)]


def bad_rows(checking: CheckRound) -> Refused:
    """Refuse the states that are empty, or have an empty key or two different rows for one key."""
    intake, comparison = checking.intake, checking.comparison
    slots = {link.state.content: slot for slot, link in reversed(comparison.links.items())}

    def findings(new_state: NewState, slot: int) -> Iterator[Finding]:
        counts = comparison.links[slot].counts
        if counts[EMPTY_KEY]:
            yield refused("empty_key", keys=" or ".join(intake.config.keys))
        elif comparison.studies[new_state.state.content] == 0:
            yield refused("empty_master")
        if counts[CONFLICTING]:
            yield from _conflicts(intake.config.keys, comparison, slot, new_state)

    contents = {content for content in slots if not intake.index.holds(content)}
    unchecked = [new for new in checking.new_states if new.state.content in contents]
    return {new: found for new in unchecked if (found := list(findings(new, slots[new.state.content])))}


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
        yield refused("keys_twice_in_all", keys=comparison.links[slot].counts[CONFLICTING])


def lossy_types(checking: CheckRound) -> Refused:
    """Refuse the state that gives a column a type in which a value is lost. Other changes of type are noted."""
    findings = _type_findings(checking.before.after(checking.taken))
    if not refusals(findings):
        checking.notes += [note for note in findings if note not in checking.before.taken.findings]
        return {}
    column = findings[0].facts["column"]
    having = [new for new in checking.new_states if column in new.columns]
    if not having:
        raise InputError(f"Nothing was retracted: {sentence(findings[0])}")
    known = checking.before.index.columns.get(column)
    unlike = [new for new in having if known and new.columns[column] != known]
    return {(unlike or having)[-1]: findings}  # in a first load, the newest state sets the type


def _type_findings(intake: Intake) -> list[Finding]:
    """Return a note for each column whose type changes, or only the refusal of the first that loses a value."""
    index, base, findings = intake.index, intake.base, []
    arrived = [index.contents[state.content].columns for state in intake.taken.inputs.states]
    for name, kind in index.columns.items():
        if base.columns.get(name, kind) == kind and all(columns.get(name, kind) == kind for columns in arrived):
            continue
        master = intake.batches.rows("master", index.master_batches)
        edits = intake.replay.edits_in([span.batch for span in index.edit_spans])
        others = sorted({columns.get(name, kind) for columns in index.layouts} - {kind})
        held = {own: other for own, other in stored_names(index, name).items() if own in master.columns}
        stored = [(master, F.col(own), other) for own, other in held.items() if other in others]
        for df, value, other in [*stored, (edits.where(F.col("column_name") == name), F.col("value"), "string")]:
            is_key = name in intake.config.keys
            lost = is_lost(value, other, kind, is_key=is_key) if can_convert(other, kind) else F.lit(True)
            if found := df.where(value.isNotNull() & lost).select(value.cast("string")).take(1):
                return [refused("type_loses_value", column=name, type=kind, value=found[0][0])]
        if others or name in base.columns:
            findings.append(noted("type_changed", column=name, old=others or [base.columns[name]], type=kind))
    return findings
