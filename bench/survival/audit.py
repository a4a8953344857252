"""What the log, the projections and the callers' audio say of a run."""

import asyncio
import math
import time
from collections import Counter
from itertools import pairwise

import numpy as np
from sqlalchemy import func, select

from backbone import session
from backbone.bus import open_bus
from backbone.records import SessionEvent, topics
from backbone.storage import database
from backbone.storage.live import open_live_view
from backbone.storage.tables.bookings import slots
from backbone.storage.tables.calls import call_logs
from backbone.storage.tables.conversations import ai_turns, segments
from backbone.storage.tables.interactions import timelines
from callstream.caller.rtp import FRAME_SECONDS, audible
from callstream.replay.selection import Selection, recorded_calls

CATCH_UP_SECONDS = 90
FRAME_SAMPLES, SYLLABLE_FRAMES = 160, 8
# In a frame's spectrum, by steps of 50 Hz: around the hum's 200 Hz, and ringing's 440 and 480.
TONES = [3, 4, 5, 7, 8, 9, 10, 11]


def events(recorded, kind):
    found = (one for one in recorded.records if isinstance(one, SessionEvent) and one.kind == kind)
    return sorted(found, key=lambda event: event.at)


async def settled(settings):
    """Every call on the log, and what the projections still lack once they have had time."""
    deadline = time.monotonic() + CATCH_UP_SECONDS
    while True:
        async with open_bus(settings) as bus:
            found = recorded_calls(bus, topics.CALL_HISTORY, Selection())
            log = {call.view.call_id: call async for call in found}
        async with open_live_view(settings) as live:
            lacking = [f"{call.call_id}: still live" for call in await live.calls(None)]
        lacking += unprojected(settings, log)
        if not lacking or time.monotonic() > deadline:
            return log, lacking
        await asyncio.sleep(2)


def unprojected(settings, log):
    engine = database.engine(settings)
    with engine.connect() as tables:

        def counts(table, *where):
            query = select(table.c.call_id, func.count()).where(*where).group_by(table.c.call_id)
            return Counter(dict(tables.execute(query).all()))

        outcomes = dict(tables.execute(select(call_logs.c.call_id, call_logs.c.outcome)).all())
        stored = {
            session.transcript: counts(segments, segments.c.source_type.in_(("asr", "tts"))),
            session.decisions: counts(ai_turns, ai_turns.c.kind == "decision"),
            session.timeline_of: counts(timelines),
        }
    engine.dispose()
    lacking = []
    for call_id, call in log.items():
        if not call.view.outcome or outcomes.get(call_id) != call.view.outcome:
            lacking.append(f"{call_id}: {call.view.outcome}, stored as {outcomes.get(call_id)}")
        for told, rows in stored.items():
            if (due := len(told(call.records))) > rows[call_id]:
                lacking.append(f"{call_id}: {rows[call_id]} of {due} in its {told.__name__}")
    return lacking


def bookings(settings):
    """How many appointments each call has booked."""
    engine = database.engine(settings)
    with engine.connect() as tables:
        found = Counter(tables.scalars(select(slots.c.booked_in)))
    engine.dispose()
    return found


def dropped(calls, log):
    """An Asterisk that crashes hangs up on nobody, so only the log tells of its calls."""
    hung_up = {call.call_id for call in calls if call and call.phone.hung_up.is_set()}
    lost = {
        call_id
        for call_id, recorded in log.items()
        if any(end.cause == "asterisk_restarted" for end in events(recorded, "ended"))
    }
    return ["unanswered"] * calls.count(None) + sorted(hung_up | lost)


def doubled(recorded):
    """What was said or done twice in a call."""
    played = (one for one in session.transcript(recorded.records) if one.source == "reply")
    whole = Counter(f"reply {one.turn}" for one in played if not one.barge_in_interrupted)
    kinds = ("disclosure_played", "queue_joined", "operator_connected")
    whole.update({kind: len(events(recorded, kind)) for kind in kinds})
    return [f"{recorded.view.call_id}: {what}" for what, count in whole.items() if count > 1]


