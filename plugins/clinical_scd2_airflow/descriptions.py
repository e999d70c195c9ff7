"""What Airflow's UI says about the DAGs and their tasks."""

import re
from urllib.parse import quote

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.location import Location
from clinical_scd2.core.text import printable
from clinical_scd2.job.protocol import ALL_TASKS, NEEDS_ATTENTION
from clinical_scd2_airflow.dimensions import actions_dag_id, main_dag_id
from clinical_scd2_airflow.plugin_settings import with_web_url

TASK_DOCS = {
    "snapshot_historical": "Reads and checks the master and the new workbooks. With nothing new, the rest is skipped.",
    "build_source": "Works out the values of each study that the new inputs touch, day by day.",
    "detect_changes": "Compares those values with the history, to find the studies that are new, changed or gone.",
    "expire": "Lists the versions that end.",
    "insert": "Lists the versions that begin.",
    "preserve": "Keeps all other versions, and lists those that get newer values in columns that are not compared.",
    "publish": "Checks the result, changes the history in one step, and writes the receipts. Its log has the changes.",
    ALL_TASKS: "Does all the work of a run, from reading the inputs to writing the receipts. Its log has the changes.",
    NEEDS_ATTENTION: "Lists all that waits for a person. Fails on news there, a refusal or a stale master.",
}


def main_doc(config: Config, home: Location) -> str:
    columns = "any other column of the master" if config.compares_all else _code(*config.compare_cols)
    adds = (
        f" An amount under {_code(*config.additive_cols)} is **added** to the study's." if config.additive_cols else ""
    )
    return f"""\
Keeps {_code(config.history)}, the history of the master, which lists the studies, and of the workbooks that change it.
Each run takes in what is dated up to its own day, in {config.timezone}. **Trigger** starts one now.
{_web_doc(config)}
**To give it the master**

{_master_doc(config, home)}

**To send changes**

1. Make a workbook with the header {_code(*config.keys)} and any of these: {columns}.
   The command `scd2 template finance_2026-04-11.xlsx` writes one to fill in.
2. Give each study a row.{adds} Other values are set, and an empty cell changes nothing.
3. Put the day on which it takes effect in the file's name, as in `finance_2026-04-11.xlsx`.
4. Save it in {_code(config.inbox_folder(home))}. Make that folder if it is not there yet.
5. After the next run, read its receipt in {_code(config.outbox_folder(home))}.

**When `{NEEDS_ATTENTION}` is red,** its log lists what was refused and all that waits. All else was published.

- Correct a refused file and save it under the same name.
- Answer questions in `questions.xlsx` from the receipts' folder, and put that with the workbooks.

**For a dry run,** or to answer, approve, retract, re-key, close or rebuild, trigger {_link(actions_dag_id(config))}.

Any task of any run may be cleared, and dates may be backfilled in any order. **A backfill is never a dry run.**
"""


def actions_doc(config: Config) -> str:
    return f"""\
Dry runs and decisions for {_code(config.history)}. Press **Trigger**, choose an action, and fill in its fields.
With **Dry run** on, any action shows what it would change, and changes nothing. The result is in the log of `run`.

| action | fill in | it does |
| --- | --- | --- |
| `run` | | takes in what is new, up to the day of the Logical Date |
| `answer` | the questions, the answer and a reason | says whether a move of the master includes an addition |
| `approve`, `reject` | what to approve or reject, and a reason | decides what waits for a second person |
| `rekey` | the old key, the new key, the day and a reason | records that a study has a new key, or was merged |
| `retract` | what to retract, and a reason | withdraws a file, or the master's state of one day |
| `close` | the **last** day to close, and a reason | fixes the figures of that day and all before it |
| `reopen` | the **first** day to open, and a reason | opens that day and all after it |
| `rebuild` | | works the whole history out again |

The page of {_link(main_dag_id(config))} says where workbooks and exports go.
"""


def _web_doc(config: Config) -> str:
    url = with_web_url(config).web.url
    return (
        f"\nWorkbooks, answers, approvals and closes are quickest in [the web app]({quote(url, ':/%')}).\n"
        if url
        else ""
    )


def _master_doc(config: Config, home: Location) -> str:
    export = (
        "an export of all studies, as CSV or Excel, with its day in its name, as in `studies_2026-04-10.csv`, "
        f"in {_code(config.exports_folder(home))}. Make that folder if it is not there yet."
    )
    if config.master:
        return f"Each run reads the table {_code(config.master)}. While there is no such table, save {export}"
    return f"Save {export} Add another whenever the master has changed. Workbooks wait for the first one."


def _link(dag_id: str) -> str:
    """Link to a DAG's page. The address is relative, since Airflow may be served under any path."""
    return f"[{_code(dag_id)}](dags/{dag_id})"


def _code(*names: object) -> str:
    """As Markdown code, between more backticks than any name holds in a row."""
    texts = [printable(str(name)) for name in names]
    fence = "`" * (1 + max(map(len, re.findall("`*", " ".join(texts)))))
    return ", ".join(f"{fence} {text} {fence}" for text in texts)
