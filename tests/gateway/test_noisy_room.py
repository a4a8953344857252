"""Other voices in the caller's room. A voice is a steady level, and the level names its words."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backbone.records import Utterance
from media_gateway.echo import EchoDetector, window_level
from media_gateway.segmenter import VadSegmenter
from media_gateway.speech.protocols import SAMPLE_RATE, Heard
from media_gateway.speech.vad import WINDOW_BYTES, WINDOW_SECONDS
from media_gateway.turns import events
from media_gateway.turns.playback import FRAME_SECONDS
from media_gateway.turns.table import Phase
from media_gateway.turns.timing import Timing
from tests.gateway.audio_call import AudioCall
from tests.gateway.instant import tone
from tests.gateway.virtual_call import LONG, TIMING, WORD_SECONDS, says

CALLER, TV, FAR_TV, SOFT, TURNED_AWAY, COUGH, IN_CRISIS = 3000, 530, 170, 520, 900, 20000, 510
TV_PEAK, HESITATING = 1300, 3001
QUESTION, NEWS, SOFT_QUESTION = "When do you open?", "And now the news.", "Where is the branch?"
CRISIS = "I am going to kill myself."
WORDS = {
    CALLER: QUESTION,
    HESITATING: "Tell me",
    TV: NEWS,
    TV_PEAK: NEWS,
    FAR_TV: NEWS,
    SOFT: SOFT_QUESTION,
    TURNED_AWAY: SOFT_QUESTION,
    IN_CRISIS: CRISIS,
}
# Our own voice is so soft that nothing passes for its echo, or loud enough to mask a television.
AGENT_LEVELS = 300, 5000


class Recognizer:
    """It hears each voice that lasts longer than a lead-in, and a television's peak."""

    def __init__(self):
        self._audio = b""

    def stretch(self):
        return Recognizer()

    def feed(self, pcm):
        self._audio += pcm

    async def transcribe(self):
        runs = itertools.groupby(np.frombuffer(self._audio, "<i2").tolist())
        long = 0.42 * SAMPLE_RATE
        voices = [level for level, run in runs if level == TV_PEAK or len(list(run)) > long]
        return Heard(" ".join(dict.fromkeys(WORDS[one] for one in voices if one in WORDS)), 0.9)


class AnySoundIsVoice:
    def track(self):
        self._audio = b""
        return self

    def feed(self, pcm):
        self._audio += pcm

    def run(self):
        while len(self._audio) >= WINDOW_BYTES:
            pcm, self._audio = self._audio[:WINDOW_BYTES], self._audio[WINDOW_BYTES:]
            yield SimpleNamespace(pcm=pcm, probability=float(any(pcm)))


class RoomCall(AudioCall):
    def __init__(self, agent_level, **settings):
        def voice(text):
            return tone(agent_level, WORD_SECONDS * len(text.split()))

        super().__init__(
            AnySoundIsVoice(), Recognizer(), voice, answers={"speech": says(LONG)}, **settings
        )
        self.recognition_delay = 0.4

    async def sound(self, level, seconds):
        await self.hear(tone(level, seconds))

    async def ask(self, level=CALLER, seconds=1.5):
        await self.sound(level, seconds)
        self.spoke_until = self.now

    async def sound_until(self, level, phase):
        while self.phase is not phase:
            assert self.now < 120
            await self.sound(level, FRAME_SECONDS)

    async def hear_out(self, level):
        await self.sound_until(level, Phase.SPEAKING)
        await self.sound_until(level, Phase.LISTENING)

    @property
    def cut_off(self):
        return [one.text for one in self.of(Utterance) if one.barge_in_interrupted]

    async def checked(self):
        self.tell(events.ConnectionClosed())
        return self.until(Phase.DETACHED).events("media_lost")[0].checked


@pytest.fixture(params=AGENT_LEVELS)
async def call(request):
    call = RoomCall(request.param)
    await call.hear_out(0)
    await call.sound(0, 1)
    return call


@pytest.fixture
async def known(call):
    """The caller has asked one question in a quiet room, and heard the answer."""
    await call.ask()
    await call.hear_out(0)
    await call.sound(0, 1)
    return call


