"""Frames on the socket, and telling the caller's speech from noise and echo."""

import asyncio

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from backbone.onnx_models.sessions import onnx_session
from media_gateway.audiosocket import Deframer
from media_gateway.segmenter import VadSegmenter
from media_gateway.speech.protocols import SpeechChoice
from media_gateway.speech.providers import Providers
from media_gateway.speech.silero import FRESH_STATE, MODEL, Silero
from media_gateway.speech.vad import WINDOW_SECONDS, SpeechDetector
from media_gateway.turns.events import SpeechStarted, SpeechStopped
from media_gateway.turns.timing import Timing
from tests.gateway.instant import tone
from tests.gateway.peers import frame

FRAMES = st.lists(st.tuples(st.integers(0, 255), st.binary(max_size=700)), max_size=8)


def read_in_pieces(data, cuts):
    deframer, ends = Deframer(), sorted(cut % (len(data) + 1) for cut in cuts)
    pieces = (data[start:end] for start, end in zip([0, *ends], [*ends, len(data)], strict=True))
    return [found for piece in pieces for found in deframer.feed(piece)]


@given(FRAMES, st.lists(st.integers(0)))
def test_frames_come_out_the_same_however_the_reads_split_them(frames, cuts):
    assert read_in_pieces(b"".join(frame(*one) for one in frames), cuts) == frames


@given(st.binary(max_size=3000), st.lists(st.integers(0)))
def test_arbitrary_bytes_give_only_frames_that_were_in_them(data, cuts):
    frames = read_in_pieces(data, cuts)
    assert frames == read_in_pieces(data, [])
    assert data.startswith(b"".join(frame(*one) for one in frames))


def hear(segmenter, level, windows, probability=0.9):
    changes = (segmenter.hear(tone(level, WINDOW_SECONDS), probability) for _ in range(windows))
    return [type(change) for change in changes if change]


def test_a_click_is_not_speech_and_a_gap_between_words_does_not_end_it():
    segmenter = VadSegmenter(Timing())
    assert hear(segmenter, 3000, 1) + hear(segmenter, 0, 3, 0) == []
    assert hear(segmenter, 3000, 2) == [SpeechStarted]
    assert hear(segmenter, 0, 4, 0) + hear(segmenter, 3000, 5) == []
    assert hear(segmenter, 0, 5, 0) == [SpeechStopped]


def test_the_recogniser_gets_a_lead_in_but_not_the_idle_line():
    segmenter = VadSegmenter(Timing())
    hear(segmenter, 7, 500, 0)
    hear(segmenter, 3000, 2)
    assert segmenter.take_audio() == tone(7, 0.32) + tone(3000, 0.064)


@pytest.mark.parametrize("delay_frames", [0, 10, 28])
def test_our_own_voice_at_minus_20_db_is_no_speech_but_a_caller_over_it_is(delay_frames):
    segmenter = VadSegmenter(Timing())
    for sent in [tone(8000, 0.02)] + [None] * delay_frames:
        segmenter.sent(sent)
    assert hear(segmenter, 800, 10) == []
    assert hear(segmenter, 2000, 2) == [SpeechStarted]


def test_the_real_detector_takes_an_echo_for_speech_but_the_segmenter_does_not(sentence):
    echo = np.concatenate([np.zeros(1600), sentence / 10]).astype("<i2")
    detector, segmenter, likeliest = SpeechDetector(), VadSegmenter(Timing()), 0
    track = detector.track()
    for start in range(0, len(echo), 160):
        segmenter.sent(sentence[start : start + 160].tobytes().ljust(320, b"\0"))
        track.feed(echo[start : start + 160].tobytes())
        for window in detector.run():
            likeliest = max(likeliest, window.probability)
            assert segmenter.hear(window.pcm, window.probability) is None
    assert likeliest > 0.9


def test_a_quiet_caller_is_heard_once_our_echo_has_died_away():
    segmenter = VadSegmenter(Timing())
    for sent in [tone(8000, 0.02)] + [None] * 31:
        segmenter.sent(sent)
    assert hear(segmenter, 200, 2) == [SpeechStarted]


def test_unbroken_speech_is_cut_into_segments():
    changes = hear(VadSegmenter(Timing()), 3000, round(30 / WINDOW_SECONDS))
    assert changes == [SpeechStarted, SpeechStopped, SpeechStarted]


@pytest.fixture(scope="module")
def sentence():
    async def voiced():
        async with Providers() as providers:
            speech = await providers.speech(SpeechChoice("en"))
            return [pcm async for pcm in speech.say("We open at nine, and we close at five.")]

    return np.frombuffer(b"".join(asyncio.run(voiced())), "<i2")


def test_our_silero_agrees_with_onnx_runtime(sentence):
    theirs, ours = onnx_session(MODEL, 1), Silero()
    lines = np.array([sentence, sentence[::-1], sentence / 50], np.float32)
    our_state = np.array([FRESH_STATE] * 3)
    their_state, chances = our_state.swapaxes(0, 1), []
    for start in range(0, len(sentence) - 288, 256):
        windows = lines[:, start : start + 288]
        inputs = {"input": windows / 32768, "state": their_state, "sr": np.array(8000)}
        expected, their_state = theirs.run(None, inputs)
        chance, our_state = ours.judge(windows, our_state)
        assert chance == pytest.approx(expected[:, 0], abs=1e-3)
        chances.append(chance[0])
    assert min(chances) < 0.5 < max(chances)


@pytest.mark.parametrize(("hiss", "gain"), [(60, 1), (400, 1), (15, 0.03)])
def test_a_lines_hiss_is_not_judged_and_speech_over_it_still_is(sentence, hiss, gain):
    line = np.concatenate([np.zeros(256 * 100), sentence * gain])
    line += np.random.default_rng(0).normal(0, hiss, len(line))
    detector = SpeechDetector()
    detector.track().feed(line.clip(-32768, 32767).astype("<i2").tobytes())
    chances = [window.probability for window in detector.run()]
    assert not any(chances[40:100])
    assert max(chances[100:115]) > 0.5
