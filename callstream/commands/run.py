"""`callstream run`."""

import gc
from typing import Annotated

import typer

from backbone.errors import CallstreamError
from callstream.services import SERVICES

app = typer.Typer()


@app.command()
def run(service: Annotated[str, typer.Argument(help=", ".join(SERVICES))]) -> None:
    """Run one service in the foreground."""
    # Imports make no garbage, and looking for some would add a fifth to a restart.
    gc.disable()
    import importlib
    import logging

    import uvloop

    from backbone.service import log_as_json, run_service
    from backbone.settings import Settings

    if service not in SERVICES:
        raise CallstreamError(f"There is no service {service!r}. Known: {', '.join(SERVICES)}.")
    settings = Settings.load()
    log_as_json(settings.service_name or service)
    serve = importlib.import_module(SERVICES[service]).serve
    gc.freeze()
    gc.enable()
    try:
        uvloop.run(run_service(service, serve, settings))
    except CallstreamError:
        raise
    except Exception:
        # Through the log, which leaves out an error's message: it may quote a caller.
        logging.getLogger(__name__).exception("The service failed.")
        raise typer.Exit(1) from None
