"""What Airflow's UI says about the DAG and its tasks."""

import re

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.location import Location
from clinical_scd2.core.text import printable
from clinical_scd2.job.protocol import ALL_STAGES
from clinical_scd2_airflow.operators.attention import NEEDS_ATTENTION

TASK_DOCS = {
    "snapshot_historical": "Checks the new inputs and pins `historical_df`. With nothing new, the rest is skipped.",
    "build_source": "`updated_source_df`: the touched studies, with amounts added and values set.",
    "detect_changes": "`joined_df` and `changed_df`: new keys, and rows that differ in a compared column.",
    "expire": "`expired_records`: the versions that end.",
    "insert": "`new_records`: the versions that begin.",
    "preserve": "`unchanged_records`: all other versions, pinned and counted.",
    "publish": "Checks `final_scd2_df` and makes it the history in one Delta commit. The log shows what changed.",
    ALL_STAGES: "All seven stages in one session. The log shows what changed.",
    NEEDS_ATTENTION: "Fails if the run refused an input or raised a question, and lists them. The rest is published.",
}


def dag_doc(config: Config, home: Location) -> str:
    master = _code(config.master) if config.master else f"the exports in {_code(config.exports_folder(home))}"
    columns = "any other column of the master" if config.compares_all else _code(*config.compare_cols)
    adds = (
        f" An amount under {_code(*config.additive_cols)} is **added** to the study's." if config.additive_cols else ""
    )
    return f"""\
Keeps {_code(config.history)}, the Type 2 history of {master} and of the workbooks that change it.

**To send changes**

1. Make a workbook with the header {_code(*config.keys)} and any of these: {columns}.
   The command `scd2 template finance_2026-04-11.xlsx` writes one to fill in.
2. Give each study a row.{adds} Other values are set, and an empty cell changes nothing.
3. Put the day on which it takes effect in the file's name, as in `finance_2026-04-11.xlsx`.
4. Save it in {_code(config.inbox_folder(home))}. A run takes in what is dated up to its own day, in {config.timezone}.
5. Read its receipt in {_code(config.outbox_folder(home))}.

**When `{NEEDS_ATTENTION}` is red,** its log lists what was refused or asked. All else was published.

- Correct a refused file and save it under the same name.
- Answer questions in `questions.xlsx` from the receipts' folder, and put that with the workbooks. Or use **Trigger**.

**Trigger** also offers a dry run, and can retract a file, close or reopen a period, and rebuild the history.
Any task of any run may be cleared, and dates may be backfilled in any order.
"""


def _code(*names: object) -> str:
    """As Markdown code, between more backticks than any name holds in a row."""
    texts = [printable(str(name)) for name in names]
    fence = "`" * (1 + max(map(len, re.findall("`*", " ".join(texts)))))
    return ", ".join(f"{fence} {text} {fence}" for text in texts)
