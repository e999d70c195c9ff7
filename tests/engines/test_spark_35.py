"""A store goes from Spark 3.5 to the newer engines as it is."""

import subprocess
from decimal import Decimal

import pytest

from support.site import OPEN, Site, april
from support.spark35 import python35

pytestmark = [pytest.mark.slow, pytest.mark.sail_only]
ON_SPARK_35 = """
import sys
from clinical_scd2 import Dimension, local_session
spark = local_session()
assert spark.version.startswith("3.5")
dimension = Dimension.open(sys.argv[1], sys.argv[2], spark)
dimension.load(sys.argv[3])
dimension.run()
"""


def test_what_spark_35_wrote_is_verified_and_carried_on(engines, tmp_path):
    settings = {"types": {"budget": "decimal(20,8)"}, "gold": "p.gold", "log": "p.log"}
    studies = [("S-1", 100, "A"), ("S-2", 0, "A")]
    site = Site(engines.use("sail"), tmp_path, **settings)
    site.workbook("a_2026-04-05.csv", ("id", "budget"), ("S-1", 10))
    subprocess.run([python35(), "-c", ON_SPARK_35, site.config, site.home, site.export(april(1), studies)], check=True)
    assert {row[0] for row in site.table("p.log").where("id = 'S-2'").select("new_value").collect()} == {
        "A",
        "0.00000000",
    }

    site = Site(engines.use("spark"), tmp_path, **settings)
    commits = site.commits()
    site.dim.verify()
    site.dim.run()
    assert site.commits() == commits
    site.dim.load(site.export(april(9), [*studies, ("S-3", 1, "A")]))
    assert site.table("p.history_ledger").where("kind = 'master'").count() == 3  # equal digests: only S-3 is new
    assert site.history("id", "budget")[:2] == [("S-1", 100, "01-01", "04-05"), ("S-1", Decimal(110), "04-05", OPEN)]
