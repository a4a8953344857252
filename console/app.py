"""The web application: its routes, and the layers around them."""

from importlib.metadata import version

from fastapi import FastAPI
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.sessions import SessionMiddleware
from starlette.staticfiles import StaticFiles

from console.access.accounts import digest
from console.access.gate import Gate, SafeHeaders
from console.context import Console
from console.refusals import answer_refusals
from console.routes import (
    controls,
    details,
    interactions,
    live,
    overview,
    pages,
    search,
    signing_in,
    trying,
    work,
)

MAX_BODY_BYTES = 64 * 1024
_SUBJECTS = (
    live,
    controls,
    search,
    details,
    interactions,
    work,
    overview,
    trying,
    signing_in,
    pages,
)


def build_app(console: Console, cookie_key: str) -> FastAPI:
    app = FastAPI(
        title="Callstream console",
        version=version("callstream"),
        # These two pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        middleware=[
            Middleware(SafeHeaders),
            Middleware(
                SessionMiddleware,
                secret_key=cookie_key,
                # Browsers share cookies between ports, and two stacks may run on one host.
                session_cookie=f"callstream-{digest(cookie_key)[:8]}",
                max_age=int(console.sessions.lifetime.total_seconds()),
            ),
            Middleware(Gate, engine=console.engine),
            Middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES),
        ],
    )
    app.state.console = console
    answer_refusals(app)
    for subject in _SUBJECTS:
        app.include_router(subject.router)
    for folder in ("public", "app"):
        app.mount(f"/{folder}", StaticFiles(directory=pages.PAGE / folder))
    return app