@pytest.mark.parametrize("television", [TV, FAR_TV])
async def test_a_television_neither_holds_the_turn_open_nor_cuts_the_reply(call, television):
    await call.ask()
    await call.sound(television, 20)
    assert call.reply_delay() < 1.2
    assert (call.said("speech"), call.said()[1:], call.cut_off) == ([QUESTION], [LONG], [])


async def test_a_caller_who_goes_on_with_a_soft_word_is_not_talked_over(known):
    replies = len(known.events("reply_started"))
    await known.ask(HESITATING)
    await known.sound(0, TIMING.after_fragment - 0.15)
    await known.sound(SOFT, 0.4)
    await known.ask()
    assert len(known.events("reply_started")) == replies
    await known.hear_out(0)
    assert len(known.said("speech")) == 2


async def test_a_television_that_talks_through_the_greeting_gets_no_answer():
    call = RoomCall(AGENT_LEVELS[1])
    await call.sound(TV, 8)
    await call.ask()
    await call.sound(TV, 8)
    assert (call.said("speech"), call.cut_off) == ([QUESTION], [])
    assert call.reply_delay() < 1


async def test_words_from_before_a_much_louder_voice_are_not_the_callers(call):
    await call.sound(TV, 1.5)
    await call.ask()
    await call.sound(TV, 3)
    assert call.said("speech") == [QUESTION]


async def test_a_crisis_is_kept_whoever_seems_to_have_said_it(call):
    await call.sound(IN_CRISIS, 1.5)
    await call.ask()
    await call.sound(0, 1)
    assert call.said("speech") == [f"{CRISIS} {QUESTION}"]


async def test_the_caller_interrupts_over_a_television_at_once(call):
    await call.ask()
    await call.sound(TV, 4)
    await call.sound(CALLER, 0.12)
    assert call.phase is Phase.BARGE_IN
    await call.ask()
    await call.sound(TV, 2)
    assert (call.said("speech"), len(call.cut_off)) == ([QUESTION, QUESTION], 1)


async def test_a_peak_of_the_television_only_pauses_the_reply(call):
    await call.ask()
    await call.sound(TV, 4)
    await call.sound(TV_PEAK, 0.16)
    assert call.phase is Phase.BARGE_IN
    await call.sound(TV, 6)
    assert (call.said("speech"), call.said()[1:], call.cut_off) == ([QUESTION], [LONG], [])


async def test_a_pause_in_the_programme_does_not_make_it_the_caller(call):
    await call.ask()
    await call.sound(TV, 9)
    await call.sound(0, 2)
    await call.sound(TV, 2)
    await call.sound(0, 1.5)
    assert call.said("speech") == [QUESTION]


async def test_a_caller_who_is_soft_from_the_start_is_answered_at_once(call):
    await call.ask(SOFT)
    await call.sound(0, 1)
    assert call.heard == [SOFT_QUESTION]
    assert call.reply_delay() < 0.7


async def test_a_caller_who_moves_away_is_answered_at_once(known):
    await known.ask(SOFT, 8)
    await known.sound(0, 1)
    assert known.heard == [QUESTION, SOFT_QUESTION]
    assert known.reply_delay() < 0.7


async def test_a_caller_who_turns_away_within_a_turn_loses_no_words(call):
    await call.ask()
    await call.ask(SOFT, 1)
    await call.sound(0, 10)
    assert call.said("speech") == [QUESTION, SOFT_QUESTION]
    assert await call.checked()


async def test_soft_words_within_a_sentence_are_kept(call):
    for level in (CALLER, SOFT, CALLER):
        await call.ask(level, 1.1)
    await call.sound(0, 1)
    assert SOFT_QUESTION in call.heard[-1]


@pytest.mark.parametrize("pause", [0, 0.3, 3])
async def test_a_loud_cough_does_not_make_the_caller_seem_soft(call, pause):
    await call.sound(COUGH, 0.24)
    await call.sound(0, pause)
    await call.ask()
    await call.sound(0, 1)
    assert call.heard == [QUESTION]
    assert call.reply_delay() < 0.7
    assert call.machine.state.caller.level.learned < window_level(tone(CALLER, 0.1)) + 7


async def test_a_caller_who_turns_away_from_the_phone_is_heard_over_a_far_television(call):
    await call.ask()
    await call.hear_out(FAR_TV)
    await call.ask(TURNED_AWAY)
    await call.sound(FAR_TV, 2)
    assert call.said("speech") == [QUESTION, SOFT_QUESTION]


