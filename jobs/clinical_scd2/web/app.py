"""Builds the ASGI app: its routes, the right that each needs, and the checks that come before a body is read."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Annotated, Any, NamedTuple
from urllib.parse import quote

from fastapi import Depends, FastAPI, Request, Response
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.errors import Scd2Error
from clinical_scd2.readers.files import MAX_FILE_MB
from clinical_scd2.web.calls import PageCall, PageResult, Right, Upload, Visitor
from clinical_scd2.web.layout import CONTENT_POLICY, message_page
from clinical_scd2.web.logins import Login, base_of, require_same_origin
from clinical_scd2.web.worker import Worker

log = logging.getLogger(__name__)
_FORM_BYTES = 2**20
_MOST_FIELDS = 1000


class PageRoute(NamedTuple):
    method: str
    path: str
    page: str
    right: Right = "read"
    is_slow: bool = False  # it has a worker of its own, so that the other pages never wait for it
    takes_file: bool = False


ROUTES = (
    PageRoute("GET", "/", "overview.show"),
    PageRoute("GET", "/report", "overview.report", is_slow=True),
    PageRoute("GET", "/send", "send.show"),
    PageRoute("GET", "/template", "send.template", is_slow=True),
    PageRoute("GET", "/studies", "send.studies"),
    PageRoute("POST", "/send", "send.upload", "send", takes_file=True),
    PageRoute("POST", "/type", "send.typed", "send"),
    PageRoute("GET", "/questions", "questions.show"),
    PageRoute("POST", "/questions", "questions.answer", "send"),
    PageRoute("GET", "/rekey", "questions.rekey_form", "send"),
    PageRoute("POST", "/rekey", "questions.rekey", "send"),
    PageRoute("GET", "/approvals", "approvals.show"),
    PageRoute("GET", "/approval", "approvals.effect", is_slow=True),
    PageRoute("POST", "/approval", "approvals.decide", "decide"),
    PageRoute("GET", "/files", "files.show"),
    PageRoute("GET", "/file", "files.receipt"),
    PageRoute("GET", "/download", "files.download"),
    PageRoute("POST", "/correct", "files.correct", "send", takes_file=True),
    PageRoute("POST", "/retract", "files.retract", "send"),
    PageRoute("GET", "/month", "month.show"),
    PageRoute("POST", "/close", "month.close", "close"),
    PageRoute("POST", "/reopen", "month.reopen", "close"),
    PageRoute("GET", "/evidence", "month.evidence", is_slow=True),
    # A draft is its author's alone, and needs the right of its action once more.
    PageRoute("GET", "/preview", "confirm.preview", is_slow=True),
    PageRoute("POST", "/confirm", "confirm.confirm", is_slow=True),
    PageRoute("GET", "/done", "confirm.done"),
)
_DEEDS = {"read": "see these figures", "send": "send changes", "close": "close or reopen days", "decide": "approve"}
_TITLES = {403: "You cannot do this", 404: "There is no such page", 413: "That is too large"}


class Workers(NamedTuple):
    quick: Worker
    slow: Worker


def create_app(
    read_config: Callable[[], Config], home: str, login: Login, engine: str = "auto", workers: Workers | None = None
) -> FastAPI:
    """Return the app of one dimension. The apps of several dimensions may share their `workers`."""
    both = workers or Workers(Worker(), Worker())

    def warm_up(config: Config) -> None:
        for worker in both:
            worker.warm_up(PageCall("overview.warm_up", config, home, engine, Visitor("")))

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        warm_up(read_config())
        yield
        for worker in both:
            worker.stop()

    def endpoint(route: PageRoute) -> Callable[..., Awaitable[Response]]:
        async def serve(request: Request, visitor: Annotated[Visitor, Depends(login.visitor)]) -> Response:
            if lacking := next((right for right in ("read", route.right) if right not in visitor.rights), None):
                raise HTTPException(403, f"{visitor.name} may not {_DEEDS[lacking]}. Ask whoever runs this service.")
            config = read_config()
            call = PageCall(route.page, config, home, engine, visitor, base_of(request))
            if route.method == "POST":
                require_same_origin(request, config.web.url)
                call = await _with_form(call, request, takes_file=route.takes_file)
            else:
                call = replace(call, fields={name: request.query_params.getlist(name) for name in request.query_params})
            warm_up(config)  # an app that is mounted in another has no lifespan
            return _response(await (both.slow if route.is_slow else both.quick).result(call), call.base)

        return serve

    async def unknown(_: Annotated[Visitor, Depends(login.visitor)]) -> None:
        raise HTTPException(404, "The address may be mistyped.")

    async def refuse(request: Request, error: Any) -> Response:
        if error.status_code == 401:
            return await login.challenge(request)
        title = _TITLES.get(error.status_code, "That did not work")
        page = message_page(title, str(error.detail), [(f"{base_of(request)}/", "Go to the overview")])
        return Response(page, error.status_code, media_type="text/html")

    async def fail(request: Request, error: Exception) -> Response:
        log.error("%s", error)
        text = "Nothing is half applied. Try again, or tell whoever runs this service: its log has the cause."
        return Response(message_page("Something went wrong", text), 500, media_type="text/html")

    handlers: dict[Any, Any] = {HTTPException: refuse, Scd2Error: fail}
    app = FastAPI(openapi_url=None, lifespan=lifespan, exception_handlers=handlers)
    app.state.workers = both
    login.install(app)
    for route in ROUTES:
        app.add_api_route(route.path, endpoint(route), methods=[route.method])
    app.add_api_route("/{path:path}", unknown, methods=["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"])

    @app.middleware("http")
    async def guard(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
        return add_safe_headers(await respond(request), is_framed=login.is_framed)

    return app


async def _with_form(call: PageCall, request: Request, *, takes_file: bool) -> PageCall:
    """Read a form, and stop at the limit whether the request declares its length or not."""
    left = _FORM_BYTES + MAX_FILE_MB * 2**20 * takes_file
    too_large = HTTPException(413, f"A file may have {MAX_FILE_MB} MB, and a form 1 MB. Send it in parts.")
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > left:
        raise too_large

    async def receive() -> Any:
        nonlocal left
        message = await request.receive()
        if (left := left - len(message.get("body", b""))) < 0:
            raise too_large
        return message

    fields: dict[str, list[str]] = {}
    upload = None
    async with Request(request.scope, receive).form(max_files=int(takes_file), max_fields=_MOST_FIELDS) as form:
        for name, value in form.multi_items():
            if isinstance(value, UploadFile):
                upload = Upload(value.filename or "", await value.read())
            else:
                fields.setdefault(name, []).append(value)
    return replace(call, fields=fields, upload=upload)


def _response(result: PageResult, base: str) -> Response:
    if result.location:
        return Response(status_code=303, headers={"Location": base + result.location})
    headers = {"Content-Security-Policy": "base-uri 'none'"} if result.has_own_policy else {}
    if result.file_name:
        headers["Content-Disposition"] = f"attachment; filename*=UTF-8''{quote(result.file_name, safe='')}"
    return Response(result.body, result.status, headers, result.media_type)


def add_safe_headers(response: Response, *, is_framed: bool) -> Response:
    ancestors = "'self'" if is_framed else "'none'"
    policy = response.headers.get("Content-Security-Policy", CONTENT_POLICY)
    response.headers["Content-Security-Policy"] = f"{policy}; frame-ancestors {ancestors}"
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["Referrer-Policy"] = "same-origin"
    response.headers["Cache-Control"] = "no-store"
    return response
