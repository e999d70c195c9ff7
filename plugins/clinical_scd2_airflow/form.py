"""What a person may ask of a run: in the trigger form of the actions DAG, or in the conf of either DAG."""

import datetime as dt
import json
import re
from collections.abc import Mapping
from typing import Any, NoReturn

from airflow.sdk import Param

from clinical_scd2.core.findings import refused
from clinical_scd2.core.text import nearest, printable
from clinical_scd2.job.protocol import Form
from clinical_scd2.wording.findings import sentence
from clinical_scd2_airflow.failure import fail

_ALL_QUESTIONS = "all"
_NEEDS = {
    "run": (),
    "answer": ("questions", "answer", "reason"),
    "approve": ("approvals", "reason"),
    "reject": ("approvals", "reason"),
    "retract": ("target", "reason"),
    "rekey": ("old_key", "new_key", "day", "reason"),
    "close": ("day", "reason"),
    "reopen": ("day", "reason"),
    "rebuild": (),
}
_TICK_BOXES = {
    "dry_run": ("Dry run", "Show in the log what would change; change nothing."),
    "allow_removals": ("Allow removals", "Let through a master that was refused because many studies are missing."),
}
_TEXT_FIELDS = {
    "questions": ("Questions to answer", f"Their ids, or a workbook's file name, or the word {_ALL_QUESTIONS}."),
    "answer": ("Answer", "yes: it is included, and counts once. no: it is separate money. Or the amount included."),
    "approvals": ("What to approve or reject", "Its ids, as the log of needs_attention lists them."),
    "old_key": ("Old key", "The study that has a new key. Join a compound key's parts with commas."),
    "new_key": ("New key", "Its key from the day below on. If that exists, the two studies are merged."),
    "target": ("What to retract", "A file's name, or the date of a state of the master, such as 2026-04-11."),
    "day": (
        "Last day to close, or first day to open or of the new key",
        "close with 2026-03-31 closes March and all before it. reopen with 2026-03-01 opens March and all after it.",
    ),
    "reason": ("Reason", "Needed for all but run and rebuild. The ledger keeps it, with your name."),
}


def form_params() -> dict[str, Param]:
    actions = "run takes in what is new. rebuild replays the whole ledger. The others use the fields below."
    # With a type, the form itself says that an emptied Action is required, and does not send it.
    params = {"action": Param("run", type="string", enum=list(_NEEDS), title="Action", description=actions)}
    for name, (title, description) in _TICK_BOXES.items():
        params[name] = Param(False, type="boolean", title=title, description=description)
    for name, (title, description) in _TEXT_FIELDS.items():
        params[name] = Param(None, type=["null", "string"], title=title, description=description)
    return params


def read_form(conf: Mapping[str, Any]) -> Form:
    """A slip must not turn into a real run, so a field that the action does not use fails it too."""
    _check_fields(conf)
    action = conf.get("action", "run")
    typed = {name: (conf.get(name) or "").strip() for name in _TEXT_FIELDS}
    if missing := [name for name in _NEEDS[action] if not typed[name]]:
        _slip("form_fields_empty", action=action, fields=[_label(name) for name in missing])
    for name in (name for name in typed if typed[name] and name not in (*_NEEDS[action], "reason")):
        users = [f'"{other}"' for other, needs in _NEEDS.items() if name in needs]
        _slip("form_field_unused", action=action, field=_label(name), actions=" or ".join(users))
    file, ids = _questions(typed["questions"]) if action == "answer" else ("", [])
    return Form(
        action=action,
        dry_run=conf.get("dry_run", False),
        allow_removals=conf.get("allow_removals", False),
        target=typed["target"] or typed["old_key"] or file,
        new_key=typed["new_key"],
        approval_ids=re.findall(r"[^\s,;]+", typed["approvals"]),
        question_ids=ids,
        verdict=typed["answer"],
        day=_day(typed["day"]) if typed["day"] else None,
        reason=typed["reason"],
    )


def refuse_in_backfill(form: Form, actions_dag: str) -> None:
    """Fail a backfill's run that asks for anything but a plain run.

    Airflow keeps the conf of a run that it backfills again, and a task cannot tell that from a new conf. To obey it
    would leave a day dry or repeat a decision, and to ignore it would commit what was meant as a dry run.
    """
    asked = [name for name in _TICK_BOXES if getattr(form, name)] + [form.action] * (form.action != "run")
    if asked:
        _slip("backfill_with_conf", asked=asked, actions_dag=actions_dag)


def _check_fields(conf: Mapping[str, Any]) -> None:
    """Check the names and the types, which Airflow does not do for a DAG without params."""
    known = list(form_params())
    for name, value in conf.items():
        if name not in known:
            _slip("form_field_unknown", name=name, nearest=nearest(name, known), known=known)
        elif name == "action":
            if value not in list(_NEEDS):
                _slip("form_action_unknown", value=json.dumps(value), known=list(_NEEDS))
        elif name in _TICK_BOXES:
            if not isinstance(value, bool):
                _slip("form_not_true_or_false", name=name, value=json.dumps(value))
        elif not isinstance(value, str | None):
            _slip("form_not_text", name=name, value=json.dumps(value))


def _questions(text: str) -> tuple[str, list[str]]:
    """The file or the ids. With neither, all open questions are meant."""
    if text.lower() == _ALL_QUESTIONS:
        return "", []
    ids = re.findall(r"[^\s,;]+", text)
    return (text, []) if "." in text or not ids else ("", ids)


def _day(text: str) -> dt.date:
    try:
        return dt.date.fromisoformat(text)
    except ValueError:
        _slip("form_day_invalid", text=text)


def _label(name: str) -> str:
    return f'"{_TEXT_FIELDS[name][0]}" ({name})'


def _slip(code: str, **facts: object) -> NoReturn:
    fail(printable(sentence(refused(code, **facts))))
