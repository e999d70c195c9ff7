"""Stands in for an engine that has not been started, so that a run with nothing new can end without one."""

from typing import Any, NoReturn

from clinical_scd2.storage.engines.base import SAIL_CAN


class EngineNeeded(BaseException):
    """There is more to do than to read files and logs. No handler of ordinary errors may catch this."""


class _Absent:
    name = "none"
    can = SAIL_CAN._replace(spell_any_type=True)  # it spells nothing, so no type is beyond it

    def prepare(self, names: str) -> None:
        """Do nothing, since there is no session."""

    def __getattr__(self, name: str) -> NoReturn:
        raise EngineNeeded


NO_ENGINE: Any = _Absent()  # it is both a session and an engine
