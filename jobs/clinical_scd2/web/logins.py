"""Tells who a visitor is and what they may do. This is all that differs between the ways to run the app."""

import getpass
import logging
import os
import secrets
import time
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.exceptions import HTTPException

from clinical_scd2.config.dimension import Config
from clinical_scd2.core.errors import InputError
from clinical_scd2.core.people import groups_of
from clinical_scd2.core.text import printable
from clinical_scd2.web.calls import ALL_RIGHTS, Right, Visitor
from clinical_scd2.web.layout import message_page

log = logging.getLogger(__name__)
LOOPBACK = ("127.0.0.1", "::1", "localhost")
ISSUER = "SCD2_OIDC_ISSUER"
_SESSION_SECONDS = 8 * 3600


class Login:
    is_framed = False  # the app is shown inside another page of the same origin
    visitor: Callable[..., Any]  # a FastAPI dependency. It returns a Visitor, or raises HTTPException(401)

    def install(self, app: FastAPI) -> None:
        """Add the routes and the middleware that logging in needs."""

    async def challenge(self, request: Request) -> Response:
        """Respond to somebody who has not logged in."""
        raise NotImplementedError


def current_config(file: Path) -> Config:
    """Return a dimension as its file now describes it, so that a change of rights needs no restart."""
    return _config(file, file.stat().st_mtime_ns if file.exists() else 0)


@lru_cache(maxsize=64)
def _config(file: Path, modified: int) -> Config:
    return Config.read(file)


def base_of(request: Request) -> str:
    """Return the path under which the app is served, with no slash at its end."""
    return quote(request.scope.get("root_path", "").rstrip("/"))


def require_same_origin(request: Request, url: str | None) -> None:
    """Refuse a write that another site has made a browser send. A cookie alone does not even tell ports apart."""
    origin, own = request.headers.get("origin", ""), {request.headers.get("host"), urlsplit(url or "").netloc}
    if site := request.headers.get("sec-fetch-site"):
        is_own = site == "same-origin"
    else:
        is_own = origin.partition("://")[2] in own - {""}
    if not is_own:
        raise HTTPException(403, "This request did not come from one of the app's own pages, so nothing was done.")


def _said(status: int, title: str, text: str, link: tuple[str, str] | None = None) -> Response:
    return HTMLResponse(message_page(title, text, [link] if link else []), status)


class LinkLogin(Login):
    """Whoever has the link with the random token acts as the server's own login."""

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(32)
        self._cookie = f"scd2-{secrets.token_hex(4)}"  # a browser shares cookies between the ports of one host
        try:
            name = getpass.getuser()
        except (KeyError, OSError):  # a container's user may have no name
            name = f"uid {os.getuid()}"
        self._owner = Visitor(name, tuple(groups_of(name)), ALL_RIGHTS)

    def visitor(self, request: Request) -> Visitor:
        if not self._is_token(request.cookies.get(self._cookie, "")):
            raise HTTPException(401)
        return self._owner

    async def challenge(self, request: Request) -> Response:
        if request.method != "GET" or not self._is_token(request.query_params.get("token", "")):
            return _said(401, "Open the app by its link", "The link was printed when the app was last started.")
        response = RedirectResponse(f"{base_of(request)}/", 303)
        response.set_cookie(self._cookie, self.token, httponly=True, samesite="lax")
        return response

    def _is_token(self, text: str) -> bool:
        return secrets.compare_digest(text.encode(errors="replace"), self.token.encode())


