"""What Airflow's UI says about the DAG and its tasks."""

from pathlib import Path

from clinical_scd2.config.spec import Spec
from clinical_scd2.job.protocol import ALL_STAGES

STAGE_DOCS = {
    "snapshot_historical": "Checks the new inputs and pins `historical_df`. With nothing new, the rest is skipped.",
    "build_source": "`updated_source_df`: the touched studies, with amounts added and values set.",
    "detect_changes": "`joined_df` and `changed_df`: new keys, and rows that differ in a compared column.",
    "expire": "`expired_records`: the versions that end.",
    "insert": "`new_records`: the versions that begin.",
    "preserve": "`unchanged_records`: all other versions, pinned and counted.",
    "publish": "Checks `final_scd2_df` and makes it the history in one Delta commit. The log shows what changed.",
    ALL_STAGES: "All seven stages in one Spark session. The log shows what changed.",
}


def dag_doc(spec: Spec, home: Path) -> str:
    return f"""\
Keeps `{spec.history}`, the Type 2 history of `{spec.master}` and of the workbooks in `{spec.inbox_folder(home)}`.

- A run takes in what is new and dated on or before its own date, in {spec.timezone}.
- **Trigger** offers a dry run, the retraction of a file and a rebuild.
- A task that fails with no retry has refused an input. Its log ends with the file, the cell and the remedy.
- Any task of any run may be cleared, and dates may be backfilled in any order.
"""