async def test_a_caller_no_louder_than_the_television_is_heard_before_we_hang_up(call):
    await call.ask()
    for _ in ("the reply", "a prompt", "another"):
        await call.hear_out(TV)
    assert call.said("speech") == [QUESTION]
    await call.ask(SOFT, 2)
    await call.sound(0, 1)
    assert (call.heard[-1], call.commands) == (SOFT_QUESTION, [])


async def test_a_pause_in_the_programme_at_a_prompt_does_not_make_it_the_caller(call):
    await call.ask()
    await call.hear_out(TV)
    await call.sound_until(TV, Phase.SPEAKING)
    await call.sound_until(0, Phase.LISTENING)
    await call.sound(TV, 2)
    await call.sound(0, 2)
    assert call.said("speech") == [QUESTION]


async def test_once_the_room_is_quiet_a_soft_caller_is_heard_after_one_prompt(call):
    await call.ask()
    await call.sound(TV, 10)
    await call.hear_out(0)
    await call.sound(0, 1)
    await call.ask(SOFT)
    await call.sound(0, 1)
    assert call.heard == [QUESTION, SOFT_QUESTION]


async def test_another_gateway_knows_the_caller_from_the_television(known):
    known.attach()
    await known.sound(TV, 7)
    await known.ask()
    await known.sound(TV, 2)
    assert (known.said("speech"), known.cut_off) == ([QUESTION, QUESTION], [])


async def test_a_setting_takes_every_voice_for_the_callers():
    call = RoomCall(AGENT_LEVELS[0], timing=Timing(softer=100))
    await call.hear_out(0)
    await call.ask()
    await call.sound(TV, 8)
    await call.sound(0, 2)
    assert call.heard == [f"{QUESTION} {NEWS}"]


async def test_a_recording_with_speech_that_nobody_checked_is_not_cleared(call):
    await call.ask()
    await call.sound(TV, 12)
    assert not await call.checked()


@pytest.mark.parametrize("delay", [1, 12, 28])
def test_echo_is_told_from_another_voice_by_rising_and_falling_with_ours(delay):
    ours, theirs = np.random.default_rng(delay).uniform(2000, 9000, (2, 30)).repeat(5, axis=1)

    def explained(heard):
        echo = EchoDetector(TIMING)
        for frame, level in enumerate(ours):
            echo.sent(tone(level, FRAME_SECONDS))
            if frame > delay and frame % 2:
                echo.masks(window_level(tone(heard[frame - delay] / 12, WINDOW_SECONDS)))
        return echo.explains_masked()

    assert (explained(ours), explained(theirs)) == (True, False)


SOUNDS = st.tuples(st.sampled_from([0, *WORDS, COUGH]), st.integers(1, 90), st.booleans())


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(SOUNDS, max_size=14))
def test_in_any_room_starts_and_stops_alternate_and_a_loud_caller_is_heard(sounds):
    segmenter, changes, audio = VadSegmenter(TIMING), [], b""
    ending = [(0, 60, False), (CALLER + 1, 30, False), (0, 60, False)]
    for level, windows, agent_speaks in sounds + ending:
        for _ in range(windows):
            segmenter.sent(tone(AGENT_LEVELS[1], FRAME_SECONDS) if agent_speaks else None)
            changes.append(segmenter.hear(tone(level, WINDOW_SECONDS), float(level > 0)))
            audio += segmenter.take_audio()
    edges = [one for one in changes if isinstance(one, events.SpeechStarted | events.SpeechStopped)]
    assert list(map(type, edges)) == [events.SpeechStarted, events.SpeechStopped] * (
        len(edges) // 2
    )
    assert tone(CALLER + 1, 25 * WINDOW_SECONDS) in audio


def test_a_caller_who_goes_on_with_a_soft_first_sound_is_heard_with_the_first_loud_one():
    segmenter = VadSegmenter(Timing())
    levels = [CALLER] * 30 + [0] * 20 + [SOFT, CALLER, CALLER]
    changes = [
        segmenter.hear(np.full(WINDOW_BYTES // 2, level, "<i2").tobytes(), float(level > 0))
        for level in levels
    ]
    started = [at for at, one in enumerate(changes) if isinstance(one, events.SpeechStarted)]
    assert started == [1, 51]
