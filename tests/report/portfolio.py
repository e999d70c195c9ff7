"""A small portfolio: as the Report that Spark should gather, and as the Subject that it gathers it from."""

from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal

from clinical_scd2.config.spec import Spec
from clinical_scd2.frames.columns import OPEN_END
from clinical_scd2.report.model import Ahead, Change, Day, Group, Report, Version
from clinical_scd2.report.subject import Subject

BASELINE = date(2026, 1, 1)
APR_11, APR_15, APR_20, MAY_1 = date(2026, 4, 11), date(2026, 4, 15), date(2026, 4, 20), date(2026, 5, 1)
NOON = datetime.fromisoformat("2026-05-01 12:00")
COLUMNS = {"study": "string", "budget": "decimal(18,2)", "status": "string", "drug": "string", "area": "string"}
SPEC = Spec(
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
    return Change(**dict.fromkeys(Change._fields) | usual | fields)


REPORT = Report(
    spec=SPEC,
    columns=COLUMNS,
    compared=SPEC.compare_cols,
    as_of=MAY_1,
    known_at=NOON,
    baseline=BASELINE,
    first_seen=APR_11,
    study_count=4,
    version_count=7,
    days=[
        Day(BASELINE, 3, [Decimal("1300")]),
        Day(APR_11, 3, [Decimal("1550.10")]),
        Day(APR_15, 3, [Decimal("1450.10")]),
        Day(APR_20, 3, [Decimal("1220.30")]),
        Day(MAY_1, 3, [Decimal("1220.30")]),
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
    ahead=[Ahead(("S-2",), "budget", None, "50.10", APR_11), Ahead(("S-1",), "budget", "1200.00", "1100.00", APR_15)],
)


def all_text(text):
    """A report with `text` in every place that users' text reaches, a column's name included."""
    said = dict.fromkeys(["value", "reason", "requested_by", "source", "recorded_by", "withdrawn_reason"], text)
    return replace(
        REPORT,
        columns={"study": "string", "budget": "decimal(18,2)", text: "string"},
        compared=["budget", text],
        study_count=1,
        version_count=1,
        breakdowns={text: [Group(text, 1, [Decimal(1)])]},
        versions=[Version((text,), BASELINE, OPEN_END, {"budget": Decimal(1), text: text})],
        changes=[change(text, APR_11, "set", column=text, **said)],
        ahead=[Ahead((text,), text, text, text, APR_11)],
    )


def subject(spark, report=REPORT):
    """The tables that hold the report's versions, changes and cells ahead."""

    def table(rows, columns):
        fields = ", ".join(f"`{name.replace('`', '``')}` {kind}" for name, kind in columns.items())
        in_utc = [[each.replace(tzinfo=UTC) if isinstance(each, datetime) else each for each in row] for row in rows]
        return spark.createDataFrame(in_utc, fields).coalesce(1)

    keys = {name: report.columns[name] for name in report.spec.keys}
    period = {"effective_start_date": "date", "effective_end_date": "date", "is_active_flag": "int"}
    logged = dict.fromkeys(Change._fields[1:], "string")
    logged |= {"effective_date": "date", "recorded_at": "timestamp", "withdrawn_at": "timestamp", "position": "int"}
    logged = {f"log_{name}" if name in map(str.lower, keys) else name: kind for name, kind in logged.items()}
    versions = [[*v.key, *v.values.values(), v.start, v.end, int(v.end == OPEN_END)] for v in report.versions]
    return Subject(
        spec=report.spec,
        compare_cols=report.compared,
        history=table(versions, report.columns | period),
        log=table([[*each.key, *each[1:], place] for place, each in enumerate(report.changes)], keys | logged),
        ahead=table(
            [[*each.key, *each[1:]] for each in report.ahead],
            keys | dict.fromkeys(Ahead._fields[1:], "string") | {"since": "date"},
        ),
        as_of=report.as_of,
        known_at=report.known_at.replace(tzinfo=UTC),
        baseline=report.baseline,
        first_seen=report.first_seen,
    )
