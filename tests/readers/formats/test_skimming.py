"""The survey of a long CSV file skims its regular stretches, and finds what it would have found line by line."""

import random
from io import BytesIO

import pytest

from clinical_scd2.readers.errors import FileError
from clinical_scd2.readers.formats import delimited

ODD_LINES = [
    "",
    "S-1",
    "S-1;2",
    "S-1;2;3;4",
    ";;",
    '"";"";""',
    'S-1;5" disk;x',
    'S-1;"a"b;x',
    'S-1;"a\nb;c";x',
    'S-1;"open;x',
]
ODD_LINES += ["S-1;\0;x", "S-1;2;x\x1a", "S-1;2;x\rS-2;3;y", 'S-1;"a;""b""";é', "S-1;2;x\r"]


def surveyed(data, encoding):
    try:
        text = delimited.Delimited(lambda: BytesIO(data), encoding, ["id", "budget", "status"])
        widths, _, last_rows = text.survey(1)
    except FileError as error:
        return error.finding()
    return widths, last_rows, text.has_end_mark


@pytest.mark.parametrize("odd", ODD_LINES)
def test_skimming_misses_nothing(odd, monkeypatch):
    rng, skimmed, skim = random.Random(odd), [], delimited._Lines.skim
    monkeypatch.setattr(delimited._Lines, "skim", lambda *given: skimmed.append(skim(*given)) or skimmed[-1])
    monkeypatch.setattr(delimited, "_SKIMMED_CHARACTERS", 2000)
    for _ in range(12):
        lines = ["id;budget;status", *(f'S-{at};{at};"Arm; A"' for at in range(900))]
        at = rng.choice([len(lines), rng.randrange(500, 900)])
        lines[at:at] = [odd] * rng.choice([1, 400])
        end, encoding = rng.choice(["\n", "\r\n"]), rng.choice(["utf-8", "cp1252", "utf-16"])
        data = (end.join(lines) + rng.choice(["", end])).encode(encoding)
        quickly = surveyed(data, encoding)
        with monkeypatch.context() as slowly:
            slowly.setattr(delimited, "_WIDEST_SKIMMED", 0)
            assert quickly == surveyed(data, encoding)
    assert any(skimmed)
