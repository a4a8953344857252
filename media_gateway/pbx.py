"""The few things that a gateway tells Asterisk directly, since they must work with no broker.

They are rare, so each opens an AMI connection of its own. If that fails, the dialplan's own way
still brings the caller to the queue.
"""

import asyncio
import hashlib
import logging
import time
from collections.abc import Iterable

from backbone.runtime.errors import CallstreamError, Outage
from backbone.runtime.settings import Settings
from backbone.telephony.ami import HELD_UNTIL, AmiRefused, connect
from backbone.telephony.queues import FRONT_OF_QUEUE

log = logging.getLogger(__name__)

HOLD_SECONDS = 8
# A caller may be waiting in silence for it.
_ACTION_SECONDS = 2


class PbxControl:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def prioritize(self, call_id: str) -> None:
        """Put the caller first in the queue, however they come to it."""
        await self._send("Setvar", [call_id], Variable="QUEUE_PRIO", Value=FRONT_OF_QUEUE)

    async def hold(self, call_ids: Iterable[str]) -> None:
        """In place of a heartbeat, so that the watchdog leaves these calls with us.

        One that we then let go is queued at once.
        """
        until = str(round(time.time() + HOLD_SECONDS))
        await self._send("Setvar", call_ids, Variable=HELD_UNTIL, Value=until)

    async def note_briefed(self, call_id: str) -> None:
        """A warm transfer's person has heard it all, so no other gateway need say it again."""
        await self._send("Setvar", [call_id], Variable="CALLSTREAM_BRIEFED", Value="1")

    async def note_started(self, address: str) -> None:
        """The dialplan spares a gateway that has lost calls, in case its port is closed."""
        lost = f"CALLSTREAM_LOST_{hashlib.md5(address.encode(), usedforsecurity=False).hexdigest()}"
        # With no channel, the variable is a global.
        await self._send("Setvar", [""], Variable=lost, Value="0")

    async def hang_up(self, call_id: str) -> None:
        await self._send("Hangup", [call_id])

    async def _send(self, action: str, call_ids: Iterable[str], **headers: str) -> None:
        try:
            async with asyncio.timeout(_ACTION_SECONDS), connect(self._settings) as ami:
                for call_id in call_ids:
                    try:
                        # Asterisk finds a channel by its Uniqueid as well as by its name.
                        await ami.send(action, Channel=call_id, **headers)
                    except AmiRefused as error:
                        log.warning("%s", error, extra={"call_id": call_id})
        except (CallstreamError, Outage, TimeoutError) as error:
            log.warning("%s was not sent to Asterisk: %s", action, str(error) or "no answer")
