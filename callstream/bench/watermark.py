"""Words that ride in the lowest bit of speech, where no ear or model notices them.

A recogniser that reads them answers at once, and knows only the words of the audio that it was
given. AudioSocket keeps every bit; a telephone codec would not.
"""

import re

_START = b"1" * 9
# No letter of ASCII sets its first bit, so nothing in a word looks like the start of one.
_WORD = re.compile(_START + rb"((?:0[01]{7})+?)0{8}")
_LOWEST_BIT = bytes(b"01"[byte & 1] for byte in range(256))
_EVEN = bytes(byte & ~1 for byte in range(256))


def with_words(pcm: bytes, text: str) -> bytes:
    """The words share the audio by their length, and each sits in the middle of its share."""
    audio, place = bytearray(pcm), 0
    low = audio[::2].translate(_EVEN)
    for word in text.split():
        bits = _START + "".join(f"{letter:08b}" for letter in word.encode("ascii")).encode()
        start = int((place + len(word) / 2) / len(text) * len(low)) - len(bits) // 2
        for sample, bit in enumerate(bits, start):
            low[sample] |= bit & 1
        place += len(word) + 1
    audio[::2] = low
    return bytes(audio)


def words_in(pcm: bytes) -> str:
    found = _WORD.findall(pcm[::2].translate(_LOWEST_BIT))
    return " ".join(int(bits, 2).to_bytes(len(bits) // 8).decode() for bits in found)
