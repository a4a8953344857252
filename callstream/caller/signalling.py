"""SIP over UDP for a test call.

The library's own transport can't pick a free port or show a response's headers, and it sends a
request only once. A busy Asterisk drops requests, and counts on the phone to repeat them.
"""

import asyncio
import re

from aiosipua import SipMessage, SipRequest, SipResponse, SipTransport

from callstream.stack.ports import LOOPBACK

# RFC 3261's T1, which doubles at each try.
REPEAT_SECONDS = 0.5
_TRIES = 7
# For the answer to a BYE. Asterisk may be gone.
_PARTING_SECONDS = 4
_ASSERTED_NAME = re.compile(rb'^P-Asserted-Identity: "(.+)"', re.MULTILINE)


def _is_media(data: bytes) -> bool:
    return not data[:1].isalpha()


class Signalling(SipTransport, asyncio.DatagramProtocol):
    def __init__(self) -> None:
        super().__init__()
        self.asserted_name = ""
        self._unanswered: dict[str, asyncio.Task[None]] = {}

    async def start(self) -> None:
        loop = asyncio.get_running_loop()
        self._socket, _ = await loop.create_datagram_endpoint(lambda: self, (LOOPBACK, 0))
        self.local_addr = self._socket.get_extra_info("sockname")

    def send(self, message: SipRequest | SipResponse, addr: tuple[str, int]) -> None:
        self._socket.sendto(data := bytes(message), addr)
        if isinstance(message, SipRequest) and message.method != "ACK":
            self._unanswered[str(message.cseq)] = asyncio.create_task(self._repeat(data, addr))

    async def _repeat(self, data: bytes, addr: tuple[str, int]) -> None:
        for tried in range(_TRIES - 1):
            await asyncio.sleep(REPEAT_SECONDS * 2**tried)
            self._socket.sendto(data, addr)

    def datagram_received(self, data: bytes, addr: tuple[str, int]) -> None:
        if _is_media(data):
            # Asterisk sends RTCP to the port after a call's RTP, whoever has that.
            return
        if not self.asserted_name and (name := _ASSERTED_NAME.search(data)):
            self.asserted_name = name[1].decode()
        if data.startswith(b"SIP/") and (
            repeating := self._unanswered.get(str(SipMessage.parse(data).cseq))
        ):
            repeating.cancel()
        self._dispatch(data, addr)

    async def stop(self) -> None:
        try:
            if self._unanswered:
                await asyncio.wait(self._unanswered.values(), timeout=_PARTING_SECONDS)
        finally:
            for repeating in self._unanswered.values():
                repeating.cancel()
            self._socket.close()
