"""Records that a study has a new key, or was merged into another."""

from collections.abc import Sequence

from clinical_scd2.core.edit import Key
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.findings import Finding, noted, refused, warned
from clinical_scd2.intake.intake import Intake, IntakeResult
from clinical_scd2.intake.request import RekeyCommand
from clinical_scd2.intake.workbooks.keys import StudyKeys, spelled_keys
from clinical_scd2.ledger.records import Inputs, Rekey
from clinical_scd2.rules.rekeys import KeyChange
from clinical_scd2.wording.findings import DeclinedError


def rekey(intake: Intake, command: RekeyCommand) -> IntakeResult:
    if intake.is_repeat:
        return IntakeResult()
    index, on = intake.index, command.date
    typed = [_parts(key, index.config.keys) for key in (command.old, command.new)]
    keys = StudyKeys.in_ledger(intake, typed)
    old, new = keys.study(typed[0]), keys.study(typed[1]) or spelled_keys(intake, typed[1:]).get(typed[1])
    if faults := intake.date_findings(on):
        raise _refusal(faults[0])
    if old is None or new is None:
        raise _refusal(keys.finding("", typed[0]) if old is None else refused("not_a_key", study=typed[1]))
    if earlier := next((each for each in index.rekeys if each.old == old), None):
        if (earlier.new, earlier.date) == (new, on):
            return IntakeResult(findings=[noted("already_rekeyed", study=old, new=new, day=on)])
        raise _refusal(refused("rekeyed_before", study=old, new=earlier.new, day=earlier.date, name=earlier.name))
    if old in index.key_changes.family(new)[:1]:
        raise _refusal(refused("rekey_circle", study=old, new=new))
    findings = [] if keys.study(typed[1]) else [warned("new_key_unknown", new=new, study=old)]
    record = Rekey(old=old, new=new, date=on, reason=command.reason)
    return IntakeResult(Inputs(rekeys=[record]), findings=findings + _left_earlier(intake, record))


def _parts(key: str | Sequence[object], names: Sequence[str]) -> Key:
    """Split a key as it was given. The parts of a compound one may be joined with commas."""
    parts = (key.split(",") if len(names) > 1 else [key]) if isinstance(key, str) else key
    texts = tuple(str(part).strip() for part in parts)
    if len(texts) != len(names) or not all(texts):
        raise _refusal(refused("key_parts", study=texts, keys=names))
    return texts


def _left_earlier(intake: Intake, record: Rekey) -> list[Finding]:
    """Warn if the old key had left before the date, since its open additions are in no total in between."""
    left = intake.replay.left_before([KeyChange(record.old, record.new, record.date)]).get(record.old)
    return [warned("rekey_after_leaving", study=record.old, left=left, name=record.name)] if left else []


def _refusal(finding: Finding) -> InputError:
    return DeclinedError("re-keyed", finding)
