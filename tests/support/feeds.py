"""One story as each tool's feed tells it. The rows were made from their makers' docs."""

from datetime import timedelta

from support.masters import COLUMNS, append, at, write_parquet
from support.site import OPEN

# In every format, S-1 rises in two steps on 04-05, S-2 is deleted on 04-07, and S-3 stays.
EXPECTED = [
    ("S-1", 100, "A", "01-01", "04-05"),
    ("S-1", 150, "A", "04-05", OPEN),
    ("S-2", 200, "A", "01-01", "04-07"),
    ("S-3", 300, "A", "01-01", OPEN),
]
OPENING = [("S-1", 100, "A"), ("S-2", 200, "A"), ("S-3", 300, "A")]
NOT_SENT = "__debezium_unavailable_value"
FOREVER = at(1).replace(year=9999, month=12, day=31)


def ms(moment):
    return int(moment.timestamp() * 1000)


def debezium_flat(site):
    """PostgreSQL's events, flattened. The snapshot has no position and no time of its own."""
    rows = [(*row, "r", None, 0, ms(at(1)), "false") for row in OPENING] + [
        ("S-1", 150, NOT_SENT, "u", 1000, ms(at(5)), ms(at(6)), "false"),
        ("S-1", 120, "A", "u", 999, ms(at(5)), ms(at(6)), "false"),
        ("S-2", None, None, "d", 1001, ms(at(7)), ms(at(7)), "true"),
        ("S-2", None, None, None, None, None, None, None),
    ]
    append(site, rows, f"{COLUMNS}, __op string, __lsn bigint, __source_ts_ms bigint, __ts_ms bigint, __deleted string")


def debezium_envelope(site):
    """MySQL's events. An update gives S-2 another key, under which it is then deleted."""
    row = "struct<id:string,budget:int,status:string>"
    events = [(None, own, "r", ("bin.000009", 4, 0, ms(at(1)))) for own in OPENING] + [
        (OPENING[0], ("S-1", 120, "A"), "u", ("bin.000009", 900, 0, ms(at(5)))),
        (("S-1", 120, "A"), ("S-1", 150, "A"), "u", ("bin.000010", 4, 0, ms(at(5)))),
        (OPENING[1], ("S-9", 200, "A"), "u", ("bin.000010", 90, 0, ms(at(7)))),
        (("S-9", 200, "A"), None, "d", ("bin.000010", 95, 0, ms(at(7)))),
    ]
    schema = f"before {row}, after {row}, op string, source struct<file:string,pos:bigint,row:int,ts_ms:bigint>"
    append(site, [(*event, ms(at(9))) for event in events], f"{schema}, ts_ms bigint")


def dms(site):
    """A full load without Op, and changes in folders by date. The times are in UTC."""
    site.configure(timezone="Europe/Amsterdam")
    folder, names = site.folder("p.master"), ("Op", "landed", "id", "budget", "status")
    files = {
        "LOAD00000001.parquet": [("2026-04-01 09:00:00.000000", *row) for row in OPENING],
        "2026/04/04/20260404-233000123.parquet": [
            ("U", "2026-04-04 23:30:00.000002", "S-1", 150, "A"),
            ("U", "2026-04-04 23:30:00.000001", "S-1", 120, "A"),
        ],
        "2026/04/07/20260407-090000123.parquet": [("D", "2026-04-07 09:00:00.000000", "S-2", None, None)],
    }
    for name, rows in files.items():
        write_parquet(
            folder / name, **dict(zip(names[-len(rows[0]) :], map(list, zip(*rows, strict=True)), strict=True))
        )


def airbyte(site):
    """A stream in the mode Incremental Append, which delivers one change twice."""
    changes = [(*row, None, "1970-01-01T00:00:00Z", None, at(1)) for row in OPENING] + [
        ("S-1", 120, "A", 999.0, "2026-04-05T09:00:00Z", None, at(6)),
        ("S-1", 150, "A", 1000.0, "2026-04-05T09:00:00Z", None, at(6)),
        ("S-1", 150, "A", 1000.0, "2026-04-05T09:00:00Z", None, at(8)),
        ("S-2", None, None, 1001.0, "2026-04-07T09:00:00Z", "2026-04-07T09:00:00Z", at(8)),
    ]
    cdc = "_ab_cdc_lsn double, _ab_cdc_updated_at string, _ab_cdc_deleted_at string"
    own = "_airbyte_extracted_at timestamp, _airbyte_raw_id string, _airbyte_meta string"
    append(site, [(*row, str(n), '{"changes": []}') for n, row in enumerate(changes)], f"{COLUMNS}, {cdc}, {own}")


def fivetran(site, through=9):
    """History mode, as the table stands on a day: each sync rewrites the versions that have ended."""
    just = timedelta(milliseconds=1)
    versions = [
        (OPENING[0], at(1), at(5, 0) - just),
        (("S-1", 120, "A"), at(5, 0), at(5) - just),
        (("S-1", 150, "A"), at(5), FOREVER),
        (OPENING[1], at(1), at(7)),
        (OPENING[2], at(1), FOREVER),
    ]
    now = at(through, 23)
    rows = [(*row, start, FOREVER if end > now else end, end > now, now) for row, start, end in versions if start < now]
    own = "_fivetran_start timestamp, _fivetran_end timestamp, _fivetran_active boolean, _fivetran_synced timestamp"
    site.write_table(rows, f"{COLUMNS}, {own}")


def delta(site):
    """The saved rows of a change data feed."""
    changes = [(*row, "insert", 0, at(1)) for row in OPENING] + [
        ("S-1", 150, "A", "update_postimage", 1, at(5)),
        ("S-1", 100, "A", "update_preimage", 1, at(5)),
        ("S-2", 200, "A", "delete", 2, at(7)),
    ]
    names = ("id", "budget", "status", "_change_type", "_commit_version", "_commit_timestamp")
    columns = dict(zip(names, map(list, zip(*changes, strict=True)), strict=True))
    write_parquet(site.folder("p.master") / "changes.parquet", **columns)
