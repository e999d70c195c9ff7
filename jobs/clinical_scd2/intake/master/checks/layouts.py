"""A state has the columns that the dimension needs, and none that the history needs for itself."""

from collections.abc import Collection, Iterator, Sequence

from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.core.text import nearest
from clinical_scd2.core.types import is_numeric
from clinical_scd2.frames.columns import METADATA, RESERVED_PREFIX
from clinical_scd2.intake.context import Intake, trial_name
from clinical_scd2.intake.master.candidates import NewState, Rejected


def bad_layouts(trial: Intake, new_states: Sequence[NewState]) -> Rejected:
    def findings(new_state: NewState) -> Iterator[Finding]:
        yield from layout_findings(trial, new_state.columns, is_newest=new_state.state is trial.index.states[-1])
        for name in trial.config.additive_cols if new_state.state.origin == "export" else ():
            if not is_numeric(new_state.columns.get(name, "int")) and not has_table(trial):
                yield refused("additive_not_number", column=name, type=new_state.columns[name])
        yield from trial.objections.get(trial_name(new_state.state.date, new_state.state.content), ())

    return {new_state: found for new_state in new_states if (found := list(findings(new_state)))}


def layout_findings(intake: Intake, columns: Collection[str], *, is_newest: bool) -> Iterator[Finding]:
    config = intake.config
    for name in [*config.keys, *(_compared(intake) if is_newest else ())]:
        if name not in columns:
            near = nearest(name, set(columns) - set(config.keys) - set(intake.base.columns) or columns)
            if name in config.keys or not config.compares_all:
                yield refused("lacks_column", column=name, is_key=name in config.keys, nearest=near)
            else:
                yield refused("lacks_one_of_all", column=name, nearest=near)
    for name in columns:
        if name.lower() in METADATA or name.lower().startswith(RESERVED_PREFIX):
            yield refused("reserved_column", column=name)


def has_table(intake: Intake) -> bool:
    return intake.config.master is not None and intake.store.tables.exists(intake.config.master)


def _compared(intake: Intake) -> list[str]:
    """With "*", each column that the master has had, unless the ledger has already seen it go."""
    config, base = intake.config, intake.base
    if not config.compares_all:
        return config.compare_cols
    gone = base.columns.keys() - base.contents[base.states[-1].content].columns if base.states else set()
    return [name for name in config.compared(intake.index.columns) if name not in gone]
