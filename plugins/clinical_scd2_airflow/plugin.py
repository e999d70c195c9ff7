"""Puts the web app in Airflow's menu if SCD2_WEB is set. Every Airflow process loads this, so it imports little."""

from functools import cached_property
from typing import Any

from airflow.plugins_manager import AirflowPlugin

from clinical_scd2_airflow.plugin_settings import URL_PREFIX, airflow_path, is_web_on


class LazyApp:
    """An ASGI app that is built at its first request, and so only in the API server."""

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        await self._app(scope, receive, send)

    @cached_property
    def _app(self) -> Any:
        from clinical_scd2_airflow.web import all_dimensions_app

        return all_dimensions_app()


def _menu_item() -> dict[str, str]:
    return {"name": "Finance", "href": f"{airflow_path()}{URL_PREFIX}/", "url_route": "scd2", "destination": "nav"}


class WebPlugin(AirflowPlugin):
    name = "clinical_scd2"
    fastapi_apps = [{"name": "clinical-scd2", "app": LazyApp(), "url_prefix": URL_PREFIX}] if is_web_on() else []
    external_views = [_menu_item()] if is_web_on() else []
