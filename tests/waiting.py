"""Waiting for a condition rather than for a time."""

import asyncio
import inspect


async def eventually(condition, seconds=60, every=0.05):
    """The first true value of `condition()`, which may be a coroutine function."""
    async with asyncio.timeout(seconds):
        while True:
            value = condition()
            if value := await value if inspect.isawaitable(value) else value:
                return value
            await asyncio.sleep(every)
