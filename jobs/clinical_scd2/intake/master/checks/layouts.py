"""A state has the columns that the dimension needs, and none that the history needs for itself."""

from collections.abc import Collection, Iterator, Sequence

from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.core.text import nearest
from clinical_scd2.core.types import is_numeric
from clinical_scd2.frames.columns import METADATA, RESERVED_PREFIX
from clinical_scd2.intake.context import Context, trial_name
from clinical_scd2.intake.master.candidates import Candidate, Rejected


def bad_layouts(trial: Context, candidates: Sequence[Candidate]) -> Rejected:
    def findings(candidate: Candidate) -> Iterator[Finding]:
        yield from layout_findings(trial, candidate.columns, is_newest=candidate.state is trial.manifest.states[-1])
        for name in trial.spec.additive_cols if candidate.state.origin == "export" else ():
            if not is_numeric(candidate.columns.get(name, "int")) and not has_table(trial):
                yield refused("additive_not_number", column=name, type=candidate.columns[name])
        yield from trial.objections.get(trial_name(candidate.state.date, candidate.state.content), ())

    return {candidate: found for candidate in candidates if (found := list(findings(candidate)))}


def layout_findings(context: Context, columns: Collection[str], *, is_newest: bool) -> Iterator[Finding]:
    spec = context.spec
    for name in [*spec.keys, *(_compared(context) if is_newest else ())]:
        if name not in columns:
            near = nearest(name, set(columns) - set(spec.keys) - set(context.base.columns) or columns)
            if name in spec.keys or not spec.compares_all:
                yield refused("lacks_column", column=name, is_key=name in spec.keys, nearest=near)
            else:
                yield refused("lacks_one_of_all", column=name, nearest=near)
    for name in columns:
        if name.lower() in METADATA or name.lower().startswith(RESERVED_PREFIX):
            yield refused("reserved_column", column=name)


def has_table(context: Context) -> bool:
    return context.spec.master is not None and context.store.tables.exists(context.spec.master)


def _compared(context: Context) -> list[str]:
    """With "*", each column that the master has had, unless the ledger has already seen it go."""
    spec, base = context.spec, context.base
    if not spec.compares_all:
        return spec.compare_cols
    gone = base.columns.keys() - base.contents[base.states[-1].content].columns if base.states else set()
    return [name for name in spec.compared(context.manifest.columns) if name not in gone]
