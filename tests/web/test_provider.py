"""The login through a real OpenID Connect provider, which npm installs and the test starts on loopback."""

import os
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest

from clinical_scd2.web.app import ROUTES
from clusters.spark_servers import free_port
from tools.laptop.environment import CLONE
from web.month import SIGNATURES, Person, live_a_month, signatures
from web.office import serving

pytestmark = pytest.mark.slow

RIGHTS = {"read": ["auditor@example.org"], "send": ["finance"], "close": ["directors"]}


@pytest.fixture
def url(office):
    """The address of the app, under a path as behind a proxy."""
    if not shutil.which("npm"):
        pytest.skip("needs Node and npm")
    folder, app_port, port = CLONE / ".node_cache", free_port(), free_port()
    if not (folder / "node_modules" / "oidc-provider").is_dir():
        subprocess.run(["npm", "install", "--silent", "--prefix", folder, "oidc-provider@9.16.1"], check=True)
    url = f"http://127.0.0.1:{app_port}/finance"
    office.site.configure(web={"url": url, **RIGHTS}, approval={"above": 500, "approvers": ["directors"]})
    script = shutil.copy(Path(__file__).with_name("provider.mjs"), folder)
    login = {"ISSUER": f"http://127.0.0.1:{port}", "CLIENT_ID": "scd2", "CLIENT_SECRET": "a secret"}
    env = os.environ | {f"SCD2_OIDC_{name}": value for name, value in login.items()} | {"NO_PROXY": "127.0.0.1"}
    with subprocess.Popen(["node", script, str(port), f"{url}/login/callback"], stdout=subprocess.PIPE) as provider:
        try:
            assert b"listening\n" in iter(provider.stdout.readline, b"")
            with serving(office.site.config, office.site.home, env, "--port", str(app_port)):
                yield url
        finally:
            provider.terminate()


def signed_in(url, account):
    client = httpx.Client(
        trust_env=False, follow_redirects=True, headers={"Origin": url.removesuffix("/finance")}, timeout=120
    )
    return client, client.post(client.get(f"{url}/files?q=a").url, data={"account": account})


def test_two_people_live_a_month(office, url, browser, tmp_path):
    people = [Person(browser.new_page()) for _ in range(2)]
    for person, account in zip(people, ("ana", "cfo"), strict=True):
        person.page.goto(f"{url}/")
        person.page.locator("[name=account]").fill(account)
        person.click("Sign in", "form")

    live_a_month(*people, office.master, tmp_path)

    assert signatures(office) == SIGNATURES
    ana = people[0]
    ana.click("Sign out", "header")
    assert ana.page.request.get(f"{url}/", max_redirects=0).status == 302


def test_each_route_for_an_anonymous_visitor_and_each_account(office, url):
    def let_in(client):
        answers = {
            f"{each.method} {each.path}": client.request(each.method, url + each.path, follow_redirects=False)
            for each in ROUTES
        }
        assert all(answer.status_code < 500 for answer in answers.values())
        return {route for route, answer in answers.items() if answer.status_code not in (302, 401, 403)}

    ana, landing = signed_in(url, "ana")
    auditor, cfo, stranger = (signed_in(url, account)[0] for account in ("auditor", "cfo", "stranger"))
    reading = let_in(auditor)

    assert (str(landing.url), landing.status_code) == (f"{url}/files?q=a", 200)
    assert let_in(httpx.Client(trust_env=False)) == let_in(stranger) == set()
    assert {route for route in reading if route.startswith("POST")} == {"POST /approval", "POST /confirm"}
    assert let_in(cfo) - reading == {"POST /close", "POST /reopen"}
    assert len(let_in(ana)) == len(ROUTES) - 2 and "POST /close" not in let_in(ana)
    assert signed_in(url, "unverified")[1].status_code == 403
    assert httpx.get(f"{url}/login/callback?code=x&state=y", trust_env=False).status_code == 400
    office.site.configure(web={"url": url})
    assert let_in(ana) == set()
