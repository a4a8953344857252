"""The test caller against a PBX that drops requests, as a busy Asterisk does."""

import asyncio
from collections import Counter

import pytest
from aiosipua import SipMessage

from backbone.runtime.errors import CallstreamError
from callstream.caller import signalling
from callstream.caller.phone import dial

ECHOED = ("Via", "From", "To", "Call-ID", "CSeq")


class DeafPbx(asyncio.DatagramProtocol):
    """It hears only the third copy of an INVITE, and is busy."""

    def connection_made(self, transport):
        self.transport, self.received = transport, Counter()

    def datagram_received(self, data, addr):
        request = SipMessage.parse(data)
        self.received[request.method] += 1
        if (request.method, self.received["INVITE"]) == ("INVITE", 3):
            headers = "".join(f"{name}: {request.get_header(name)}\r\n" for name in ECHOED)
            self.transport.sendto(f"SIP/2.0 486 Busy Here\r\n{headers}\r\n".encode(), addr)


async def test_a_request_is_repeated_until_it_is_answered(monkeypatch):
    monkeypatch.setattr(signalling, "REPEAT_SECONDS", 0.02)
    loop = asyncio.get_running_loop()
    udp, pbx = await loop.create_datagram_endpoint(DeafPbx, ("127.0.0.1", 0))
    try:
        with pytest.raises(CallstreamError, match="486 Busy Here"):
            async with dial(udp.get_extra_info("sockname"), "secret", "100", "200"):
                pass
    finally:
        udp.close()
    assert pbx.received["INVITE"] >= 3
