"""A stand-in for speech that a test can read back exactly: each word is one level, held a while."""

from itertools import groupby

import numpy as np

from media_gateway.speech.protocols import SAMPLE_RATE

WORD_SECONDS = 0.2
WORD_SAMPLES = round(WORD_SECONDS * SAMPLE_RATE)
_LOWEST = 1000
_words = []


def sound_of(text):
    _words.extend(word for word in dict.fromkeys(text.split()) if word not in _words)
    levels = [_LOWEST + _words.index(word) for word in text.split()]
    return np.repeat(levels, WORD_SAMPLES).astype("<i2").tobytes()


def timed_words(pcm):
    """(word, start, end) for each level. Half a word, or bytes out of step, read as <noise>."""
    place = 0
    for level, run in groupby(np.frombuffer(pcm, "<i2").tolist()):
        count, left = divmod(size := len(list(run)), WORD_SAMPLES)
        known = not left and 0 <= level - _LOWEST < len(_words)
        said = [_words[level - _LOWEST]] * count if known else ["<noise>"] * bool(level)
        for index, word in enumerate(said):
            start = place / SAMPLE_RATE + index * WORD_SECONDS
            yield word, start, start + WORD_SECONDS
        place += size


def words_in(pcm):
    return " ".join(word for word, _, _ in timed_words(pcm))
