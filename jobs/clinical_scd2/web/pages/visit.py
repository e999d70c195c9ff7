"""Holds what every page needs: who asks, what they typed, and the ledger as it stands."""

import datetime as dt
import os
from collections.abc import Callable, Sequence
from functools import cached_property
from math import ceil
from typing import Any, Generic, NamedTuple, TypeVar
from urllib.parse import urlencode

from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.core.location import located
from clinical_scd2.dimension import Dimension
from clinical_scd2.ledger.index import LedgerIndex
from clinical_scd2.ledger.store import Store, naming_damage
from clinical_scd2.queries.published import Published
from clinical_scd2.queries.status import Status, status
from clinical_scd2.rules.answers import shown_questions
from clinical_scd2.rules.question import Question
from clinical_scd2.storage.engines.choose import open_session
from clinical_scd2.storage.warehouse import has_history, warehouse_of
from clinical_scd2.web.calls import PageCall, PageResult, Right
from clinical_scd2.web.layout import templates
from clinical_scd2.web.pages.words import Spelling

Item = TypeVar("Item")
PAGE_SIZE = 50
_MOST_KEPT = 32


class NoPageError(Scd2Error):
    """There is nothing to show, for a reason that a visitor can understand."""

    def __init__(self, status: int, title: str, text: str) -> None:
        super().__init__(text)
        self.status, self.title = status, title


class LedgerView:
    """The ledger at one version, with the results of the queries that pages have made of it."""

    def __init__(self, store: Store, stamp: object) -> None:
        self.stamp, self._store = stamp, store
        with naming_damage(store):
            self.records = store.records()
        self._kept: dict[object, Any] = {}

    @cached_property
    def published(self) -> Published:
        return Published.read(self._store, self.records)

    @cached_property
    def open_questions(self) -> list[Question]:
        """Return the open questions, with the largest first."""
        cells = self.published.replay.replayed_cells()
        asked = [question for cell, result in cells for question in shown_questions(cell, result, only_open=True)]
        return sorted(asked, key=lambda each: (-abs(each.amount), each.date, each.keys, each.id))

    def kept(self, key: object, query: Callable[[], Item]) -> Item:
        if key not in self._kept:
            self._kept = dict(list(self._kept.items())[-_MOST_KEPT:]) | {key: query()}
        return self._kept[key]


_views: dict[tuple[str, str], LedgerView] = {}  # by home and history


def forget_views() -> None:
    _views.clear()


class Paged(NamedTuple, Generic[Item]):
    """One page of a list. `first` counts from 1."""

    items: Sequence[Item]
    first: int
    total: int
    previous: str | None
    next: str | None


class Visit:
    """One call of a page."""

    def __init__(self, call: PageCall) -> None:
        self.call, self.config, self.visitor = call, call.config, call.visitor
        self.today = self.config.day_of(dt.datetime.now(dt.UTC))

    @cached_property
    def store(self) -> Store:
        config, home = self.config, located(self.call.home)
        has_session = "SPARK_REMOTE" in os.environ or "DATABRICKS_RUNTIME_VERSION" in os.environ
        if not has_session and (config.airflow.engine == "databricks" or warehouse_of(config, home) is None):
            text = f"{config.history} is in a catalog, which only the DAG's tasks can open. Use the DAG's trigger form."
            raise NoPageError(503, "This server cannot reach the tables", text)
        if not has_session and not has_history(config, home):
            raise self._no_history()
        return Store(open_session(config, home, self.call.engine), config, home)

    @cached_property
    def view(self) -> LedgerView:
        """Return the ledger as it stands. It is read again only after a write, or a change of the day or a setting."""
        store, key = self.store, (self.call.home, self.config.history)
        if not store.tables.exists(self.config.ledger):
            raise self._no_history()
        stamp = store.tables.commits(self.config.ledger, newest=1), self.today, self.config, store.spark
        if key not in _views or _views[key].stamp != stamp:
            _views[key] = LedgerView(store, stamp)
        return _views[key]

    @property
    def index(self) -> LedgerIndex:
        return self.view.records.index

    @property
    def dimension(self) -> Dimension:
        return Dimension(self.config, self.store.home, self.store.spark, user=self.visitor.name)

    @cached_property
    def status(self) -> Status:
        return status(self.view.records, self.config, self.store.home, dt.datetime.now(dt.UTC))

    def may(self, right: Right) -> bool:
        return right in self.visitor.rights

    def text(self, name: str) -> str:
        return next(iter(self.call.fields.get(name, ())), "").strip()

    def day(self, name: str, default: dt.date | None = None) -> dt.date:
        if not (text := self.text(name)) and default:
            return default
        try:
            if 1900 <= (day := dt.date.fromisoformat(text)).year < 9999:
                return day
        except ValueError:
            pass
        raise NoPageError(400, "That is not a day", "Go back, and pick one from the calendar.")

    def link(self, path: str, **fields: object) -> str:
        return self.call.base + _address(path, fields)

    def paged(self, items: Sequence[Item], path: str, size: int = PAGE_SIZE, **kept: object) -> Paged[Item]:
        """Return the page of a list that the address names. Its links have the fields `kept` or else its own."""
        last, typed = max(1, ceil(len(items) / size)), self.text("page")
        number = min(max(1, int(typed)), last) if typed.isdecimal() and len(typed) < 10 else 1
        fields: dict[str, object] = kept or {name: self.text(name) for name in self.call.fields}
        previous, following = (
            self.call.base + _address(path, fields | {"page": other}) if 1 <= other <= last else None
            for other in (number - 1, number + 1)
        )
        start = (number - 1) * size
        return Paged(items[start : start + size], start + 1, len(items), previous, following)

    def page(self, template: str, status: int = 200, **values: object) -> PageResult:
        spell = Spelling(self.config, self.index)
        text = templates().get_template(template).render(visit=self, link=self.link, spell=spell, **values)
        return PageResult(text.encode(errors="replace"), status)

    def redirect(self, path: str, **fields: object) -> PageResult:
        return PageResult(location=_address(path, fields))

    def _no_history(self) -> NoPageError:
        text = (
            f"No run has taken in the master of {self.config.name} yet. "
            "If one has, then this server cannot reach its tables. Tell whoever runs this service."
        )
        return NoPageError(503, "There is no history here", text)


def attachment(name: str, data: bytes) -> PageResult:
    return PageResult(data, media_type="application/octet-stream", file_name=name)


def _address(path: str, fields: dict[str, object]) -> str:
    query = urlencode({name: value for name, value in fields.items() if value})
    return f"{path}?{query}" if query else path