def silences(call, recorded):
    """Each stretch with no sound either way, as seconds and start, until a person has the call."""
    line, answered = call.phone.rtp, events(recorded, "operator_connected") if recorded else []
    end = answered[0].at.timestamp() if answered else max(line.heard, default=call.answered_at)
    # With AMI down, the answer is logged late.
    end = min(end, person_first_heard(line))
    sounds = sorted(at for at in (*line.heard, *line.spoken) if at < end)
    moments = [call.answered_at, *sounds, max(end, call.answered_at)]
    return [(after - before, before) for before, after in pairwise(moments)]


def person_first_heard(line):
    """Only a person speaks words to the caller: the agent's voice is a hum."""
    if not line.heard:
        return math.inf
    samples = np.frombuffer(bytes(line.recording), "<i2")
    frames = samples[: len(samples) // FRAME_SAMPLES * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES)
    loud = np.array([audible(frame.tobytes()) for frame in frames])
    powers = np.abs(np.fft.rfft(frames * np.hanning(FRAME_SAMPLES))) ** 2
    voiced = loud & (powers[:, TONES].sum(axis=1) < 0.95 * powers.sum(axis=1))
    runs = np.convolve(voiced, np.ones(SYLLABLE_FRAMES))
    ends = np.flatnonzero(runs == SYLLABLE_FRAMES)
    return line.heard[0] + FRAME_SECONDS * (ends[0] - loud.argmax()) if len(ends) else math.inf


def callers_own(call, recorded, seconds, began):
    """The agent had said all of a reply, and the silence ended when the test caller spoke.

    That caller waits for the log to show that it is their turn, and for 5.5 s if it doesn't.
    """
    said = [
        one
        for one in session.transcript(recorded.records if recorded else [])
        if one.source == "reply" and abs(one.at.timestamp() - began) < 0.5
    ]
    whole = any(not one.barge_in_interrupted for one in said)
    return whole and any(abs(at - began - seconds) < 0.001 for at in call.phone.rtp.spoken)


def during(recorded, seconds, began):
    """The steps of a call around a silence, with their times from its start."""
    steps = [
        (one.at.timestamp() - began, getattr(one, "kind", None) or getattr(one, "source", None))
        for one in (recorded.records if recorded else [])
    ]
    near = sorted(step for step in steps if step[1] and -1 < step[0] < seconds + 0.3)
    return ", ".join(f"{what} {at:.1f}" for at, what in near)


def with_ai(recorded, at):
    """Whether the AI had the call then, and had not been asked for a person."""
    attached = events(recorded, "media_attached")
    left = [
        e for kind in ("handoff_requested", "queue_joined", "ended") for e in events(recorded, kind)
    ]
    until = min((event.at.timestamp() for event in left), default=float("inf"))
    return bool(attached) and attached[0].at.timestamp() <= at < until


def waits_for_queue(log, faults):
    """For each call that the AI had when the broker went, the seconds until it was queued."""
    return [
        joined.at.timestamp() - fault.began
        for fault in faults
        for recorded in log.values()
        if fault.part == "kafka" and with_ai(recorded, fault.began)
        for joined in events(recorded, "queue_joined")[:1]
    ]


def stayed(recorded, faults):
    """For a call that one of our processes failed under, whether it stayed with the AI.

    None for other calls, and for those that met a broker outage, which hands off by design.
    """
    met = [fault for fault in faults if with_ai(recorded, fault.began)]
    began, ended = recorded.view.started_at.timestamp(), recorded.view.ended_at
    no_broker = any(
        fault.part == "kafka"
        and began < fault.ended
        and (not ended or fault.began < ended.timestamp())
        for fault in faults
    )
    if no_broker or all(fault.kind == "outage" for fault in met):
        return None
    return recorded.view.handoff_code == "caller_request"
