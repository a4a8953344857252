"""Speech providers that answer at once. A caller's line is a tone whose level names it."""

import numpy as np

from media_gateway.speech.protocols import SAMPLE_RATE, Heard
from media_gateway.speech.vad import SpeechDetector

LINES = ("When do you open?", "Can you tell a story?", "Where is the branch?", "Can I go now?")
VOICE_LEVEL = 4000
SECONDS_A_WORD = 0.06
_FIRST_LEVEL = 5000


def tone(level, seconds):
    return np.full(round(seconds * SAMPLE_RATE), level, "<i2").tobytes()


def spoken(line):
    return tone(_FIRST_LEVEL + LINES.index(line), 0.48)


class AnySound(SpeechDetector):
    def run(self):
        windows = super().run()
        for window in windows:
            window.probability = float(any(window.pcm))
        return windows


class Provider:
    """A recogniser, its listener and a voice in one."""

    identity = "instant"

    def __init__(self, choice=None):
        self._level = 0

    def listen(self):
        return self

    def stretch(self):
        return Provider()

    def feed(self, pcm):
        self._level = max(self._level, int(np.frombuffer(pcm, "<i2").max(initial=0)))

    async def transcribe(self):
        place = self._level - _FIRST_LEVEL
        return Heard(LINES[place] if 0 <= place < len(LINES) else "", 1)

    async def speak(self, text):
        yield tone(VOICE_LEVEL, SECONDS_A_WORD * len(text.split()))

    async def close(self):
        pass
