"""The web app inside Airflow's API server: one for each dimension, behind Airflow's login and its rights on the DAG."""

import os
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
from airflow.api_fastapi.core_api.security import GetUserDep, requires_access_dag
from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.exceptions import HTTPException

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.location import address
from clinical_scd2.shipped import DEFAULT_CONFIG, DEFAULT_HOME
from clinical_scd2.web.app import Workers, add_safe_headers, create_app
from clinical_scd2.web.calls import ALL_RIGHTS, Visitor
from clinical_scd2.web.layout import message_page
from clinical_scd2.web.logins import Login, base_of, current_config
from clinical_scd2.web.worker import Worker
from clinical_scd2_airflow.dimensions import config_files, job_home, main_dag_id
from clinical_scd2_airflow.plugin_settings import airflow_path, with_web_url


class AirflowLogin(Login):
    """Whoever may read a dimension's DAG may read its pages, and whoever may trigger it may write."""

    is_framed = True

    def __init__(self, dag_id: str = "") -> None:
        self._dag_id = dag_id

    def visitor(self, request: Request, user: GetUserDep) -> Visitor:
        def may(method: Any, entity: DagAccessEntity | None = None) -> bool:
            try:
                requires_access_dag(method, entity, self._dag_id)(request, user)
            except HTTPException:
                return False
            return True

        rights = (
            (ALL_RIGHTS if may("POST", DagAccessEntity.RUN) else frozenset({"read"})) if may("GET") else frozenset()
        )
        # This is the name that Airflow gives a run which the user triggers, so both ways know them as one person.
        return Visitor(user.get_name(), rights=rights)  # type: ignore[arg-type]

    async def challenge(self, request: Request) -> Response:
        sign_in = f"{airflow_path()}/api/v2/auth/login?next={quote(base_of(request))}/"
        if request.method == "GET" and request.headers.get("sec-fetch-mode") == "navigate":
            return RedirectResponse(sign_in, 303)
        return HTMLResponse(message_page("Sign in to Airflow", "Nothing was done.", [(sign_in, "Sign in")]), 401)


def all_dimensions_app() -> FastAPI:
    """Return an app with each dimension of SCD2_CONFIG under its name, and a first page that leads to them."""
    home, workers = os.environ.get("SCD2_HOME") or DEFAULT_HOME, Workers(Worker(), Worker())
    files = config_files(Path(os.environ.get("SCD2_CONFIG") or DEFAULT_CONFIG))
    logins: dict[str, AirflowLogin] = {}

    async def challenge(request: Request, _: Exception) -> Response:
        return await AirflowLogin().challenge(request)

    root = FastAPI(openapi_url=None, exception_handlers={401: challenge})
    for file in files:
        config = current_config(file)
        login = logins[config.name] = AirflowLogin(main_dag_id(config))

        def read_config(file: Path = file) -> Config:
            return with_web_url(current_config(file))

        root.mount(f"/{config.name}", create_app(read_config, address(job_home(config, home)), login, workers=workers))

    def readable(request: Request, user: GetUserDep) -> list[str]:
        return [name for name, login in logins.items() if login.visitor(request, user).rights]

    @root.get("/")
    def choose(request: Request, names: Annotated[list[str], Depends(readable)]) -> Response:
        links = [(f"{base_of(request)}/{name}/", name) for name in names]
        if len(links) == 1:
            return RedirectResponse(links[0][0], 303)
        text = "Each has its own figures." if links else "You may not read the DAG of any."
        page = HTMLResponse(message_page("Choose a dimension", text, links), 200 if links else 403)
        return add_safe_headers(page, is_framed=True)

    return root
