"""The `scd2` command, run inside the test's process."""

import json
import signal
import sys
from decimal import Decimal
from typing import NamedTuple

import pytest

from clinical_scd2.cli.app import main


class Ended(NamedTuple):
    code: int
    out: str
    err: str


class Command:
    def __init__(self, site, monkeypatch, capsys):
        self._site, self._monkeypatch, self._capsys = site, monkeypatch, capsys

    def __call__(self, *arguments):
        self._monkeypatch.setattr(sys, "argv", self._site.command(*arguments))
        handler = signal.getsignal(signal.SIGINT)
        try:
            with pytest.raises(SystemExit) as ended:
                main()
        finally:
            signal.signal(signal.SIGINT, handler)
        return Ended(ended.value.code, *self._capsys.readouterr())

    def records(self, *arguments):
        ended = self(*arguments, "--format", "json")
        assert ended.code == 0, ended.err
        return json.loads(ended.out, parse_float=Decimal)
