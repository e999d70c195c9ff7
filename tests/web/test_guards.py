"""Who may use each route, and what the server refuses before a page is made."""

import asyncio
import os
import subprocess

import httpx
import pytest

from clinical_scd2.web.app import ROUTES
from support.site import Site
from web.office import Office, confirmation, on, serving, text_of

# The routes that need more than the right to read, written down apart from the app's own list.
NEEDS = dict.fromkeys(
    ["POST /send", "POST /type", "POST /questions", "GET /rekey", "POST /rekey", "POST /correct", "POST /retract"],
    "sender",
) | {"POST /close": "closer", "POST /reopen": "closer", "POST /approval": "an approver"}
HOSTILE = "<img src=x onerror=alert(1)>{{ 6*7 }}'\""


@pytest.fixture(scope="module")
def office(spark, workers, tmp_path_factory):
    return Office(Site(spark, tmp_path_factory.mktemp("home")), workers)


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: f"{route.method} {route.path}")
def test_each_route_for_an_anonymous_visitor_and_each_role(office, route):
    def outcome(name):
        status = office.client(name).request(route.method, route.path, follow_redirects=False).status_code
        return status if status in (401, 403) or status >= 500 else "let in"

    needs = NEEDS.get(f"{route.method} {route.path}")
    roles = {name: "let in" if needs in (None, name) else 403 for name in ("reader", "sender", "closer")}
    expected = {None: 401, "nobody": 403, **roles, "cfo": "let in"}

    assert {name: outcome(name) for name in expected} == expected


@pytest.mark.parametrize("path", ["/docs", "/openapi.json", "/static/app.css", "/files/"])
def test_nothing_else_is_served(office, path):
    assert [office.client(name).get(path).status_code for name in (None, "cfo")] == [401, 404]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://testserver:8001"}, 403),
        ({"Origin": "http://testserver", "Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Origin": "http://testserver"}, 303),
    ],
)
def test_a_write_needs_the_same_origin(office, headers, status):
    client = office.client("ana")
    del client.headers["Sec-Fetch-Site"]

    assert client.post("/close", data={"day": on(2)}, headers=headers, follow_redirects=False).status_code == status


@pytest.mark.parametrize(
    ("person", "path", "headers", "status", "megabytes_read"),
    [
        (None, "/send", {}, 401, 0),
        ("reader", "/send", {}, 403, 0),
        ("ana", "/send", {"content-length": "60000000"}, 413, 0),
        ("ana", "/send", {}, 413, 51),
        ("ana", "/confirm", {"content-length": "2000000"}, 413, 0),
    ],
)
def test_a_body_is_read_only_after_the_login_and_only_up_to_the_limit(
    office, person, path, headers, status, megabytes_read
):
    read = []

    async def endless():
        yield b'--x\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\n'
        while True:
            read.append(1)
            yield b"0" * 2**20

    async def post():
        own = dict(office.client(person).headers) | {"content-type": "multipart/form-data; boundary=x"}
        async with httpx.AsyncClient(transport=httpx.ASGITransport(office.app), base_url="http://testserver") as client:
            return await client.post(path, content=endless(), headers=own | headers)

    assert (asyncio.run(post()).status_code, len(read)) == (status, megabytes_read)


@pytest.mark.parametrize("name", ["../../a.csv", "/tmp/a.csv", ".a.csv", "a\u202e.csv", "a" * 300 + ".csv"])
def test_a_name_from_the_browser_never_becomes_a_path(office, name):
    assert "cannot be the name of a workbook" in text_of(office.ana.upload(name, "S-1,5,x"))


def test_ids_from_the_browser_are_only_looked_up(office):
    for path, field in [("/preview", "draft"), ("/download", "save"), ("/file", "name"), ("/approval", "id")]:
        assert office.ana.get(path, params={field: "../x' OR '1'='1"}).status_code == 404


def test_a_draft_is_its_authors_alone(office):
    preview = office.ana.upload("own.csv", "S-1,5,x")

    assert office.cfo.get(str(preview.url)).status_code == 404
    assert office.cfo.post("/confirm", data=confirmation(preview)).status_code == 404


def test_users_text_stays_text_under_a_strict_policy(office):
    name, quoted = "<b onclick=x>é.csv", HOSTILE.replace('"', '""')
    preview = office.ana.upload(name, f'S-2,5,"{quoted}"')
    office.ana.confirm(preview)
    pages = [preview, office.ana.get("/file", params={"name": name}), office.ana.get("/files", params={"q": HOSTILE})]
    download = office.ana.get("/download", params={"save": office.commits()[-1].workbooks[0].id})

    assert all(HOSTILE in text_of(page) for page in pages[:2])
    for page in [*pages, office.ana.get("/"), office.client(None).get("/")]:
        assert "<img" not in page.text and "<b onclick" not in page.text
        policy = page.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy and "frame-ancestors 'none'" in policy
    assert download.headers["content-disposition"] == "attachment; filename*=UTF-8''%3Cb%20onclick%3Dx%3E%C3%A9.csv"
    assert download.content.endswith(f'"{quoted}"\n'.encode())


def test_the_printed_link_is_the_only_way_in(office):
    with (
        serving(office.site.config, office.site.home, os.environ) as (_, link),
        httpx.Client(trust_env=False) as client,
    ):
        url = link.partition("/?")[0]
        assert url.startswith("http://127.0.0.1:")
        assert [client.get(each).status_code for each in (url, f"{url}/?token=é", link[:-1])] == [401] * 3
        entered = client.get(link)
        assert (entered.headers["location"], "HttpOnly" in entered.headers["set-cookie"]) == ("/", True)
        assert client.get(f"{url}/approvals").status_code == 200


@pytest.mark.parametrize(
    ("options", "env", "message"),
    [
        (["--host", "0.0.0.0"], {}, "listens only on 127.0.0.1"),
        ([], {"SCD2_OIDC_CLIENT_ID": "a"}, "needs SCD2_OIDC_ISSUER"),
        ([], {"SCD2_OIDC_CLIENT_ID": "a", "SCD2_OIDC_ISSUER": "http://127.0.0.1:1"}, "needs url under [web]"),
    ],
)
def test_a_server_that_would_be_open_does_not_start(office, options, env, message):
    command = office.site.command("serve", "--port", "0", *options)

    done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True, timeout=120)

    assert (done.returncode, message in done.stderr) == (2, True)
