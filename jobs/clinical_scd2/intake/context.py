"""The commit that a run is putting together, with what it refused on the way."""

import datetime as dt
import getpass
import os
from collections.abc import Iterable, Mapping, Sequence

from pyspark.sql import DataFrame

from clinical_scd2.core.errors import Problem, refusal
from clinical_scd2.core.text import name_form
from clinical_scd2.frames.joins import union_all
from clinical_scd2.intake.request import Request
from clinical_scd2.ledger.manifest import Manifest
from clinical_scd2.ledger.pending import Pending
from clinical_scd2.ledger.records import Commit
from clinical_scd2.ledger.store import Store
from clinical_scd2.storage.workspace import Workspace
from clinical_scd2.version import __version__


class Draft:
    def __init__(
        self, store: Store, workspace: Workspace, base: Manifest, request: Request, barred: Mapping[str, Problem]
    ) -> None:
        self.store = store
        self.spec = store.spec
        self.workspace = workspace
        self.base = base
        self.request = request
        self.barred = barred  # inputs by name that a trial replay found to overflow a column
        self.pending = Pending()
        self.refusals: list[str] = []
        self.notes: list[str] = []
        last = base.commits[-1] if base.commits else None
        self.commit = Commit(
            sequence=base.sequence + 1,
            at=dt.datetime.now(dt.UTC),
            by=request.by or _user(store),
            command=request.command,
            run_id=request.run_id,
            package_version=__version__,
            config=self.spec.model_dump(mode="json", exclude={"airflow"}),
            baseline=last.baseline if last else self.spec.baseline_date,
            first_run=last.first_run if last else None,
            last_run=last.last_run if last else None,
        )
        self.today = self.spec.day_of(self.commit.at)

    @property
    def manifest(self) -> Manifest:
        return self.base.plus(self.commit)

    @property
    def has_news(self) -> bool:
        return bool(self.commit.states or self.commit.workbooks or self.commit.retractions or self.commit.skipped)

    def rows(self) -> DataFrame:
        """The ledger's rows as they will be."""
        return union_all([self.store.ledger.rows(), *self.pending.frames(self.store, self.workspace)])

    def refuse(self, name: str, problems: Sequence[Problem]) -> None:
        self.refusals.append(str(refusal(name, problems)))

    def date_fault(self, day: dt.date) -> str | None:
        """Why no input may be dated `day`."""
        if day > self.today:
            return f"{day} is in the future (today is {self.today} in {self.spec.timezone}). Correct the date, or wait."
        if self.commit.baseline and day <= self.commit.baseline:
            return (
                f"{day} is not after the baseline, {self.commit.baseline}. Correct the date, "
                "or set an earlier baseline_date in the configuration and run `scd2 rebuild`."
            )
        return None

    def spelled(self, names: Iterable[str]) -> list[str]:
        """Column names as the ledger or the configuration already spells them."""
        known = [
            *(name for content in self.base.contents.values() for name in content.columns),
            *self.spec.named_columns,
        ]
        by_form = {name_form(name): name for name in reversed(known)}
        given = list(names)
        usual = [name if name in known else by_form.get(name_form(name), name) for name in given]
        return [new if usual.count(new) == 1 else old for old, new in zip(given, usual, strict=True)]


def _user(store: Store) -> str:
    """In a catalog the session knows who is writing. A local one only knows the login."""
    if store.tables.warehouse is None:
        return str(store.spark.sql("SELECT current_user()").collect()[0][0])
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()}"
