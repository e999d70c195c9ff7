"""Tampering with a ledger."""

import pyarrow as pa
import pyarrow.parquet as pq


def rewrite(site, change, name="p.history_ledger"):
    """Edits a table's rows behind Delta's back."""
    for file in site.folder(name).glob("*.parquet"):
        table, size = pq.read_table(file, coerce_int96_timestamp_unit="us"), file.stat().st_size  # Spark reads no ns
        rows = table.to_pylist()
        changed = [each for row in rows for each in change(dict(row))]
        if changed != rows:
            pq.write_table(pa.Table.from_pylist(changed, table.schema), file)
            file.with_name(f".{file.name}.crc").unlink(missing_ok=True)
            for entry in file.parent.glob("_delta_log/*.json"):
                entry.write_text(entry.read_text().replace(f'"size":{size},', f'"size":{file.stat().st_size},'))
                for stale in (*entry.parent.glob("*.crc"), *entry.parent.glob(".*.crc")):
                    stale.unlink(missing_ok=True)


def replacing(old, new):
    return lambda row: [{name: new if value == old else value for name, value in row.items()}]
