"""What the peers' agents share: their words, and an AudioSocket line that keeps real time."""

import asyncio
import time
from contextlib import closing, suppress

import uvloop

from callstream.bench.caller import FRAME_SECONDS, framed

# As long as the example bank's greeting and its average answer, so that turns come as often.
GREETING = "Hello, this is the automated assistant of Northwind Bank. How can I help you today?"
ANSWER = (
    "A new card arrives within five to seven business days, and comes in a plain envelope. "
    "You can track it in the app, under Cards."
)
_AUDIO = 0x10
_IDLE_SECONDS = 0.2


class Line:
    def __init__(self, reader, writer):
        self._reader, self._writer, self._due = reader, writer, 0

    async def frames(self):
        with suppress(OSError, EOFError):
            while True:
                header = await self._reader.readexactly(3)
                payload = await self._reader.readexactly(int.from_bytes(header[1:]))
                if header[0] == _AUDIO:
                    yield payload

    async def play(self, pcm):
        """Returns when the next audio is due. A late start is made up for, and never drifts."""
        if time.monotonic() - self._due > _IDLE_SECONDS:
            self._due = time.monotonic()
        frames = framed(pcm)
        if not self._writer.is_closing():
            self._writer.write(b"".join(frames))
        self._due += len(frames) * FRAME_SECONDS
        await asyncio.sleep(self._due - time.monotonic())


def serve(converse):
    """Prints the port once it is listening."""

    async def answer(reader, writer):
        with closing(writer):
            await converse(Line(reader, writer))

    async def listen():
        async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
            print(server.sockets[0].getsockname()[1], flush=True)
            await server.serve_forever()

    uvloop.run(listen())
