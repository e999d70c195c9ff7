"""The DAG on Sail, in an Airflow with no set-up, on a real registry export."""

import csv
from datetime import UTC, datetime

from openpyxl import Workbook

from airflow_dag.command_line import scd2, shown_history
from support.site import REGISTRY_CONFIG

COLUMNS = ["NCT Number", "Status", "Enrollment", "Interventions"]
BASELINE, DAY, OPEN = "2019-12-28", "2020-04-07", "9999-12-31"


def test_the_dag_applies_a_workbook_to_a_loaded_export(airflow, shared, tmp_path):
    export = shared / "data" / "registry" / "studies_2020-04-06.csv"
    with export.open(encoding="utf-8", newline="") as file:
        studies = sorted(tuple(row[name] for name in COLUMNS) for row in csv.DictReader(file))
    grown, halted, treated, same = [study for study in studies if all(study)][:4]
    config, home = REGISTRY_CONFIG, tmp_path / "my home"
    scd2(config, home, "load", export)
    book = Workbook()
    book.active.append(COLUMNS)
    book.active.append([grown[0], None, 25, None])
    book.active.append([halted[0], "Halted, for now", -5, None])
    book.active.append([treated[0], None, None, "Drug: A|Other: B"])
    book.active.append([same[0], same[1], None, None])
    (home / "inbox" / "registry").mkdir(parents=True, exist_ok=True)
    book.save(home / "inbox" / "registry" / f"sites_{DAY}.xlsx")

    run = airflow.run(config, home, logical_date=datetime(2020, 4, 7, tzinfo=UTC))

    assert (run.errors, run.states) == ([], {"run": "success", "needs_attention": "success"})
    changed = {
        grown: (grown[0], grown[1], str(int(grown[2]) + 25), grown[3]),
        halted: (halted[0], "Halted, for now", str(int(halted[2]) - 5), halted[3]),
        treated: (*treated[:3], "Drug: A|Other: B"),
    }
    expected = []
    for study in studies:
        if study in changed:
            expected += [(*study, BASELINE, DAY, "0"), (*changed[study], DAY, OPEN, "1")]
        else:
            expected += [(*study, BASELINE, OPEN, "1")]
    assert len(studies) == 306
    assert shown_history(config, home, COLUMNS) == expected
    assert [asset for asset, _ in run.asset_events] == ["registry.studies_scd2"]
