"""Random changes read back as written, and random input raises nothing but InputError.

The examples are the same on every run. SCD2_FUZZ=20000 tries that many new ones in each test.
"""

import re
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import partial

from hypothesis import given
from hypothesis import strategies as st

from clinical_scd2 import InputError
from clinical_scd2.readers.formats.number_formats import number_format
from clinical_scd2.readers.names import date_in_name
from readers.building import ON, SHAPE, Formula, Styled, csv_bytes, problems, read, seeded, unzipped, xlsx, zipped

AMOUNTS_AS_TEXT = [
    "{:f}".format,
    "{:+,.2f}".format,
    lambda amount: f"{amount:,.2f} €".translate(str.maketrans(".,", ",.")),
    lambda amount: f"{amount:,.2f}".replace(",", "\u00a0").replace("-", "\u2212"),
    lambda amount: f"({-amount:,.2f})" if amount < 0 else f" {amount:.2f} ",
]
AMOUNTS_AS_CELLS = [float, lambda amount: float(amount) + 0.1 - 0.1, lambda amount: Styled(float(amount), "#,##0.00")]
DATES_AS_TEXT = [*(f"{{:{code}}}".format for code in ["%Y-%m-%d", "%d %b %Y", "%B %d, %Y", "%Y%m%d", "%d-%b-%y"])]
HEADERS = [str, str.upper, lambda name: f" {name.replace('_', ' ').title()}\u00a0"]
WRITERS = [xlsx, *(partial(csv_bytes, delimiter=delimiter) for delimiter in ",;\t")]
CHANGES = st.tuples(
    st.integers(-(10**11), 10**11).map(lambda cents: Decimal(cents).scaleb(-2)),
    st.sampled_from(["NA", "None", "Bêta", 'a, "b"; c', "=1+1", "0012", "_x000D_"]),
    st.dates(date(2001, 1, 1), ON),
)


@seeded(60)
@given(st.lists(CHANGES, min_size=1, max_size=6), st.randoms(use_true_random=False))
def test_random_changes_in_random_spellings_read_back(written, chance):
    write = chance.choice(WRITERS)
    amounts = AMOUNTS_AS_TEXT + (AMOUNTS_AS_CELLS if write is xlsx else [])
    dates = DATES_AS_TEXT + ([lambda day: day] if write is xlsx else [])
    rows = [[chance.choice(HEADERS)(name) for name in ("study_id", "budget_amt", "drug_name", "effective_date")]]
    expected = set()
    for number, (amount, drug, day) in enumerate(written):
        key = f"S-{number}"
        rows.append(
            [key + chance.choice(["", "\u00a0"]), chance.choice(amounts)(amount), drug, chance.choice(dates)(day)]
        )
        expected |= {(key, "add", amount, day), (key, "set", drug, day)}
    order, margin = chance.sample(range(4), 4), [None] * chance.randrange(3)
    title = chance.choice([[], [["Budget review"], []]])
    workbook = read(write(title + [margin + [row[at] for at in order] for row in rows]))
    found = [
        (*each.keys, each.op, Decimal(each.value) if each.op == "add" else each.value, each.effective_date)
        for each in workbook.edits
    ]
    assert (problems(workbook), len(found), set(found)) == ([], len(expected), expected)


def pieces(*parts):
    return st.lists(st.sampled_from(parts) | st.characters(codec="utf-8"), max_size=9).map("".join)


TEXTS = st.one_of(
    pieces(*"0123456789.,'()+- $€%eE", "000", "EUR", "e999", "9" * 30),
    pieces(*"0123-/.: TZ+", "2026", "9999", "0000", "12", "31", "Apr", "pm", "2026-04-11", "23:59"),
    pieces(*SHAPE.types, "effective_date", "currency", " (add)", "(set)", "(clear)", "Total", " "),
)
CODES = pieces(*'0#?.,;%"\\_*[]$-@dmyhsE+', "General", "[$€-413]", "[h]")
NUMBERS = st.floats(-1e308, 1e308)
CELLS = st.one_of(st.none(), TEXTS, NUMBERS, st.booleans(), st.builds(Styled, NUMBERS, CODES.filter(str.isprintable)))
TYPES = [
    "string",
    "boolean",
    "tinyint",
    "bigint",
    "decimal(38,38)",
    "decimal(5,2)",
    "float",
    "date",
    "timestamp",
    "binary",
]


def assert_read_or_refused(data, name=None, **shape):
    """Any other exception fails the test. What is read must be well formed."""
    with suppress(InputError):
        workbook = read(data, name, **shape)
        assert all(place and message.endswith((".", "?")) for place, message in problems(workbook))
        assert all(re.fullmatch(r"-?\d+(\.\d\d?)?", each.value) for each in workbook.edits if each.op == "add")


@seeded(60)
@given(st.lists(st.lists(CELLS, min_size=5, max_size=5), max_size=5), st.sampled_from(TYPES), TEXTS)
def test_any_cells_under_any_header(rows, type_, extra):
    table = [["study_id", "budget_amt", "status", "effective_date", extra], *rows]
    for write in (xlsx, csv_bytes):
        assert_read_or_refused(write(table), types=SHAPE.types | {"status": type_})


@seeded(60)
@given(TEXTS, CODES)
def test_any_file_name_and_number_format(name, code):
    with suppress(InputError):
        assert isinstance(date_in_name(name), date | None)
    meaning = number_format(code)
    assert not meaning.mask or set("42") <= set(meaning.spell("42"))


RICH = xlsx(
    [
        ["study_id", "budget_amt", "effective_date"],
        ["S-1", Formula("=2+3", 5), date(2026, 4, 1)],
        ["S-2", Styled(7, "0%")],
    ],
    tweak=lambda _, sheet: (sheet.merge_range("A5:C5", "Note"), sheet.set_column("E:F", options={"hidden": True})),
)
READ_PARTS = [name for name in unzipped(RICH) if not re.search("docProps|theme|Content_Types", name)]


@seeded(60)
@given(st.sampled_from(READ_PARTS), st.randoms(use_true_random=False))
def test_any_damage_to_a_file(part, chance):
    parts = unzipped(RICH)
    start, end = chance.choice([found.span() for found in re.finditer(rb'(?<=[">])[^"<>=]+(?=["<])', parts[part])])
    junk = chance.choice(
        [b"", b"-1", b"0", b"1e999", b"nan", b"9" * 30, b"A0", b"XFD1048576:A1", b"d", b"e", b"s", b"<"]
    )
    assert_read_or_refused(zipped(parts | {part: parts[part][:start] + junk + parts[part][end:]}))
    at = chance.randrange(len(RICH))
    assert_read_or_refused(RICH[:at] + chance.randbytes(2) + RICH[at + 2 :], "a.xlsx")
