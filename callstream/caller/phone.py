"""A test call's phone: it dials, sends audio and hangs up."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

from aiosipua import SipDigestAuth, SipUAC, SipUAS, build_sdp

from backbone.runtime.errors import CallstreamError
from callstream.caller.rtp import PCMU, TELEPHONE_EVENT, RtpStream
from callstream.caller.signalling import Signalling
from callstream.stack.asterisk_config import CALLER_USERNAME
from callstream.stack.ports import LOOPBACK

_RING_SECONDS = 60
_DIALLABLE = re.compile(r"[0-9A-Za-z+*]{1,40}")


@dataclass
class Phone:
    rtp: RtpStream
    # Asterisk's id for the call, which it gives a test caller as the other side's name.
    call_id: str = ""
    hung_up: asyncio.Event = field(default_factory=asyncio.Event)


@asynccontextmanager
async def dial(sip: tuple[str, int], password: str, to: str, caller: str) -> AsyncIterator[Phone]:
    """An answered call, which is hung up on leaving."""
    to, caller = _diallable(to), _diallable(caller)
    async with AsyncExitStack() as stack:
        udp, rtp = await asyncio.get_running_loop().create_datagram_endpoint(
            RtpStream, (LOOPBACK, 0)
        )
        stack.callback(udp.close)
        phone, signalling = Phone(rtp), Signalling()
        agent = await _user_agent(phone, signalling, stack)
        port = udp.get_extra_info("sockname")[1]
        call = agent.send_invite(
            f"sip:{caller}@{LOOPBACK}",
            f"sip:{to}@{sip[0]}:{sip[1]}",
            sip,
            build_sdp(LOOPBACK, port, PCMU, "PCMU", dtmf_payload_type=TELEPHONE_EVENT),
            auth=SipDigestAuth(CALLER_USERNAME, password),
        )
        stack.callback(lambda: call.hangup(agent) or call.cancel(agent))
        try:
            await call.wait_answered(_RING_SECONDS)
        except (TimeoutError, RuntimeError) as error:
            raise CallstreamError(f"The call to {to} was not answered: {error}") from None
        phone.call_id = signalling.asserted_name
        assert call.sdp_answer and call.sdp_answer.rtp_address
        sending = asyncio.create_task(rtp.send_to(call.sdp_answer.rtp_address))
        try:
            yield phone
        finally:
            sending.cancel()
            await asyncio.gather(sending, return_exceptions=True)


async def _user_agent(phone: Phone, transport: Signalling, stack: AsyncExitStack) -> SipUAC:
    client = SipUAC(transport)
    server = SipUAS(transport, uac=client)
    server.on_bye = lambda *_: phone.hung_up.set()
    await server.start()
    stack.push_async_callback(server.stop)
    return client


def _diallable(number: str) -> str:
    bare = re.sub(r"[ ().-]", "", number)
    if not _DIALLABLE.fullmatch(bare):
        raise CallstreamError(f"{number!r} is not a phone number.")
    return bare
