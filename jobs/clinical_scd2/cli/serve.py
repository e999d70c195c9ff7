"""Defines `scd2 serve`, which runs the web app."""

import os
import socket
from typing import Annotated
from urllib.parse import urlsplit

import typer

from clinical_scd2.core.errors import InputError, Scd2Error


def serve(
    context: typer.Context,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    host: Annotated[str, typer.Option(help="Any address but loopback needs the OIDC settings.")] = "127.0.0.1",
) -> None:
    """Run the web app, for those who have a browser and Excel, until Ctrl-C."""
    try:
        import uvicorn

        from clinical_scd2.web.app import create_app
        from clinical_scd2.web.logins import ISSUER, LOOPBACK, LinkLogin, ProviderLogin, current_config
    except ImportError as error:
        raise InputError(f"The web app needs {error.name}. Install this package with its extra [web].") from None

    settings = context.obj
    config = current_config(settings.config_file)
    has_provider = any(name.startswith("SCD2_OIDC_") and value for name, value in os.environ.items())
    if not has_provider and host not in LOOPBACK:
        raise InputError(f"Without a login provider the app listens only on 127.0.0.1. Set {ISSUER}, or drop --host.")
    provider = ProviderLogin(lambda: current_config(settings.config_file), os.environ) if has_provider else None
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Scd2Error(f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another --port.") from None
    own_url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    login = provider or LinkLogin()
    app = create_app(
        lambda: current_config(settings.config_file).served_at(own_url), settings.home, login, settings.engine
    )
    if isinstance(login, LinkLogin):
        print(f"The web app is at {own_url}/?token={login.token}\nWhoever has this link acts as you.", flush=True)
    else:
        app.root_path = urlsplit(config.web.url or "").path.rstrip("/")
        print(f"The web app is at {config.web.url}, and listens on {own_url}.", flush=True)
    # No access log, since an address may hold the token or a login's code.
    options = uvicorn.Config(app, log_level="warning", access_log=False, proxy_headers=False, server_header=False)
    uvicorn.Server(options).run([listener])
