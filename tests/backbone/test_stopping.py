"""A service that is told to stop does so."""

import asyncio
from contextlib import suppress

from backbone.runtime import service
from backbone.runtime.settings import Settings


async def test_work_that_swallows_a_cancellation_is_cancelled_again(monkeypatch):
    monkeypatch.setattr(service, "_CANCEL_AGAIN_SECONDS", 0.01)
    stopped, ends = service.Service("sinks", Settings()), []

    async def work():
        with suppress(asyncio.CancelledError):
            stopped.stopping.set()
            await asyncio.Event().wait()
        try:
            await asyncio.sleep(30)
        except asyncio.CancelledError:
            ends.append("cancelled")
            raise

    await stopped.until_stopped(work())
    assert ends == ["cancelled"]
