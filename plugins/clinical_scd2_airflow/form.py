"""The trigger form: what a person may ask of a run."""

from collections.abc import Mapping
from typing import Any

from airflow.sdk import Param
from airflow.sdk.exceptions import AirflowFailException

from clinical_scd2.core.text import did_you_mean, printable


def form_params() -> dict[str, Param]:
    return {
        "action": Param(
            "run",
            enum=["run", "retract", "rebuild"],
            title="Action",
            description="run takes in what is new, retract withdraws an input, rebuild replays the whole ledger.",
        ),
        "dry_run": Param(
            False, type="boolean", title="Dry run", description="Show in the log what would change; change nothing."
        ),
        "target": Param(
            None,
            type=["null", "string"],
            title="What to retract",
            description="A file's name, or the date of a state of the master, such as 2026-04-11.",
        ),
        "reason": Param(None, type=["null", "string"], title="Why to retract it", description="Kept in the ledger."),
    }


def read_form(conf: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a Task that a run's configuration sets. A slip must not turn into a real run."""
    fields = form_params()
    for name in (name for name in conf if name not in fields):
        hint = did_you_mean(name, fields) or f" The fields are: {', '.join(fields)}."
        raise AirflowFailException(printable(f'The trigger form has no field "{name}"; nothing changed.{hint}'))
    target, reason = ((conf.get(name) or "").strip() for name in ("target", "reason"))
    action = conf.get("action", "run")
    if action == "retract" and not (target and reason):
        raise AirflowFailException("To retract, say what and why; nothing changed. Trigger again with both filled in.")
    if action != "retract" and target:
        raise AirflowFailException(
            f'A target is named, but the action is "{action}"; nothing changed. Trigger again with "retract".'
        )
    return {"action": action, "dry_run": conf.get("dry_run", False), "target": target, "reason": reason}
