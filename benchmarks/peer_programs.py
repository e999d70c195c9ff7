"""The programs that run in the peers' environment: dlt's load, and the checksum of each tool's versions."""

import sys
from collections.abc import Iterator
from typing import Any

from benchmarks.dimension import BUDGET, COMPARED, KEY


def load_with_dlt(folder: str, export: str) -> None:
    """Merge an export by dlt's `scd2` strategy. It gets Arrow batches with their hashes, which is its quickest way."""
    import dlt
    import duckdb

    row_hash = f"hash({KEY}, {', '.join(COMPARED)})::VARCHAR AS row_hash"
    strategy = {"disposition": "merge", "strategy": "scd2", "row_version_column_name": "row_hash"}

    def studies() -> Iterator[Any]:
        yield from duckdb.sql(f"SELECT *, {row_hash} FROM '{export}'").to_arrow_reader(250_000)

    target = dlt.destinations.duckdb(f"{folder}/store.duckdb")
    pipeline = dlt.pipeline("bench", folder, destination=target, dataset_name="history")
    pipeline.run(dlt.resource(studies, write_disposition=strategy))


def print_versions(tool: str, place: str) -> None:
    """Print what is equal for two tables with the same versions, whatever they call their dates."""
    import duckdb

    if tool == "scd2":
        from deltalake import DeltaTable, QueryBuilder

        query = f"SELECT {KEY}, {', '.join(COMPARED)}, is_active_flag FROM history"
        connection, table, is_open = duckdb.connect(), "history", "is_active_flag = 1"
        connection.register(table, QueryBuilder().register(table, DeltaTable(place)).execute(query))
    else:
        connection = duckdb.connect(f"{place}/store.duckdb", read_only=True)
        table, is_open = "history.studies", f"{'dbt' if tool == 'dbt' else '_dlt'}_valid_to IS NULL"
    version = f"concat_ws('|', {KEY}, {BUDGET}::DECIMAL(18, 2), {', '.join(COMPARED[1:])}, {is_open})"
    print(*connection.sql(f"SELECT count(*), bit_xor(hash({version})) FROM {table}").fetchall()[0])


if __name__ == "__main__":
    {"dlt": load_with_dlt, "versions": print_versions}[sys.argv[1]](*sys.argv[2:])
