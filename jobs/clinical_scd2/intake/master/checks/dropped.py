"""Keeps a column out of the ledger if `drop_cols` may mean it under another name, since nothing there can be erased."""

from collections.abc import Collection, Iterator

from clinical_scd2.config.dimension import kept_columns
from clinical_scd2.core.findings import Finding, refused, warned
from clinical_scd2.core.text import first_few, name_form, nearest, spelling_of
from clinical_scd2.intake.intake import Intake
from clinical_scd2.intake.master.checks.round import CheckRound
from clinical_scd2.intake.master.columns import drop_cols_of, read_table
from clinical_scd2.intake.master.new_state import Refused
from clinical_scd2.intake.master.table.feed.formats import feed_layout


def undropped_columns(checking: CheckRound) -> Refused:
    """Refuse the states that lack a column of `drop_cols`, and have one that may be it, misspelt or renamed."""
    intake, new_states = checking.before, checking.new_states
    if not intake.config.drop_cols:
        return {}
    in_table = _table_columns(intake) if any(new.state.origin == "table" for new in new_states) else []
    earlier = drop_cols_of(intake.base.commits[-1]) if intake.base.commits else frozenset()
    bad_states: Refused = {}
    for name in intake.config.drop_cols:
        having = [
            new for new in new_states if spelling_of(name, in_table if new.state.origin == "table" else new.dropped)
        ]
        others = {column for new in having for column in new.columns}
        for new in (new for new in new_states if new not in having):
            if found := list(stand_ins(intake, name, new.columns.keys() - others)):
                bad_states[new] = [*bad_states.get(new, ()), *found]
        if new_states and not having and name_form(name) not in earlier:
            checking.notes.append(warned("dropped_nothing", column=name))
    return bad_states


def stand_ins(intake: Intake, lacking: str, columns: Collection[str]) -> Iterator[Finding]:
    """Refuse the `columns` that no setting names, if they are new to the ledger or are spelled much like `lacking`."""
    config = intake.config
    named = [*config.named_columns, *config.types, *config.drop_cols, config.delete_column or ""]
    unnamed = sorted(kept_columns(columns, named))
    stored = {name for layout in intake.base.all_layouts for name in layout}
    near = nearest(lacking, unnamed)
    if doubted := [name for name in unnamed if name not in stored or name == near]:
        yield refused("dropped_not_found", column=lacking, others=first_few(doubted), nearest=near)


def _table_columns(intake: Intake) -> list[str]:
    config = intake.config
    df = read_table(intake, str(config.master))
    return (
        feed_layout(df, config.feed, config).rows if config.feed and config.feed.format else df
    ).columns + df.columns
