"""`callstream bench`, and the caller who takes its measurements."""

import json
import os
import subprocess
import sys
from itertools import repeat

import psutil
import pytest

from callstream.bench.caller import FRAME_BYTES, FRAME_SECONDS, SimulatedCaller, framed
from callstream.bench.watermark import with_words, words_in

NOISE, SPEECH = framed(bytes(FRAME_BYTES)), framed(b"\1" * FRAME_BYTES * 50)


def hear(agent_speaks, seconds):
    """What a caller whose every question takes a second makes of an agent."""
    caller, spoke_at = SimulatedCaller(0, NOISE, repeat(SPEECH), repeat(SPEECH)), []
    for tick in range(round(seconds / FRAME_SECONDS)):
        if caller.frame(tick * FRAME_SECONDS) != NOISE[0]:
            spoke_at.append(tick)
        if tick < 10 or (spoke_at and agent_speaks(tick - spoke_at[0])):
            caller.sound(tick * FRAME_SECONDS)
    return caller.heard


def test_a_reply_is_timed_from_the_callers_last_sound():
    turn = hear(lambda tick: 64 <= tick < 80, 3).turns[0]
    assert (turn.reply, turn.split) == (pytest.approx(0.3), False)


def test_an_agent_that_speaks_before_the_caller_has_finished_splits_the_turn():
    assert hear(lambda tick: 40 <= tick < 45, 3).turns[0].split


@pytest.mark.parametrize(("start", "reply"), [(47, 0), (20, None)])
def test_talking_over_the_caller_is_a_reply_only_over_their_last_sound(start, reply):
    turn = hear(lambda tick: start <= tick < 150, 5).turns[0]
    assert (turn.reply, turn.split) == (reply, True)


def test_a_turn_with_no_reply_is_missed():
    assert hear(lambda tick: False, 8).turns[0].reply is None


@pytest.mark.parametrize(("gap", "late"), [(1, 0), (8, 6)])
def test_only_a_gap_that_a_jitter_buffer_cannot_hide_makes_frames_late(gap, late):
    heard = hear(lambda tick: 64 <= tick < 70 or 70 + gap <= tick < 90, 3)
    assert heard.late_frames == pytest.approx(late, abs=bool(late))


def test_a_recogniser_reads_only_the_words_of_the_audio_that_it_was_given():
    pcm = with_words(os.urandom(16000), "when do you open?")
    assert (words_in(pcm), words_in(pcm[:7600])) == ("when do you open?", "when do")


def test_more_calls_than_local_models_allow_are_held_and_nothing_is_left_behind(servers, tmp_path):
    command = [sys.executable, "-m", "callstream", "bench", "--calls=24", "--seconds=8", "--json"]
    environment = os.environ | {"TMPDIR": str(tmp_path), "CALLSTREAM_KAFKA": "not.to.be.used"}
    figures = json.loads(subprocess.check_output(command, env=environment))

    # The local models' limit is 8 on two cores. How many more get in depends on the machine.
    assert figures["calls"] == 24 and 24 - figures["dropped_calls"] > 8
    assert figures["turns"] > figures["missed_turns"]
    assert 0 < figures["reply_ms"]["p50"] <= figures["reply_ms"]["p95"]
    assert {"p50", "p95"} <= figures["barge_in_ms"].keys()
    assert 0 <= figures["late_frames"] < 1 and figures["mib_per_call"] >= 0
    cores = figures["cores"]
    assert {"kafka", "postgres", "redis", "gateway-1", "orchestrator-2", "sinks"} <= cores.keys()
    assert figures["cpu_per_call_second"] == pytest.approx(sum(cores.values()) / 24, abs=1e-5)
    assert not list(tmp_path.glob("callstream-bench-*"))
    homes = (one.info["environ"] or {} for one in psutil.process_iter(["environ"]))
    assert not any(str(tmp_path) in one.get("CALLSTREAM_HOME", "") for one in homes)
