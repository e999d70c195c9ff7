"""The package as users get it, from a wheel or a git URL, in an environment of its own. These tests download."""

import subprocess
import sys

import httpx
import pytest

from installs.environments import EXTRAS, outside, run, uv
from support.mail import mail_server
from tools.laptop.environment import CLONE

pytestmark = pytest.mark.slow

# What each extra is for. One environment takes them in this order, since removing a pyspark would break the other.
NEEDED = {
    "s3": "s3fs",
    "notify": "apprise",
    "postgres": "psycopg2, asyncpg",
    "web": "clinical_scd2.web.app, authlib.integrations.starlette_client, uvicorn",
    "airflow": "clinical_scd2_airflow.dag, clinical_scd2_airflow.plugin",
    "databricks": "clinical_scd2_airflow.operators.databricks",
    "connect": "clinical_scd2_airflow.operators.connect",
    "spark-submit": "clinical_scd2_airflow.operators.spark_submit, clinical_scd2.job.task",
    "local": "py4j, pysail, clinical_scd2.dimension",
}
WITH_THE_DEMO = {"sail"}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """Return the address of a built wheel, and that of the clone's last commit."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder)
    commit = run("git", "rev-parse", "HEAD").stdout.strip()
    return {"wheel": next(folder.glob("*.whl")).as_uri(), "git": f"git+{CLONE.as_uri()}@{commit}"}


@pytest.fixture
def install(tmp_path):
    """Return a function that leaves a new environment with just these extras, and returns its `bin`."""
    uv("venv", "--python", sys.executable, tmp_path / "venv")

    def install(source, extras):
        uv("pip", "install", "--exact", "--python", tmp_path / "venv", f"clinical-scd2[{extras}] @ {source}")
        return tmp_path / "venv" / "bin"

    return install


def test_each_extra_alone_brings_what_it_is_for(sources, install, tmp_path):
    assert NEEDED.keys() | WITH_THE_DEMO == EXTRAS
    for extra, modules in NEEDED.items():
        python = install(sources["wheel"], extra) / "python"
        run(python, "-c", f"import {modules}", cwd=tmp_path, AIRFLOW_HOME=str(tmp_path / "airflow"))


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_a_notice_and_the_web_app(sources, install, tmp_path, source):
    scd2 = [install(sources[source], "sail") / "scd2", "--home", "scd2-demo"]
    assert "SRN-1003" in run(scd2[0], "demo", cwd=tmp_path).stdout

    install(sources[source], "sail,web")
    (tmp_path / "scd2-demo" / "inbox" / "clinical_study" / "undated.csv").write_text("study_roll_number\n")
    with mail_server() as mailbox:
        refused = subprocess.run([*scd2, "run"], cwd=tmp_path, env=outside(SCD2_NOTIFY=mailbox.url))
    assert (refused.returncode, [title for title, _ in mailbox.mails]) == (2, ["clinical_study: 1 input was refused"])

    serve = [*scd2, "serve", "--port", "0"]
    with subprocess.Popen(serve, cwd=tmp_path, env=outside(), stdout=subprocess.PIPE, text=True) as server:
        try:
            link = httpx.URL(server.stdout.readline().split()[-1])
            with httpx.Client(trust_env=False, timeout=120, follow_redirects=True) as browser:
                overview, files = (browser.get(url).raise_for_status().text for url in (link, link.join("/files")))
        finally:
            server.terminate()
    assert "undated.csv" in files
    for name in ("app.css", "app.js"):
        assert (CLONE / "jobs" / "clinical_scd2" / "web" / "static" / name).read_text("utf-8") in overview
