"""Defines `scd2 init`, which writes a dimension's TOML file. It asks what neither an option nor the master tells."""

import csv
import datetime as dt
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from clinical_scd2.cli.objects import finding_object
from clinical_scd2.cli.options import ObjectFormatOption, Settings
from clinical_scd2.cli.output import ObjectFormat, write_result
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.location import located, make_folder
from clinical_scd2.core.text import name_form, printable
from clinical_scd2.core.types import is_numeric
from clinical_scd2.shipped import DEFAULT_HOME

if TYPE_CHECKING:
    from clinical_scd2.config.dimension import Config
    from clinical_scd2.intake.propose.master import SampledMaster
    from clinical_scd2.intake.propose.profile import Profile

_KEYS_OFFERED = 8


def _columns(help_text: str) -> Any:
    return typer.Option(metavar="COL", help=f"{help_text} Repeat it for several.")


def init(
    context: typer.Context,
    export: Annotated[
        str, typer.Argument(help="A CSV, Excel or Parquet export, a folder of dated exports, or a table's name.")
    ],
    key: Annotated[list[str] | None, _columns("The column that tells the studies apart.")] = None,
    compare: Annotated[list[str] | None, _columns("A column whose change makes a version. Default: all.")] = None,
    additive: Annotated[list[str] | None, _columns("A column to which workbooks add, or none.")] = None,
    snapshot_column: Annotated[
        str | None, typer.Option(metavar="COL", help="The date in a table of snapshots.")
    ] = None,
    encoding: Annotated[str, typer.Option(help="Of CSV exports.")] = "utf-8",
    form: ObjectFormatOption = ObjectFormat.TABLE,
) -> None:
    """Write a dimension's TOML file from a look at its master. It asks what it cannot tell."""
    from clinical_scd2.config.dimension import Config
    from clinical_scd2.intake.propose.stamps import stamp_columns
    from clinical_scd2.wording.dimension_file import dimension_file
    from clinical_scd2.wording.findings import refusal_texts

    options: Settings = context.obj
    master = _master(options, export, snapshot_column, encoding)
    path = Path(f"{master.name}.toml") if options.config_file.exists() else options.config_file
    if path.exists():
        raise InputError(f"{path} exists, and is never overwritten. Name a new file: scd2 --config FILE init ...")
    keys = _chosen_keys(master.profile, key)
    compared = _chosen_compared(master.profile, keys, compare)
    named = [name for name in master.profile.types if name not in keys] if compared == ["*"] else compared
    added_to = _chosen_additive(master.profile, named, additive)
    dropped = [name for name in stamp_columns(master.profile, keys) if name not in (*compared, *added_to)]
    settings: dict[str, Any] = {"name": master.name, "history": f"dimensions.{master.name}_scd2", **master.settings}
    settings |= {"keys": keys, "compare_cols": compared} | ({"drop_cols": dropped} if dropped else {})
    settings |= {"delete_column": master.flag} if master.flag and master.flag not in (*dropped, *compared) else {}
    settings |= {"additive_cols": added_to, "timezone": "UTC"}
    settings |= {"max_master_age_days": master.max_age_days} if master.max_age_days else {}
    settings |= {"encoding": encoding} if encoding != "utf-8" else {}
    settings |= {"types": types} if (types := master.declared_types(keys, dropped)) or master.newest else {}
    config = Config.model_validate(settings)
    # Exports that are too old already are a trial or an archive, which should not need attention from its first run.
    age = (config.day_of(dt.datetime.now(dt.UTC)) - max(master.days)).days if master.days else 0
    unset = ["max_master_age_days"] if age > (master.max_age_days or age) else []
    settings["airflow"] = {"schedule": "@daily"} | _engine(options, config, master)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(dimension_file(export, settings, unset))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name another file in --config.") from None

    obstacles = master.obstacles(config)
    facts = {"file": path.absolute(), "settings": settings, "findings": list(map(finding_object, obstacles))}
    write_result("\n".join(map(printable, _next_steps(options, path, config, master))), facts, form)
    for text in refusal_texts(obstacles):
        print(f"\nMend this first:\n{text}", file=sys.stderr)


def _master(options: Settings, export: str, snapshot_column: str | None, encoding: str) -> "SampledMaster":
    from clinical_scd2.intake.propose.master import master_in_files, master_in_table, table_config
    from clinical_scd2.storage.engines.choose import open_session

    if not located(export).exists():
        config = table_config(export)
        spark = open_session(config, options.home, options.engine)
        return master_in_table(spark, config, located(options.home), snapshot_column)
    if snapshot_column:
        raise InputError("--snapshot-column goes with a table. An export is the whole master on one date.")
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f'"{encoding}" is not an encoding such as "utf-8" or "cp1252".') from None
    return master_in_files(located(export), encoding)


def _engine(options: Settings, config: "Config", master: "SampledMaster") -> dict[str, str]:
    """Return the setting that gives the DAG Sail, if the commands would take that."""
    from clinical_scd2.storage.engines.choose import reasons_against_sail
    from clinical_scd2.storage.warehouse import table_folder

    home, files = located(options.home), [master.newest] if master.newest else []
    is_in_catalog = config.master and not table_folder(home / "warehouse", config.master).exists()
    return {} if is_in_catalog or any(reasons_against_sail(config, home, files)) else {"engine": "sail"}


