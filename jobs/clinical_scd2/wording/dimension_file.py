"""Writes a new dimension's TOML file, with a comment for each setting."""

import json
from collections.abc import Collection, Mapping
from typing import Any

_COMMENTS = {
    "name": "Names the inbox, the DAG and the surrogate key.",
    "master": "The master table. It is only read.",
    "snapshot_column": "The rows of each date in this column are the whole master on that date.",
    "feed": "The master is a table of changes, as this tool writes it.",
    "delete_column": "A row that this column flags is a deleted study, and counts as absent.",
    "max_master_age_days": "An older master needs attention. This is twice the longest gap between the exports so far.",
    "exports": "`scd2 run` takes in each file here as the whole master on the date in its name.",
    "encoding": "The encoding of the CSV files.",
    "history": "The table that is published. Its ledger gets the same name, with _ledger.",
    "keys": "These columns tell the studies apart. They cannot change after the first run.",
    "compare_cols": 'A change in these columns makes a new version; "*" means all. After a change, run `scd2 rebuild`.',
    "drop_cols": "These columns look new in each copy of the master, so they are neither read nor stored.",
    "additive_cols": "A workbook adds its amounts to these columns. In the others, it sets the value.",
    "timezone": 'The zone in which a day ends, such as "Europe/Amsterdam".',
    "types": "How the master's text is read. Text that is not listed stays text, which keeps leading zeros.",
    "airflow": 'For the DAG. The engine "sail" needs no Java; for a large master, use "spark-submit".',
}


def dimension_file(source: str, settings: Mapping[str, Any], unset: Collection[str] = ()) -> str:
    """Return the file's text. The settings in `unset` are only proposed, as comments."""
    blocks = [f"# Made by `scd2 init` from {_value(source)}. docs/configuration.md describes every setting."]
    for name, value in sorted(settings.items(), key=lambda item: isinstance(item[1], dict)):
        if isinstance(value, dict):
            lines = [f"[{name}]", *(f"{_key(key)} = {_value(each)}" for key, each in value.items())]
        else:
            lines = [f"{'# ' * (name in unset)}{name} = {_value(value)}"]
        blocks.append("\n".join([f"# {_COMMENTS[name]}", *lines]))
    return "\n\n".join(blocks) + "\n"


def _key(name: str) -> str:
    return name if name.isascii() and name.isidentifier() else _value(name)


def _value(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
