"""Asterisk's AudioSocket: over TCP, frames of a type byte, a two-byte length and a payload."""

import asyncio
import os
import struct
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol, cast
from uuid import UUID

from media_gateway.speech.protocols import BYTES_PER_SECOND
from media_gateway.turns.playback import FRAME_BYTES

HANGUP, ID, KEY, AUDIO, ERROR = 0x00, 0x01, 0x03, 0x10, 0xFF

_HEADER = struct.Struct(">BH")
_AUDIO_HEADER = _HEADER.pack(AUDIO, FRAME_BYTES)
_SILENCE = _AUDIO_HEADER + bytes(FRAME_BYTES)
# A call brings audio at the speed of speech. Far more would starve the other calls.
_MOST_BYTES_A_SECOND = 2 * BYTES_PER_SECOND
_BURST_BYTES = 30 * BYTES_PER_SECOND
# Four seconds of audio, which is as long as an admission can take.
_MOST_HELD_FRAMES = 200
_READ_BYTES = 16 * 1024
# For Asterisk to see that it is refused. To close with its audio unread would reset the connection.
_LINGER_SECONDS = 0.5


class Deframer:
    """Frames from reads of any size. The length field keeps what is held under 64 KiB."""

    def __init__(self) -> None:
        self._rest = b""

    def feed(self, data: bytes) -> list[tuple[int, bytes]]:
        data, start, frames = self._rest + data, 0, []
        while len(data) - start >= _HEADER.size:
            kind, length = _HEADER.unpack_from(data, start)
            end = start + _HEADER.size + length
            if end > len(data):
                break
            frames.append((kind, data[start + _HEADER.size : end]))
            start = end
        self._rest = data[start:]
        return frames


class FrameReceiver(Protocol):
    def audio_received(self, pcm: bytes) -> None: ...

    def key_pressed(self, key: str) -> None: ...

    def connection_closed(self) -> None: ...


class AudioSocketConnection(asyncio.Protocol):
    """One connection from Asterisk. Frames go straight to the receiver, and wake no task."""

    def __init__(self, opened: Callable[["AudioSocketConnection"], None]) -> None:
        self.media_id: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
        """None if the connection closed without giving one."""
        self.open = False
        self._opened = opened
        self._deframer = Deframer()
        self._receiver: FrameReceiver | None = None
        self._held: list[tuple[int, bytes]] = []
        self._began = time.monotonic()
        self._received = 0

    def connect(self, receiver: FrameReceiver) -> None:
        """What came while the call was being admitted is passed on first."""
        self._receiver = receiver
        for kind, payload in self._held:
            self._on_frame(kind, payload)
        self._held = []
        if self.open:
            self._transport.pause_reading()

    def read(self) -> None:
        """Called at each tick of the frame clock, as a wake-up for each frame would cost more."""
        if not (self.open and self._receiver):
            return
        try:
            data = os.read(self._descriptor, _READ_BYTES)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if data:
            self.data_received(data)
        else:
            self.close()

    def send(self, pcm: bytes | None) -> None:
        """Asterisk closes a socket that gets nothing for 2 s, so None is sent as silence."""
        if self.open:
            self._transport.write(_AUDIO_HEADER + pcm if pcm else _SILENCE)

    def close(self) -> None:
        """A refusal ends in good order. The dialplan takes a reset for a gateway that has died."""
        refusing, self.open = self.open and not self._receiver, False
        if refusing and not self._transport.is_closing():
            with suppress(OSError):
                self._transport.write_eof()
            asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._transport.close)
        elif self._receiver:
            self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport, self.open = cast(asyncio.Transport, transport), True
        self._descriptor = transport.get_extra_info("socket").fileno()
        self._opened(self)

    def data_received(self, data: bytes) -> None:
        if not self.open:
            return
        self._received += len(data)
        if self._received > _BURST_BYTES + (time.monotonic() - self._began) * _MOST_BYTES_A_SECOND:
            self.close()
            return
        for kind, payload in self._deframer.feed(data):
            self._on_frame(kind, payload)

    def pause_writing(self) -> None:
        """The peer has left seconds of audio unread, so nobody is listening."""
        self.open = False
        self._transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self.open = False
        if not self.media_id.done():
            self.media_id.set_result(None)
        receiver, self._receiver = self._receiver, None
        if receiver:
            receiver.connection_closed()

    def _on_frame(self, kind: int, payload: bytes) -> None:
        if kind == AUDIO and self._receiver:
            self._receiver.audio_received(payload)
        elif kind == KEY and self._receiver:
            self._receiver.key_pressed(payload.decode("ascii", "replace"))
        elif kind in (AUDIO, KEY) and len(self._held) < _MOST_HELD_FRAMES:
            self._held.append((kind, payload))
        elif kind == ID and len(payload) == 16 and not self.media_id.done():
            self.media_id.set_result(str(UUID(bytes=payload)))
        elif kind in (HANGUP, ERROR):
            self.close()
