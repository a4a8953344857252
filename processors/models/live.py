"""The configured providers, each under a deadline."""

import asyncio
import importlib
import logging
import re
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing, suppress

from prometheus_client import Counter

from backbone.agents import ModelChoice
from backbone.tools import secret
from processors.models.protocol import ModelFault, Piece, Prompt, Provider

log = logging.getLogger(__name__)

# Each module has `connect(api_key, base_url)`. The variable is for the vendor's own host.
_PROVIDERS = {
    "anthropic": ("processors.models.anthropic", "ANTHROPIC_API_KEY"),
    "openai": ("processors.models.openai", "OPENAI_API_KEY"),
}
_SENTENCE_END = re.compile(r"[.!?…\n]")
_WARM_SECONDS = 5

ANSWERS = Counter("callstream_model_answers", "Requests to language models.", ["provider", "end"])


class LiveModels:
    def __init__(self) -> None:
        self._providers: dict[tuple[str, str | None, str | None], Provider] = {}

    async def close(self) -> None:
        for provider in self._providers.values():
            await provider.close()

    def provider(self, choice: ModelChoice) -> Provider:
        """The first use imports an SDK, which takes seconds, and refuses a missing key."""
        place = (choice.provider, choice.base_url, choice.api_key_from)
        if place not in self._providers:
            module, usual_key = _PROVIDERS[choice.provider]
            # A vendor's key never goes to another host unless the agent names it.
            variable = choice.api_key_from or (None if choice.base_url else usual_key)
            key = secret(variable) if variable else "none"
            self._providers[place] = importlib.import_module(module).connect(key, choice.base_url)
        return self._providers[place]

    async def warm(self, choices: Iterable[ModelChoice]) -> None:
        """Spare the first question of a call the handshake."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_WARM_SECONDS):
                for provider in {self.provider(choice) for choice in choices}:
                    await provider.warm()

    async def stream(self, choice: ModelChoice, prompt: Prompt) -> AsyncGenerator[Piece]:
        """Each sentence has `timeout_seconds`, so a trickle of words can't hold the caller."""
        clock, end = asyncio.get_running_loop().time, "done"
        deadline = clock() + choice.timeout_seconds
        try:
            async with aclosing(self.provider(choice).stream(choice.name, prompt)) as pieces:
                while (piece := await _next_by(deadline, pieces)) is not None:
                    yield piece
                    if isinstance(piece, str) and _SENTENCE_END.search(piece):
                        deadline = clock() + choice.timeout_seconds
        except ModelFault as fault:
            end = fault.cause
            log.warning("The model %s failed: %s", choice.name, fault.cause)
            raise
        finally:
            ANSWERS.labels(choice.provider, end).inc()


async def _next_by(deadline: float, pieces: AsyncGenerator[Piece]) -> Piece | None:
    try:
        async with asyncio.timeout_at(deadline):
            return await anext(pieces, None)
    except TimeoutError:
        raise ModelFault("timeout") from None
    except ModelFault:
        raise
    except Exception as error:
        # The SDKs let through their transport's errors, and those of a stream that isn't JSON.
        log.warning("A model's stream broke: %s", type(error).__name__)
        raise ModelFault("broken") from None
