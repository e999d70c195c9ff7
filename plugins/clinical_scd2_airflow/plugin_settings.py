"""Whether the web app is switched on in this Airflow, and where it then is."""

import os
from urllib.parse import urlsplit

from airflow.sdk import conf

from clinical_scd2.config.dimension import Config

URL_PREFIX = "/scd2"


def is_web_on() -> bool:
    return os.environ.get("SCD2_WEB", "").lower() in ("1", "true", "yes")


def airflow_path() -> str:
    """Return the path under which Airflow is served, which is empty at the root of its host."""
    return urlsplit(_base_url()).path


def with_web_url(config: Config) -> Config:
    """Give a dimension that names no address of the web app the one in Airflow, for the links in logs and notices."""
    if not is_web_on() or "://" not in _base_url():
        return config
    return config.served_at(f"{_base_url()}{URL_PREFIX}/{config.name}")


def _base_url() -> str:
    return (conf.get("api", "base_url", fallback="") or "").rstrip("/")