class ProviderLogin(Login):
    """An OpenID Connect provider names the visitor, and [web] gives their name or their groups rights."""

    def __init__(self, read_config: Callable[[], Config], settings: Mapping[str, str]) -> None:
        from authlib.integrations.starlette_client import OAuth

        self._read_config, self._settings = read_config, settings
        self._url = (read_config().web.url or "").rstrip("/")
        if missing := [name for name in (ISSUER, "SCD2_OIDC_CLIENT_ID") if not settings.get(name)]:
            raise InputError(f"A login through OIDC needs {missing[0]}. Set it.")
        for name, address in (("url under [web]", self._url), (ISSUER, settings[ISSUER])):
            parts = urlsplit(address)
            if parts.scheme != "https" and not (parts.scheme == "http" and parts.hostname in LOOPBACK):
                raise InputError(f"A login through OIDC needs {name} to be an address that begins with https://.")
        if 0 < len(settings.get("SCD2_SESSION_SECRET", "")) < 32:
            raise InputError("SCD2_SESSION_SECRET is too short. Give it 32 random characters or more, or unset it.")
        self._provider = OAuth().register(
            "provider",
            client_id=settings["SCD2_OIDC_CLIENT_ID"],
            client_secret=settings.get("SCD2_OIDC_CLIENT_SECRET") or None,
            server_metadata_url=f"{settings[ISSUER].rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={
                "scope": settings.get("SCD2_OIDC_SCOPES") or "openid email profile",
                "code_challenge_method": "S256",
            },
        )

    def install(self, app: FastAPI) -> None:
        from starlette.middleware.sessions import SessionMiddleware

        app.add_middleware(
            SessionMiddleware,
            secret_key=self._settings.get("SCD2_SESSION_SECRET") or secrets.token_hex(32),
            session_cookie="scd2-session",
            path=urlsplit(self._url).path or "/",
            max_age=_SESSION_SECONDS,
            https_only=self._url.startswith("https:"),
        )
        app.add_route("/login", self._sign_in)
        app.add_route("/login/callback", self._come_back)
        app.add_route("/logout", self._sign_out, methods=["POST"])

    def visitor(self, request: Request) -> Visitor:
        user = request.session.get("user")
        if not user or user["until"] < time.time() or user["url"] != self._url:  # apps may share a secret
            raise HTTPException(401)
        web, own = self._read_config().web, {name.casefold() for name in (user["name"], *user["groups"])}
        listed: dict[Right, list[str]] = {"read": web.read, "send": web.send, "close": web.close}
        rights = frozenset(right for right, names in listed.items() if own.intersection(map(str.casefold, names)))
        return Visitor(user["name"], tuple(user["groups"]), rights and rights | {"read", "decide"}, can_sign_out=True)

    async def challenge(self, request: Request) -> Response:
        # A form may lead only to this app, so somebody whose login has run out is not sent on at once.
        if request.method == "GET" and request.headers.get("sec-fetch-site") != "same-origin":
            path = request.url.path.removeprefix(request.scope.get("root_path", ""))
            return await self._sign_in(request, f"{quote(path)}?{request.url.query}".rstrip("?"))
        return _said(401, "Sign in again", "Your login has run out, and nothing was done.", self._sign_in_link)

    @property
    def _sign_in_link(self) -> tuple[str, str]:
        return f"{self._url}/login", "Sign in"

    async def _sign_in(self, request: Request, then: str = "/") -> Response:
        request.session["then"] = then if then.startswith("/") and len(then) < 500 else "/"
        try:
            return await self._provider.authorize_redirect(request, f"{self._url}/login/callback")
        except Exception as error:
            log.error("The login provider cannot be reached: %s", printable(repr(error)))
            return _said(502, "Signing in is not possible now", "The login provider does not answer. Try again later.")

    async def _come_back(self, request: Request) -> Response:
        """Keep who the provider says this is. Of their groups only those are kept that matter, as a cookie is small."""
        name_claim = self._settings.get("SCD2_OIDC_NAME_CLAIM") or "email"
        groups_claim = self._settings.get("SCD2_OIDC_GROUPS_CLAIM") or "groups"
        try:
            token = await self._provider.authorize_access_token(request)
            claims = dict(token["userinfo"])
            has_more = "userinfo_endpoint" in await self._provider.load_server_metadata()
            if has_more and not claims.keys() >= {name_claim, groups_claim}:
                more = await self._provider.userinfo(token=token)
                claims = dict(more) | claims if more.get("sub") == claims["sub"] else claims
        except Exception as error:
            log.warning("A login has failed: %s", printable(repr(error)))
            return _said(400, "Signing in did not work", "It was cancelled, or took too long.", self._sign_in_link)
        name, groups, config = claims.get(name_claim), claims.get(groups_claim) or [], self._read_config()
        is_unverified = name_claim == "email" and claims.get("email_verified") in (False, "false")
        if not isinstance(name, str) or not name.strip() or is_unverified:
            text = f'The login provider gave no verified "{name_claim}" for you. Tell whoever runs this service.'
            return _said(403, "Signing in did not work", text)
        approvers = config.approval.approvers if config.approval else []
        named = {each.casefold() for each in (*config.web.read, *config.web.send, *config.web.close, *approvers)}
        own = [
            str(each) for each in (groups if isinstance(groups, list) else [groups]) if str(each).casefold() in named
        ]
        then = request.session.get("then", "/")
        request.session.clear()
        until = time.time() + _SESSION_SECONDS
        request.session["user"] = {"name": name.strip(), "groups": own, "until": until, "url": self._url}
        return RedirectResponse(self._url + then, 303)

    async def _sign_out(self, request: Request) -> Response:
        require_same_origin(request, self._url)
        request.session.clear()
        return _said(200, "You are signed out", "Your login at the provider goes on.", self._sign_in_link)
