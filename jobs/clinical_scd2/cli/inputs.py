"""`scd2 inputs`: each file and state that was offered, and workbooks as they were sent."""

import sys
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Annotated
from zoneinfo import ZoneInfo

import typer

from clinical_scd2.cli.options import FormatOption
from clinical_scd2.cli.output import Format, quiet_on_closed_pipe, write_records
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.text import did_you_mean, printable

if TYPE_CHECKING:
    from clinical_scd2.ask.inputs import OfferedInput
    from clinical_scd2.ledger.batches import Batches

_SHA_DIGITS = 12


def inputs(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(help="Only the files of this name.")] = None,
    save: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Write the workbooks back as sent.")] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """List each file and state of the master that was ever offered, refused ones too."""
    from clinical_scd2.ask.inputs import OfferedInput, offered

    dimension = context.obj.dimension()
    replay, zone = dimension.replay(), ZoneInfo(dimension.config.timezone)
    everything = offered(replay.index, replay.batches)
    listed = [each for each in everything if name in (None, each.name, each.name.partition(" version ")[0])]
    if name and not listed:
        hint = did_you_mean(name, [each.name for each in everything]) or " `scd2 inputs` lists what was."
        raise InputError(f'No input "{name}" was ever offered.{hint}')
    with quiet_on_closed_pipe():
        if form is Format.TABLE:
            columns = ("date", "name", "status", "net", "sha256", "recorded", "by", "reason")
            write_records(columns, (_short(each, zone) for each in listed), form)
        else:
            write_records(OfferedInput._fields[:-1], (each[:-1] for each in listed), form)
    if save:
        _save([each for each in listed if each.batch], replay.batches, save)


def _short(each: "OfferedInput", zone: ZoneInfo) -> tuple[object, ...]:
    sha256, recorded = (each.sha256 or "")[:_SHA_DIGITS], f"{each.recorded_at.astimezone(zone):%Y-%m-%d %H:%M}"
    return each.date, each.name, each.status, each.net, sha256, recorded, each.recorded_by, each.reason


def _save(files: list["OfferedInput"], batches: "Batches", folder: Path) -> None:
    """Of one name, the save that counts or else the last gets that name. The others go in folders named by hash."""
    from clinical_scd2.ask.inputs import sent_bytes

    if not files:
        raise InputError("Nothing was saved: the ledger keeps the bytes of workbooks only.")
    chosen = {each.name: each for each in sorted(files, key=lambda each: each.status == "accepted")}
    for each in files:
        below = folder if each is chosen[each.name] else folder / (each.sha256 or "")[:_SHA_DIGITS]
        path, data = below / PurePath(each.name).name, sent_bytes(batches, each.batch or "")
        if path.exists() and path.read_bytes() != data:
            raise InputError(f"{path} exists with another content, so it is left alone. Name another folder.")
        below.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        print(printable(f"Wrote {path}"), file=sys.stderr)
