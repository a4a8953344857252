"""How loud a voice must be to count as the caller's. Levels are in dBFS, and steps in dB."""

from collections import deque
from collections.abc import Collection

from media_gateway.background import Background
from media_gateway.speech.vad import windows_in
from media_gateway.turns.caller_level import CallerLevel
from media_gateway.turns.timing import Timing

# A voice this far over the background is not it: at first, and after one unanswered prompt.
# After another, any voice will do.
_OVER_BACKGROUND = 9, 6
# Of 16-bit audio. No voice is softer than another by this much.
_RANGE = 96
# The least room that the gate leaves over the background and, before that, under the caller.
_MARGIN = 4
# One voice's peaks differ by this much.
_SAME_VOICE = 5
# This far under the caller is the line itself, whatever the VAD still says.
_SILENCE = 35
# Speech that rises by this much within a syllable is by somebody nearer.
_LOUDER, _SYLLABLE = 8, windows_in(0.25)
# Speech has the level of its peaks, but no more than 6 dB over what outlasts a cough.
_PEAKS, _COUGH, _OVER_COUGH = windows_in(0.064), windows_in(0.38), 6
# Less speech than the first does not overrule the level that we know, and the second is kept.
_ENOUGH_SPEECH, _KEPT = windows_in(0.64), windows_in(2)


def speech_level(levels: Collection[float]) -> float:
    """Of speech whose windows have these levels."""
    loudest, middle = sorted(levels, reverse=True), len(levels) // 2
    return min(loudest[min(middle, _PEAKS)], loudest[min(middle, _COUGH)] + _OVER_COUGH)


class LevelGate:
    """The talk is the speech that has passed since the last long pause."""

    def __init__(self, timing: Timing, caller: CallerLevel, background: Background) -> None:
        self._softer, self._caller, self._background = timing.softer, caller, background
        self._talk: deque[float] = deque(maxlen=_KEPT)
        # The last gateway knew the room, and we have yet to hear whether it is quiet.
        self._taken_over = caller.learned is not None

    @property
    def talking(self) -> bool:
        return bool(self._talk)

    @property
    def talk_level(self) -> float:
        return speech_level(self._talk)

    def add(self, level: float) -> None:
        self._talk.append(level)

    def end_talk(self) -> None:
        self._talk.clear()
        self._taken_over = False

    def is_open(self, *, agent_speaks: bool) -> bool:
        """Any voice starts the caller's speech, however soft."""
        background = self._background
        if self._softer >= _RANGE or (self._given_up and not agent_speaks):
            return True
        # A caller who goes on often does so with a soft word, and must not be talked over.
        finished = self._talk and not self._caller.mid_sentence
        if finished or background.holding or background.sustained:
            return False
        if self._caller.unanswered_prompts:
            return not background.heard_lately
        return not (background.confirmed or self._taken_over)

    def passes(self, level: float) -> bool:
        caller, background = self._reference(), self._background.level
        gate = caller - self._softer
        if background is not None and self._softer < _RANGE and caller >= background + _MARGIN:
            surely = background + _OVER_BACKGROUND[bool(self._caller.unanswered_prompts)]
            gate = min(max(gate, background + _MARGIN), surely, caller - _MARGIN)
        return level >= gate

    def is_silence(self, level: float) -> bool:
        return level < self._reference() - _SILENCE

    def split_at_nearer_voice(self) -> float | None:
        """If somebody nearer has just begun, the talk becomes theirs. Returns the old level."""
        talk, learned = list(self._talk), self._caller.learned
        if len(talk) < 2 * _SYLLABLE:
            return None
        before, peaks = speech_level(talk[:-_SYLLABLE]), talk[-_PEAKS:]
        known = learned is not None and before >= learned - self._softer
        if known or min(peaks) <= before + _LOUDER:
            return None
        self._talk = deque(peaks, _KEPT)
        return before

    def disown_background(self, *, over_agent: bool) -> float | None:
        """Returns the level under which what has passed was only a peak of the background."""
        level, known = self._background.level, self._caller.learned is not None
        if level is None or self._given_up or self._softer >= _RANGE:
            return None
        limit = self._caller.expected - _SAME_VOICE
        # Nobody interrupts with less than a syllable, and softly too.
        if not (over_agent and 0 < len(self._talk) < _SYLLABLE):
            # Until it is confirmed, the background may be the caller, masked as they interrupt.
            if known and not self._background.confirmed:
                return None
            limit = min(limit, level + (_SAME_VOICE if known else _OVER_BACKGROUND[0]))
        if self._talk and self.talk_level < limit:
            self._talk.clear()
        return limit

    @property
    def _given_up(self) -> bool:
        return self._caller.unanswered_prompts >= len(_OVER_BACKGROUND)

    def _reference(self) -> float:
        """The level of whoever is taken for the caller."""
        if len(self._talk) >= _ENOUGH_SPEECH:
            return self.talk_level
        busy = self._background.level is not None and not self._caller.unanswered_prompts
        expected = self._caller.expected
        return expected if busy or not self._talk else min(self.talk_level, expected)
