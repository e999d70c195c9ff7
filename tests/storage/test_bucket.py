"""Object storage, on a real S3 server."""

import io
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from unittest import mock

import pyarrow.parquet as pq
import pytest

from clinical_scd2 import Dimension, InputError, Scd2Error
from clinical_scd2.core.location import entries, located, remove_folder
from clinical_scd2.ledger import backup
from clinical_scd2.storage import lock
from support.bucket import KEY, SECRET, free_port, s3_server
from support.site import SCD2, SETTINGS, april, toml_value, write_rows

slow = pytest.mark.slow


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")):
        yield located("s3://lake")


@pytest.fixture
def short_lease(monkeypatch):
    monkeypatch.setattr(lock, "LEASE_SECONDS", 4)


@pytest.mark.parametrize("url", ["s3://key:hidden@lake/home", "https://host/lake?sig=hidden"])
def test_credentials_in_an_address_are_refused_and_not_repeated(url):
    with pytest.raises(InputError, match="environment") as found:
        located(url)
    assert "hidden" not in str(found.value)


@slow
def test_the_lease_lets_one_in_at_a_time(lake, short_lease):
    counter = lake / "counter"
    counter.write_text("0")

    def count(seconds):
        with lock.Lock(lake / "turns"):
            seen = int(counter.read_text())
            time.sleep(seconds)
            counter.write_text(str(seen + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, [5, *[0.02] * 11]))  # the first outlasts a lease that nobody renews
    assert (counter.read_text(), len(entries(lake / "turns"))) == ("12", 1)


@slow
def test_a_killed_holder_is_outwaited_and_a_stalled_one_stops_writing(lake, short_lease, monkeypatch):
    script = """
import os
from clinical_scd2.core.location import located
from clinical_scd2.storage.lock import Lock
with Lock(located("s3://lake/killed")):
    os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    held = lock.Lock(lake / "killed")
    with held:
        held.check()
        later = time.time() + 3
        monkeypatch.setattr(lock.time, "time", lambda: later)
        with pytest.raises(Scd2Error, match="could not be renewed"):
            held.check()


@slow
@pytest.mark.parametrize("fault", ["forbidden", "down", "no bucket"])
def test_a_bucket_that_cannot_be_listed_is_never_empty(lake, monkeypatch, fault):
    assert entries(lake / "nothing" / "here") == []
    if fault == "forbidden":
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    elif fault == "down":
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    type(lake.fs).clear_instance_cache()
    try:
        with pytest.raises(Scd2Error, match="Cannot list s3://"):
            entries(located("s3://pond/inbox" if fault == "no bucket" else "s3://lake/inbox"))
    finally:
        type(lake.fs).clear_instance_cache()


@slow
def test_a_role_that_may_list_only_its_own_prefix_finds_an_absent_folder_empty(lake, monkeypatch):
    import botocore.session

    own_prefix = {"StringLike": {"s3:prefix": ["finance/*"]}}
    allowed = [
        {"Effect": "Allow", "Action": ["s3:ListBucket"], "Resource": ["arn:aws:s3:::lake"], "Condition": own_prefix},
        {"Effect": "Allow", "Action": ["s3:*Object"], "Resource": ["arn:aws:s3:::lake/finance/*"]},
    ]
    sts = botocore.session.Session().create_client("sts", endpoint_url=os.environ["AWS_ENDPOINT_URL"])
    policy = json.dumps({"Version": "2012-10-17", "Statement": allowed})
    role = sts.assume_role(RoleArn="arn:aws:iam::0:role/finance", RoleSessionName="test", Policy=policy)["Credentials"]
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", role["AccessKeyId"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", role["SecretAccessKey"])
    monkeypatch.setenv("AWS_SESSION_TOKEN", role["SessionToken"])
    type(lake.fs).clear_instance_cache()
    try:
        with lock.Lock(located("s3://lake/finance/scd2/lock")):
            assert entries(located("s3://lake/finance/scd2/absent")) == []
        with pytest.raises(Scd2Error, match="Cannot list"):
            entries(located("s3://lake/others"))
    finally:
        type(lake.fs).clear_instance_cache()


@slow
def test_the_inbox_and_outbox_may_be_in_a_bucket(lake, site, monkeypatch):
    site.dim.load(site.export(april(1), [("S-1", 100, "A")]))
    site.configure(inbox="s3://lake/in box", outbox="s3://lake/out")
    (lake / "in box" / "a_2026-04-05.csv").write_text("id,budget\nS-1,10\n")
    site.dim.run()
    assert [row[1] for row in site.history()] == [100, 110]
    assert ["accepted" in each.name for each in entries(lake / "out")] == [True]
    for inbox in ("s3://lake/mistyped", "s3://pond/in box"):
        site.configure(inbox=inbox)
        with pytest.raises(Scd2Error, match=inbox):
            site.dim.run()


def back_up_and_restore(config, home, folder):
    """Back up while a run goes on, lose the tables and restore them. One process does it all, and so one JVM."""
    dim, rows_of = Dimension.open(config, home), backup._rows_of

    def budgets():
        return sorted(row.budget for row in dim.history().collect())

    seen = [budgets()]
    (dim.home / "inbox/study/b_2026-04-10.csv").write_text("id,budget\nS-1,7\n")
    with mock.patch.object(backup, "_rows_of", lambda *given: dim.run() and rows_of(*given)):
        dim.backup(folder)
    seen.append(budgets())
    remove_folder(dim.home / "warehouse")
    assert entries(dim.home / "warehouse") == []
    print(dim.restore(folder))
    dim.verify()
    seen.append(budgets())
    print(dim.run())
    return [*seen, budgets()]


@slow
def test_two_runs_at_once_add_the_money_once_and_a_backup_leaves_a_run_out_whole(lake, tmp_path, monkeypatch, capfd):
    home, config = lake / "my home", tmp_path / "study.toml"
    config.write_text("\n".join(f"{name} = {toml_value(value)}" for name, value in SETTINGS.items()))
    monkeypatch.chdir(tmp_path)
    printed = []

    def scd2(*arguments):
        command = [SCD2, "--config", str(config), "--home", str(home), *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        printed.append(done.stdout + done.stderr)
        return done.stdout

    scd2("load", write_rows(tmp_path / "m_2026-04-01.csv", [("id", "budget", "status"), ("S-1", 100, "A")]))
    (home / "inbox/study/a_2026-04-05.csv").write_text("id,budget\nS-1,10\n")
    with ThreadPoolExecutor(2) as pool:
        assert sum("Nothing new" in output for output in pool.map(scd2, ["run", "run"])) == 1
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as process:
        seen = process.submit(back_up_and_restore, config, str(home), str(lake / "backups")).result()
    assert seen == [[100, 110], [100, 110, 117], [100, 110], [100, 110, 117]]

    printed += capfd.readouterr()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m_2026-04-01.csv", "study.toml"]
    for name in home.fs.find(home.path):
        content = home.fs.cat_file(name)
        printed.append(str(pq.read_table(io.BytesIO(content)).to_pylist() if name.endswith(".parquet") else content))
    assert not any(SECRET in text or KEY in text for text in printed)
