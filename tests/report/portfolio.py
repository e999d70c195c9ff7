"""A small portfolio as a Report, so that its layout is tested without an engine."""

from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal

from clinical_scd2.config.dimension import Config
from clinical_scd2.frames.columns import OPEN_END
from clinical_scd2.queries.cells import ListedAddition, ListedQuestion, ValueAhead
from clinical_scd2.queries.inputs import ListedClose, OfferedInput
from clinical_scd2.report.model import DayTotals, Group, Legs, LoggedChange, Movement, Report, Version
from clinical_scd2.report.page import PAGE_LIMITS

BASELINE = date(2026, 1, 1)
APR_11, APR_15, APR_20, MAY_1 = date(2026, 4, 11), date(2026, 4, 15), date(2026, 4, 20), date(2026, 5, 1)
NOON = datetime.fromisoformat("2026-05-01 12:00")
COLUMNS = {"study": "string", "budget": "decimal(18,2)", "status": "string", "drug": "string", "area": "string"}
SPEC = Config(
    name="trial",
    master="lab.trial",
    history="lab.trial_scd2",
    keys=["study"],
    compare_cols=["budget", "status", "drug"],
    additive_cols=["budget"],
)


def version(study, budget, status, drug, start, end=OPEN_END):
    values = {"budget": budget and Decimal(budget), "status": status, "drug": drug, "area": "Oncology"}
    return Version((study,), start, end, values)


def change(study, day, op, **fields):
    usual = {"key": (study,), "effective_date": day, "op": op, "status": "applied", "recorded_at": NOON}
    return LoggedChange(**dict.fromkeys(LoggedChange._fields) | usual | fields)


def legs(**amounts):
    return Legs(**{name: Decimal(amount) for name, amount in amounts.items()})


def file(name, day, status, **fields):
    usual = {"name": name, "kind": "workbook", "date": day, "status": status, "recorded_at": NOON}
    return OfferedInput(**dict.fromkeys(OfferedInput._fields) | usual | fields)


