"""Reading a CSV file by column gives what Python's strict reader and the cell readers give."""

import random
from datetime import datetime
from io import BytesIO

import pyarrow as pa
import pytest

from clinical_scd2 import InputError
from clinical_scd2.readers.errors import FileError
from clinical_scd2.readers.export import blocks
from clinical_scd2.readers.export import table as batches
from clinical_scd2.readers.export.columns import Column
from clinical_scd2.readers.formats.delimited import Delimited
from clinical_scd2.readers.formats.units import Currencies
from clinical_scd2.readers.values.cells import value_reader
from clinical_scd2.readers.values.conventions import Conventions
from readers.building import studies

ODD_LINES = ["", "S-1", "S-1;2", "S-1;2;3;4", ";;", '"";"";""', 'S-1;5" disk;x', 'S-1;"a"b;x', 'S-1;"a\nb;c";x']
ODD_LINES += ['S-1;"open;x', "S-1;\0;x", "S-1;2;x\x1a", "S-1;2;x\rS-2;3;y", 'S-1;"a;""b""";é', "S-1;2;x\r"]
ODD_LINES += ['="01";="";"=""x"""', 'S-1; "a";\\N', 'S-1;"a\r\n\r";"\n\n"']


def read_both_ways(data, encoding, size):
    def outcome(rows_of):
        try:
            return [row for row in rows_of(Delimited(lambda: BytesIO(data), encoding, ["id", "budget"])) if row.cells]
        except FileError as error:
            return error.finding()

    def by_column(text):
        yield (header := next(text.rows()))
        for batch in blocks.csv_batches(text, header, size, is_spark_part=False)():
            yield from batch.rows() if isinstance(batch, blocks.Block) else batch

    return outcome(by_column), outcome(Delimited.rows)


@pytest.mark.parametrize("odd", ODD_LINES)
def test_an_odd_line_is_read_or_refused_wherever_it_lies(odd):
    rng = random.Random(odd)
    for _ in range(8):
        status = rng.choice(['"Arm; A"', "Active", '"two\nlines"'])
        lines = ["id;budget;status", *(f"S-{at};{at};{status}" for at in range(300))]
        at = rng.choice([len(lines), rng.randrange(100, 300)])
        lines[at:at] = [odd] * rng.choice([1, 150])
        end, encoding = rng.choice(["\n", "\r\n", "\r"]), rng.choice(["utf-8", "cp1252", "utf-16"])
        data = (end.join(lines) + rng.choice(["", end])).encode(encoding)
        by_column, by_row = read_both_ways(data, encoding, rng.choice([300, 3000, 30_000]))
        assert by_column == by_row


def test_any_text_is_read_or_refused_alike():
    rng, pieces = random.Random(1), [*'a;;""\n\r =é\ufeff', "a;b\n", '"a";"b"\r\n', '"\n"']
    for _ in range(2000):
        data = ("id;budget\n" + "".join(rng.choices(pieces, k=rng.randrange(9)))).encode()
        by_column, by_row = read_both_ways(data, "utf-8", rng.choice([1, 4, 99]))
        assert by_column == by_row, data


def test_only_the_stretch_with_a_footer_is_read_by_row():
    data = b"id,budget\n" + b'S-1,"a\nb"\n' * 1000 + b"\n(1000 rows affected)\n"
    text = Delimited(lambda: BytesIO(data), "utf-8", ["id", "budget"])
    read = blocks.csv_batches(text, next(text.rows()), 503, is_spark_part=False)()
    assert sum(len(batch) for batch in read if isinstance(batch, list)) < 52


def test_a_late_backslash_settles_the_quoting_and_a_late_width_is_noticed(stage, monkeypatch):
    monkeypatch.setattr(batches, "CELLS_PER_BATCH", 50)
    data = b"study_id,budget,status\n" + b"S-1,5,\n" * 500
    found = studies(stage(data + b'S-2,5,"a\\\\b"\n' + b"S-3,5,\n" * 500 + b'S-4,5,"Arm \\"B\\" open"\n'))
    assert (len(found), found[500][2], found[-1][2]) == (1002, "a\\b", 'Arm "B" open')
    with pytest.raises(InputError, match="D502  this field is past the last header"):
        stage(data + b"S-2,1,200,\n" * 500)


def test_a_footer_is_found_above_any_number_of_empty_rows(stage, monkeypatch):
    monkeypatch.setattr(batches, "CELLS_PER_BATCH", 10)
    data = b"study_id,budget,status\n" + b"S-1,5,Active\n" * 100 + b"EOF,,\n" + b",,\n" * 500
    with pytest.raises(InputError, match="A102  .EOF. starts a row at the end"):
        stage(data)


def some_number(rng):
    whole = rng.choice([0, 1, 12, 127, 999, 1000, 123_456, 10**9, 10**16 - 1, 10**16, 10**40])
    decimals = "".join(rng.choices("005", k=rng.choice([0, 0, 1, 2, 3, 4, 19])))
    text = rng.choice(["", "", "-", "+", "0"]) + format(whole, rng.choice(["", ","])) + (decimals and f".{decimals}")
    return rng.choice([text, text, text.translate(str.maketrans(".,", ",.")), text.replace(".", ",")])


def some_moment(rng):
    day = rng.choice(["2026-04-11", "2026-03-29", "2026-10-25", "2026-02-30", "2099-07-01", "0000-00-00", "03/04/2026"])
    clock = rng.choice([" 00:00:00", "T02:30:00", " 23:59:59.25", " 24:00:00", " 10:00:60", " 09:30", ""])
    return day + clock + rng.choice(["", "", "Z", "+02", "-0530", "+02:00", "+25:00"])


@pytest.mark.parametrize(
    ("type_", "draw"),
    [
        *[(kind, some_number) for kind in ("tinyint", "bigint", "double", "float")],
        *[(f"decimal({digits})", some_number) for digits in ("18,2", "9,3", "38,18", "5,5", "7,0")],
        *[(kind, some_moment) for kind in ("date", "timestamp", "timestamp_ntz")],
    ],
)
def test_a_column_has_the_values_and_faults_of_its_cells(type_, draw):
    def outcome(values, faults):
        texts = values.to_pylist()
        if type_.startswith("timestamp"):  # a fraction may keep its spelling
            texts = [text and datetime.fromisoformat(text).isoformat() for text in texts]
        return texts, {at: fault.finding("") for at, fault in faults.items()}

    rng = random.Random(type_)
    read = value_reader("a", type_, Conventions(list, list, timezone="Europe/Amsterdam"), Currencies())
    column = Column("a", type_, read, is_key=False)
    for size in (*[2] * 40, 1500):
        fields = [None, "NULL", *(draw(rng) for _ in range(size))]
        by_cell = column.read([field or "" for field in fields])
        assert outcome(*column.read_fields(pa.array(fields))) == outcome(*by_cell)
