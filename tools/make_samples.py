"""Writes include/samples: an invented study portfolio, its past, and a workbook of changes. The output never varies."""

import csv
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import xlsxwriter

SAMPLES = Path(__file__).parents[1] / "include" / "samples"
STUDIES = 40
BUDGET, STATUS, DRUG = "budget_latest_estimate_amt", "study_conduct_status", "drug_latest_name"
KEY, AREA, DUE = "study_roll_number", "therapeutic_area", "planned_completion_date"
CONDITIONS = {
    "Oncology": ["advanced melanoma", "relapsed lymphoma", "early breast cancer"],
    "Neurology": ["episodic migraine", "focal epilepsy", "relapsing multiple sclerosis"],
    "Immunology": ["plaque psoriasis", "ulcerative colitis", "rheumatoid arthritis"],
    "Cardiology": ["chronic heart failure", "resistant hypertension", "atrial fibrillation"],
    "Respiratory": ["severe asthma", "chronic cough", "pulmonary fibrosis"],
}
PHASES = {"Phase 1": ("Safety", 1), "Phase 2": ("Dose finding", 4), "Phase 3": ("Efficacy", 12)}
# The studies that the workbook changes start from known values: status, and whether they have a budget.
OPENING = {
    "SRN-1003": ("Planned", True),
    "SRN-1007": ("Active", True),
    "SRN-1012": ("Planned", False),
    "SRN-1018": ("Active", True),
    "SRN-1021": ("Active", True),
    "SRN-1026": ("Active", True),
    "SRN-1033": ("On Hold", True),
    "SRN-1037": ("Active", True),
    "SRN-1039": ("Planned", False),
}
CHANGES = [
    ("SRN-1003", 250_000, "Active", None, "Start-up budget released", "Finance"),
    ("SRN-1007", 84_500.50, None, None, "Two more sites", "Clinical Operations"),
    ("SRN-1012", 1_200_000, None, None, "First estimate", "Finance"),
    ("SRN-1018", -120_000, "Completed", None, "Unspent budget returned at close-out", "Finance"),
    ("SRN-1021", None, None, "Velorimab", "Generic name assigned", "Regulatory Affairs"),
    ("SRN-1026", None, "On Hold", None, "Drug supply delayed", "Clinical Operations"),
    ("SRN-1033", 46_000, "Active", None, "Restart after protocol amendment", "Clinical Operations"),
    ("SRN-1037", 310_000, None, "Tesquanib", "Follow-up extended; generic name assigned", "Portfolio Office"),
]
# The past is made backwards from today's master. By the age of each export: what has changed since it, or since the
# next one. A slip is in days, and is for the first studies that are not completed.
SLIPS = {30: [92, 45, -14], 60: [184, 61, 30, -28], 90: [120, 21]}
MOVED_AREA = {30: [1024], 60: [1025, 1029, 1031], 90: []}
REVALUED, RATE = [1004, 1006, 1008, 1009, 1011, 1013, 1015, 1016, 1019, 1020, 1022, 1023], Decimal("1.04")
PAST_CHANGES = [
    ("SRN-1005", 150_000, "Imaging substudy", "Clinical Operations"),
    ("SRN-1010", 60_000, "Central laboratory", "Finance"),
    ("SRN-1014", 95_000, "Recruitment campaign", "Portfolio Office"),
]
Study = dict[str, Any]


def study(number: int, chance: random.Random) -> Study:
    key = f"SRN-{1000 + number}"
    status, has_budget = OPENING.get(key) or (chance.choice(["Planned", "Active", "Active", "Completed"]), True)
    area, phase = chance.choice(list(CONDITIONS)), chance.choice(list(PHASES))
    aim, millions = PHASES[phase]
    drug = f"CX-{chance.randrange(100, 1000)}"
    approved = date(2023, 1, 9) + timedelta(days=chance.randrange(500))
    started = approved + timedelta(days=chance.randrange(45, 120))
    finished = started + timedelta(days=chance.randrange(200, 400))
    return {
        KEY: key,
        "study_title": f"{aim} of {drug} in {chance.choice(CONDITIONS[area])}",
        AREA: area,
        "study_phase": phase,
        "protocol_approval_date": approved,
        "first_subject_in_date": None if status == "Planned" else started,
        "last_subject_out_date": finished if status == "Completed" else None,
        DUE: finished + timedelta(days=90 if status == "Completed" else 1300),
        BUDGET: f"{millions * chance.randrange(600, 1500) * 1000}.00" if has_budget else None,
        STATUS: status,
        DRUG: drug,
    }


