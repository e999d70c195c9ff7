"""Keeps what somebody means to do between its preview and its confirmation.

A draft lies under `runs/`, where any worker finds it, and is removed with the other abandoned work after two days.
"""

import datetime as dt
import re
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from clinical_scd2.core.ids import new_id
from clinical_scd2.core.location import remove_folder
from clinical_scd2.intake.request import (
    AnswerCommand,
    ApprovalCommand,
    CloseCommand,
    Command,
    RekeyCommand,
    ReopenCommand,
    RetractCommand,
    SendCommand,
)
from clinical_scd2.storage.workspace import Workspace
from clinical_scd2.web.calls import PageResult, Right
from clinical_scd2.web.pages.visit import Visit

Deed = Literal["send", "correct", "answer", "retract", "rekey", "approve", "reject", "close", "reopen"]
_RIGHTS: dict[Deed, Right] = {"approve": "decide", "reject": "decide", "close": "close", "reopen": "close"}


class Draft(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    id: str = Field(default_factory=new_id)
    by: str = ""
    action: Deed
    target: str = ""  # a file's name, or a submission's id
    data: bytes = b""
    answers: dict[str, str] = {}
    keys: list[list[str]] = []  # the old and the new one
    day: dt.date = dt.date.min
    typed: dict[str, list[str]] = {}  # the fields of its form, so that a person can go back and change them

    @property
    def right(self) -> Right:
        return _RIGHTS.get(self.action, "send")

    @property
    def needs_reason(self) -> bool:
        return self.action not in ("send", "correct")  # a workbook has its reasons in its rows

    def command(self, reason: str, groups: tuple[str, ...]) -> Command:
        match self.action:
            case "send" | "correct":
                return SendCommand(self.target, self.data, corrects=self.action == "correct")
            case "answer":
                return AnswerCommand(self.answers, reason)
            case "retract":
                return RetractCommand(self.target, reason)
            case "rekey":
                return RekeyCommand(self.keys[0], self.keys[1], self.day, reason)
            case "approve" | "reject":
                return ApprovalCommand((self.target,), reason, self.action == "approve", groups)
            case "close" | "reopen":
                return (CloseCommand if self.action == "close" else ReopenCommand)(self.day, reason)


def propose(visit: Visit, draft: Draft) -> PageResult:
    """Keep a draft, and lead to its preview."""
    draft.by = visit.visitor.name
    _workspace(visit, draft.id).mark("draft", draft)
    return visit.redirect("/preview", draft=draft.id)


def own_draft(visit: Visit) -> Draft | None:
    """Return the draft that the address or the form names, if it is the visitor's."""
    id = visit.text("draft")
    draft = _workspace(visit, id).marker("draft", Draft) if re.fullmatch("[0-9a-f]{16}", id) else None
    return draft if draft and draft.by == visit.visitor.name else None


def discard(visit: Visit, draft: Draft) -> None:
    remove_folder(_workspace(visit, draft.id).folder)


def _workspace(visit: Visit, id: str) -> Workspace:
    return visit.store.batches(f"draft-{id}").workspace
