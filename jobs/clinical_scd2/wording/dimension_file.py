"""Writes a new dimension's TOML file, with a comment for each setting."""

import json
from collections.abc import Mapping
from typing import Any

_COMMENTS = {
    "name": "Names the inbox, the DAG and the surrogate key.",
    "master": "The master table. It is only read.",
    "snapshot_column": "The rows of each date in this column are the whole master on that date.",
    "exports": "`scd2 run` takes in each file here as the whole master on the date in its name.",
    "encoding": "The encoding of the CSV files.",
    "history": "The table that is published. Its ledger gets the same name, with _ledger.",
    "keys": "These columns tell the studies apart. They cannot change after the first run.",
    "compare_cols": 'A change in these columns makes a new version; "*" means all. After a change, run `scd2 rebuild`.',
    "drop_cols": "These columns look new in each copy of the master, so they are neither read nor stored.",
    "additive_cols": "A workbook adds its amounts to these columns. In the others, it sets the value.",
    "timezone": 'The zone in which a day ends, such as "Europe/Amsterdam".',
    "types": "How the exports' columns are read. A column that is not listed is text, which keeps leading zeros.",
    "airflow": 'For the DAG. The engine "sail" needs no Java; for a large master, use "spark-submit".',
}


def dimension_file(source: str, settings: Mapping[str, Any]) -> str:
    """Return the file's text. The TOML tables must come last in `settings`."""
    blocks = [f"# Made by `scd2 init` from {_value(source)}. docs/configuration.md describes every setting."]
    for name, value in settings.items():
        if isinstance(value, dict):
            lines = [f"[{name}]", *(f"{_key(key)} = {_value(each)}" for key, each in value.items())]
        else:
            lines = [f"{name} = {_value(value)}"]
        blocks.append("\n".join([f"# {_COMMENTS[name]}", *lines]))
    return "\n\n".join(blocks) + "\n"


def _key(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else _value(name)


def _value(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
