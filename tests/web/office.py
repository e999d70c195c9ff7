"""The real app and its real workers, called in this process. A header stands in for the login."""

import html
import re
import subprocess
from contextlib import contextmanager
from datetime import timedelta

from fastapi import Request, Response
from starlette.exceptions import HTTPException
from starlette.testclient import TestClient

from clinical_scd2.web.app import create_app
from clinical_scd2.web.calls import ALL_RIGHTS, Visitor
from clinical_scd2.web.logins import Login, current_config
from support.site import SCD2, TODAY

MONTH_END = TODAY.replace(day=1) - timedelta(days=1)
STUDIES = [("S-1", 1000, "Active"), ("S-2", 2000, "Active"), ("S-3", 3000, "Planned")]
SETTINGS = {"master": None, "baseline_date": MONTH_END - timedelta(days=60), "max_removed_share": 1}
PEOPLE = {
    "nobody": Visitor("nobody"),
    "reader": Visitor("reader", rights=frozenset({"read"})),
    "sender": Visitor("sender", rights=frozenset({"read", "send"})),
    "closer": Visitor("closer", rights=frozenset({"read", "close"})),
    "ana": Visitor("ana", rights=ALL_RIGHTS),
    "cfo": Visitor("cfo", ("directors",), ALL_RIGHTS),
    "ben": Visitor("ben", ("directors",), ALL_RIGHTS),
}


def on(day):
    """Return a day of last month."""
    return MONTH_END.replace(day=day)


def text_of(response):
    """Return what a person reads on a page. No page may name a command."""
    body = re.sub(r"<(style|script)>.*?</\1>", "", response.text, flags=re.DOTALL)
    text = " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())
    assert not re.search(r"scd2 | --[a-z]", text), text
    return text


def confirmation(preview, reason="as agreed"):
    """Return the fields that a preview's form would send."""
    fields = dict(re.findall(r'type="hidden" name="(draft|shown)" value="(\w+)"', preview.text))
    assert len(fields) == 2, text_of(preview)
    return fields | {"reason": reason}


class HeaderLogin(Login):
    def visitor(self, request: Request) -> Visitor:
        if "x-person" not in request.headers:
            raise HTTPException(401)
        return PEOPLE[request.headers["x-person"]]

    async def challenge(self, request):
        return Response(status_code=401)


class Client(TestClient):
    def upload(self, file, rows, path="/send", **fields):
        return self.post(path, files={"file": (file, f"id,budget (add),reason\n{rows}\n".encode())}, data=fields)

    def confirm(self, preview):
        return text_of(self.post("/confirm", data=confirmation(preview)))

    def read(self, path, **fields):
        return text_of(self.get(path, params=fields))


class Office:
    """Three studies that total 6,000, as the master had them on the first of last month."""

    def __init__(self, site, workers):
        self.site, self.workers = site, workers
        site.configure(**SETTINGS)
        self.master(1, STUDIES)
        self.app = create_app(lambda: current_config(site.config), str(site.home), HeaderLogin(), workers=workers)
        self.ana, self.cfo = self.client("ana"), self.client("cfo")

    def client(self, name):
        return Client(self.app, headers={"Sec-Fetch-Site": "same-origin"} | ({"X-Person": name} if name else {}))

    def master(self, day, rows):
        return self.site.dim.load(self.site.export(on(day), rows))

    def budgets(self):
        return {row.id: row.budget for row in self.site.dim.history(as_of=TODAY).collect()}

    def commits(self):
        return self.site.dim.replay().index.commits


@contextmanager
def serving(config, home, env, *options):
    """Runs `scd2 serve`, and yields its process and the address that it prints."""
    command = [SCD2, "--config", str(config), "--home", str(home), "serve", *(options or ("--port", "0"))]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server, re.search(r"http[^\s,]+", server.stdout.readline())[0]
        finally:
            server.terminate()
