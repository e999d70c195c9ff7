"""The Airflow DAGs of each TOML file that SCD2_CONFIG names."""

import os

from clinical_scd2.shipped import DEFAULT_CONFIG, DEFAULT_HOME
from clinical_scd2_airflow.dag import scd2_dags

config = os.environ.get("SCD2_CONFIG") or DEFAULT_CONFIG
home = os.environ.get("SCD2_HOME") or DEFAULT_HOME

globals().update({dag.dag_id: dag for dag in scd2_dags(config, home)})