REPORT = Report(
    config=SPEC,
    limits=PAGE_LIMITS,
    columns=COLUMNS,
    compared=SPEC.compare_cols,
    start=BASELINE,
    as_of=MAY_1,
    known_at=NOON,
    baseline=BASELINE,
    first_seen=APR_11,
    last_seen=APR_20,
    study_count=4,
    version_count=7,
    days=[
        DayTotals(BASELINE, 3, [Decimal("1300")], [legs(entered=1300)]),
        DayTotals(APR_11, 3, [Decimal("1550.10")], [legs(added="250.10")]),
        DayTotals(APR_15, 3, [Decimal("1450.10")], [legs(added=-100)]),
        DayTotals(APR_20, 3, [Decimal("1220.30")], [legs(entered="70.20", left=-300)]),
        DayTotals(MAY_1, 3, [Decimal("1220.30")], [legs()]),
    ],
    breakdowns={"status": [Group("Active", 2, [Decimal("1150.10")]), Group("Planned", 1, [Decimal("70.20")])]},
    versions=[
        version("S-1", "1000", "Planned", "Alpha", BASELINE, APR_11),
        version("S-1", "1200", "Active", "Alpha", APR_11, APR_15),
        version("S-1", "1100", "Active", "Alpha", APR_15),
        version("S-2", None, "Active", "Béta", BASELINE, APR_11),
        version("S-2", "50.10", "Active", "Béta", APR_11),
        version("S-3", "300", "Active", "Gamma", BASELINE, APR_20),
        version("S-4", "70.20", "Planned", "Delta", APR_20),
    ],
    movements=[
        Movement(("S-1",), APR_11, "budget", legs(added=200)),
        Movement(("S-1",), APR_15, "budget", legs(added=-100)),
        Movement(("S-2",), APR_11, "budget", legs(added="50.10")),
        Movement(("S-3",), APR_20, "budget", legs(left=-300)),
        Movement(("S-4",), APR_20, "budget", legs(entered="70.20")),
    ],
    changes=[
        change(
            "S-1",
            APR_11,
            "add",
            column="budget",
            value="200",
            old_value="1000.00",
            new_value="1200.00",
            reason="Two more sites",
            requested_by="Clinical Operations",
            source="finance_2026-04-11.xlsx",
            cell="Changes!B2",
            notes='{"ticket": "FIN-7"}',
            recorded_by="scheduler",
            reference="PO-12",
            approved_by="Finance",
        ),
        change(
            "S-1",
            APR_15,
            "add",
            column="budget",
            value="-900",
            status="retracted",
            withdrawn_at=NOON,
            withdrawn_reason="sent twice",
        ),
        change("S-1", APR_15, "add", column="budget", value="-100"),
        change("S-3", APR_20, "leave", source="lab.trial"),
    ],
    ahead=[ValueAhead(("S-1",), "status", "Planned", "Active", APR_11)],
    questions=[
        ListedQuestion(("S-2",), "q1", "budget", APR_20, Decimal("12.50"), "Does the master's +12.50 include +50.10?")
    ],
    unbooked=[
        ListedAddition(
            ("S-2",), "q2", "budget", APR_11, Decimal("50.10"), Decimal("50.10"), 31, "a.xlsx", "B3", None, None
        ),
        ListedAddition(
            ("S-1",), "q3", "budget", APR_15, Decimal(-100), Decimal(-60), 16, "b.xlsx", "B2", "Less", "Supply"
        ),
    ],
    inputs=[
        file("typo.xlsx", APR_20, "refused", reason='Changes!A7: no study "S-9"'),
        file("twice.xlsx", APR_15, "retracted", reason="sent twice", withdrawn_at=NOON, withdrawn_by="controller"),
        file("finance_2026-04-11.xlsx", APR_11, "accepted", net="budget +200.00", sha256="ab" * 32),
    ],
    refused=["typo.xlsx"],
    closes=[
        ListedClose(APR_15, NOON, "controller", "Too early", "5e" * 32, {"budget": Decimal(1400)}, True),
        ListedClose(BASELINE, NOON, "controller", "Year end", "c0" * 32, {"budget": Decimal(1300)}, False),
    ],
)
EMPTY = replace(
    REPORT,
    days=[DayTotals(day, 0, [Decimal(0)], [legs()]) for day in (BASELINE, MAY_1)],
    breakdowns={},
    study_count=0,
    version_count=0,
    **{name: [] for name in ("versions", "movements", "changes", "ahead", "questions", "unbooked", "inputs", "closes")},
)


def all_text(text):
    """A report with `text` in every place that users' text reaches, a column's name included."""
    said = dict.fromkeys(["reason", "requested_by", "approved_by", "reference", "source", "recorded_by"], text)
    one = Decimal(1)
    return replace(
        REPORT,
        columns={"study": "string", "budget": "decimal(18,2)", text: "string"},
        compared=["budget", text],
        study_count=1,
        version_count=1,
        breakdowns={text: [Group(text, 1, [Decimal(1)])]},
        versions=[Version((text,), BASELINE, OPEN_END, {"budget": Decimal(1), text: text})],
        movements=[Movement((text,), APR_11, "budget", legs(added=1))],
        changes=[
            change(text, APR_11, "set", column=text, value=text, withdrawn_reason=text, **said),
            change(text, APR_11, "add", column="budget", value="1", **said),
        ],
        questions=[ListedQuestion((text,), text, "budget", APR_11, one, text)],
        unbooked=[ListedAddition((text,), text, "budget", APR_11, one, one, 1, text, text, text, text)],
        inputs=[file(text, None, "refused", net=text, reason=text, recorded_by=text)],
        refused=[text],
        closes=[ListedClose(BASELINE, NOON, text, text, text, {}, False)],
        ahead=[ValueAhead((text,), text, text, text, APR_11)],
    )