def _next_steps(options: Settings, path: Path, config: "Config", master: "SampledMaster") -> list[str]:
    """Make the folders for inputs, and return the lines that say what was chosen and what to do next."""
    home = located(options.home)
    at_home = [] if options.home == str(DEFAULT_HOME) else ["--home", options.home]
    scd2 = shlex.join(["scd2", "--config", str(path), *at_home])
    is_lone_file = master.newest and not config.exports
    for folder in (config.inbox_folder(home), *([config.exports_folder(home)] if is_lone_file else [])):
        make_folder(folder)
    dropped = [
        f"  dropped:   {', '.join(config.drop_cols)}",
        "A dropped column is not stored. It looks new in each copy of the master, as the time of an export is, so it",
        "would make a version of every study each time. To keep one, take it out of drop_cols before the first run.",
    ]
    return [
        f"Wrote {path}. Read it before the first run, since the key cannot change after that.",
        *([f"  feed:      {config.feed.format}"] if config.feed else []),
        f"  key:       {', '.join(config.keys)}",
        f"  compared:  {'all columns' if config.compares_all else ', '.join(config.compare_cols)}",
        f"  additive:  {', '.join(config.additive_cols) or 'none'}",
        *([f"  deleted:   the rows that {config.delete_column} flags"] if config.delete_column else []),
        *(dropped if config.drop_cols else []),
        "",
        "Next:",
        f"  {scd2} " + (shlex.join(["load", str(master.newest)]) if is_lone_file else "run"),
        f"  {scd2} report report.html",
        "",
        *(
            [f"Put later exports, each with its date in its name, in {config.exports_folder(home)}"]
            if master.newest
            else []
        ),
        f"Put workbooks, each with its date in its name, in {config.inbox_folder(home)}",
        f"To schedule it, give Airflow {shlex.join([f'SCD2_CONFIG={path.absolute()}', f'SCD2_HOME={home}'])}",
    ]


def _chosen_keys(profile: "Profile", given: Sequence[str] | None) -> list[str]:
    def checked(typed: Sequence[str]) -> list[str]:
        keys = _named_columns(typed, profile)
        if not keys or not profile.unique([keys]):
            raise InputError(
                f"{_listed(keys)} cannot be the key: it is empty in a row, or different rows share it. Name another, "
                "or a further column. For a table of dated snapshots, name the date's column in --snapshot-column."
            )
        return keys

    if given:
        return checked(given)
    possible = profile.possible_keys()
    if len(possible) == 1 and profile.looks_like_key(possible[0]):
        return list(possible[0])
    offered = "; ".join(map(_listed, possible[:_KEYS_OFFERED])) or "no column, and no pair"
    question = f"Which column tells the studies apart? Unique here: {offered}."
    return _asked(
        question,
        "--key COL, once for each column (for a table of dated snapshots, with --snapshot-column COL)",
        possible[0] if possible else (),
        checked,
    )


def _chosen_compared(profile: "Profile", keys: list[str], given: Sequence[str] | None) -> list[str]:
    """Return the columns to compare. With no terminal it is all, which loses nothing and can be narrowed later."""

    def checked(typed: Sequence[str]) -> list[str]:
        if _is_word(typed, profile, "all", "*"):
            return ["*"]
        return [name for name in _named_columns(typed, profile) if name not in keys] or ["*"]

    others = [name for name in profile.types if name not in keys]
    if given or len(others) < 2 or not sys.stdin.isatty():
        return checked(given or ["*"])
    return _asked(f"A change in which columns makes a new version? There are: {_listed(others)}.", "", ["all"], checked)


def _chosen_additive(profile: "Profile", compared: list[str], given: Sequence[str] | None) -> list[str]:
    numbers = [name for name in compared if is_numeric(profile.types[name])]

    def checked(typed: Sequence[str]) -> list[str]:
        names = [] if _is_word(typed, profile, "none") else _named_columns(typed, profile)
        if wrong := [name for name in names if name not in numbers]:
            raise InputError(f'"{wrong[0]}" cannot be additive: it is not a compared column of numbers. Name another.')
        return names

    money = [name for name in profile.money if name in compared]
    fractions = [name for name in numbers if not profile.types[name].endswith("int")]
    if given:
        return checked(given)
    if len(money) == 1 or not (money or fractions):
        return money
    question = f"To which columns do workbooks add their amounts? These hold numbers: {_listed(numbers)}."
    return _asked(question, "--additive COL, once for each column, or with --additive none", money or ["none"], checked)


def _asked(
    question: str, option: str, default: Sequence[str], checked: Callable[[Sequence[str]], list[str]]
) -> list[str]:
    """Ask until `checked` accepts the answer. With no terminal, refuse and name the `option` that answers."""
    if not sys.stdin.isatty():
        raise InputError(f"{question} Answer with {option}; nothing was written.")
    print(printable(question), file=sys.stderr)
    while True:
        answer = typer.prompt("Names, with commas between", printable(", ".join(default)) or None, err=True)
        try:
            return checked([answer])
        except InputError as error:
            print(printable(str(error)), file=sys.stderr)


def _named_columns(typed: Sequence[str], profile: "Profile") -> list[str]:
    """Return the columns that were typed. Each text is one column's name, or several with commas between."""
    from clinical_scd2.intake.propose.master import column_named

    forms = set(map(name_form, profile.types))
    split = (
        [text] if name_form(text) in forms else next(csv.reader([text], skipinitialspace=True), []) for text in typed
    )
    return list(dict.fromkeys(column_named(name, list(profile.types)) for names in split for name in names))


def _is_word(typed: Sequence[str], profile: "Profile", *words: str) -> bool:
    """Tell whether the answer is one of `words`, and not a column of that name."""
    return len(typed) == 1 and typed[0].strip().lower() in words and typed[0] not in profile.types


def _listed(names: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