def earlier(later: list[Study], age: int, chance: random.Random) -> list[Study]:
    """Return the export that is `age` days old, given the one after it."""
    studies = {int(each[KEY][4:]): dict(each) for each in later}
    running = [each for each in studies.values() if each[STATUS] != "Completed"]
    for slipped, days in zip(chance.sample(running, len(SLIPS[age])), SLIPS[age], strict=True):
        slipped[DUE] -= timedelta(days=days)
    for number in MOVED_AREA[age]:
        studies[number][AREA] = "Immunology" if studies[number][AREA] != "Immunology" else "Oncology"
    if age == 60:
        for number in REVALUED:
            studies[number][BUDGET] = f"{Decimal(studies[number][BUDGET]) / RATE:.2f}"
        studies[1040][KEY] = "SRN-0940"  # samples.py records this re-key
        studies[988] = study(-12, chance) | {KEY: "SRN-0988"}  # it leaves
    if age == 90:
        for number, move in ((1005, 150_000), (1010, 85_000)):  # one books its addition, and one is asked about
            studies[number][BUDGET] = f"{Decimal(studies[number][BUDGET]) - move:.2f}"
        del studies[1038]
    return list(studies.values())


def write_csv(path: Path, rows: list[Study]) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def write_master_and_past() -> None:
    """Write today's master. Each file of its past is named after its age in days."""
    chance = random.Random(2)
    studies = [study(number, chance) for number in range(1, STUDIES + 1)]
    write_csv(SAMPLES / "clinical_study.csv", studies)
    for age in SLIPS:
        write_csv(SAMPLES / "past" / f"studies_{age}.csv", studies := earlier(studies, age, chance))
    header = [KEY, f"{BUDGET} (add)", "reason", "requested_by"]
    write_csv(SAMPLES / "past" / "finance_75.csv", [dict(zip(header, row, strict=True)) for row in PAST_CHANGES])


def write_workbook(path: Path) -> None:
    with xlsxwriter.Workbook(path) as book:
        book.set_properties({"created": datetime(2026, 1, 1, tzinfo=UTC)})
        sheet = book.add_worksheet("Changes")
        money = {"num_format": "#,##0.00;[Red]-#,##0.00"}
        total = {"bold": True, "top": 1}
        sheet.set_column(0, 3, 24)
        sheet.set_column(1, 1, 34, book.add_format(money))
        sheet.set_column(4, 5, 40)
        sheet.write_string(0, 0, "Portfolio budget review", book.add_format({"bold": True, "font_size": 14}))
        sheet.write_string(1, 0, "Amounts are added to the latest estimate.", book.add_format({"italic": True}))
        headers = [KEY, f"{BUDGET} (add)", STATUS, DRUG, "reason", "requested_by"]
        sheet.write_row(3, 0, headers, book.add_format({"bold": True, "font_color": "white", "bg_color": "#1F3864"}))
        for row, change in enumerate(CHANGES, 4):
            sheet.write_row(row, 0, change)
        last = 4 + len(CHANGES)
        added = sum(change[1] or 0 for change in CHANGES)
        sheet.write_string(last, 0, "Total", book.add_format(total))
        sheet.write_formula(last, 1, f"=SUM(B5:B{last})", book.add_format(money | total), added)
        sheet.freeze_panes(4, 1)


if __name__ == "__main__":
    write_master_and_past()
    write_workbook(SAMPLES / "finance_changes.xlsx")
