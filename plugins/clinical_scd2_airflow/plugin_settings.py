"""Whether the web app is switched on in this Airflow, and where it then is."""

import os

from airflow.sdk import conf

from clinical_scd2.config.dimension import Config

URL_PREFIX = "/scd2"


def is_web_on() -> bool:
    return os.environ.get("SCD2_WEB", "").lower() in ("1", "true", "yes")


def with_web_url(config: Config) -> Config:
    """Give a dimension that names no address of the web app the one in Airflow, for the links in logs and notices."""
    base = conf.get("api", "base_url", fallback="") or ""
    if not is_web_on() or "://" not in base:
        return config
    return config.served_at(f"{base.rstrip('/')}{URL_PREFIX}/{config.name}")
