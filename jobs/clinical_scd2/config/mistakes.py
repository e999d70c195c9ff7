"""What tomllib and pydantic find wrong in a dimension's file, as findings."""

import re
import tomllib
from collections.abc import Collection
from typing import Any

from pydantic import BaseModel

from clinical_scd2.config.airflow import AirflowSettings
from clinical_scd2.config.sections import FeedSettings, Limits
from clinical_scd2.core.findings import Finding, refused
from clinical_scd2.core.text import nearest

_SECTIONS: dict[str, type[BaseModel]] = {"airflow": AirflowSettings, "feed": FeedSettings, "limits": Limits}


def syntax_finding(error: tomllib.TOMLDecodeError, text: str) -> Finding:
    found = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(found[1]) - 1] if found else text.rstrip().rpartition("\n")[2]
    return refused(
        "toml_backslash" if "\\" in line else "toml_syntax",
        cause=error,
        line=line[:200].encode("ascii", "backslashreplace").decode(),
    )


def setting_finding(fault: Any, settings: Collection[str]) -> Finding:
    """For one of pydantic's errors. `settings` are those that stand above the tables."""
    place, cause = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
    if len(fault["loc"]) > 1 and fault["loc"][-1] in settings and fault["type"] != "missing":
        return refused("setting_under_table", place)
    if fault["type"] == "extra_forbidden":
        known = list(_SECTIONS[fault["loc"][0]].model_fields if len(fault["loc"]) > 1 else settings)
        near = nearest(str(fault["loc"][-1]), known)
        return refused("setting_misspelt" if near else "setting_unknown", place, nearest=near, known=known)
    if fault["type"] == "missing":
        return refused("setting_missing", place)
    return refused("setting_invalid", place, cause=cause)
