"""Reply and barge-in times with the local models, over real SIP, in the caller's audio.

    python -m bench.replies [--language en] [--turns 30] [--at-once 1]
    python -m bench.replies --interruptions 10
    python -m bench.replies --recordings CALLS

It calls the example agents on the running local stack. With --recordings it plays in each
NAME.wav of a folder, and scores the transcript against the caller's rows of NAME.csv.
"""

import argparse
import asyncio
import csv
import json
import random
from collections import Counter
from pathlib import Path

import jiwer
import numpy as np
import uvloop

from bench.word_errors import words
from callstream.caller.steps import Interrupt, Say, Wait, prepare, read_audio
from callstream.caller.switchboard import open_switchboard
from callstream.stack import Stack

AGENTS = {"en": ("northwind", "100"), "ru": ("volna", "300")}
QUESTIONS = Path(__file__).with_name("example_questions.tsv")
TURNS_A_CALL = 6


def spread(values):
    p50, p95 = np.percentile(values, [50, 95]) if values else (0, 0)
    return {"count": len(values), "p50": round(p50), "p95": round(p95)}


async def questions(language, count):
    rows = csv.DictReader(QUESTIONS.read_text().splitlines(), delimiter="\t")
    texts = [row["text"] for row in rows if row["agent"] == AGENTS[language][0] and row["article"]]
    random.Random(1).shuffle(texts)
    steps = await prepare([f"say:{text}?" for text in texts[:count]], language)
    return [steps[place % len(steps)] for place in range(count)]


async def ask(board, number, steps, at_once):
    """Each caller takes the next question, and calls again if the call has left the AI."""
    left, reports = list(steps), []

    async def caller(delay):
        await asyncio.sleep(delay)
        while left:
            async with board.dial(number) as call:
                for _ in range(TURNS_A_CALL):
                    await call.listen()
                    if not left or call.events("handoff_requested"):
                        break
                    await call.take(left.pop())
                await call.listen()
            reports.append(await board.report(call))

    await asyncio.gather(*(caller(1.7 * place) for place in range(at_once)))
    timings = [one.timings for report in reports for one in report.transcript if one.timings]
    decisions = [decision for report in reports for decision in report.decisions]
    return {
        "reply_ms": spread([ms for report in reports for ms in report.reply_ms]),
        **{
            stage: spread([getattr(one, stage) for one in timings])
            for stage in ("recognition_ms", "turn_end_ms", "decision_ms", "voice_ms")
        },
        "rules": Counter(decision.rule for decision in decisions),
    }


async def interrupt(board, number, steps):
    stops = []
    for first in range(0, len(steps), 3):
        opening, *others = steps[first : first + 3]
        script = [opening, *(Interrupt(step.pcm) for step in others), Wait(1)]
        stops += (await board.place(script, number)).barge_in_ms
    return {"barge_in_ms": spread(stops)}


async def play_in(board, recordings):
    """A recording can't answer the agent, so a call may be handed off before its end."""
    said, heard, whole = [], [], 0
    for pcm, rows in recordings:
        report = await board.place([Say(pcm), Wait(2)])
        spoken = [one.text for one in report.transcript if one.speaker == "caller"]
        said.append(words(" ".join(r["text"] for r in rows if r["speaker"] == "caller"), "en"))
        heard.append(words(" ".join(spoken), "en"))
        whole += report.outcome != "handed_off"
        print(json.dumps({"outcome": report.outcome, "said": said[-1], "heard": spoken}))
    return {"calls": len(said), "heard_to_the_end": whole, "wer": round(jiwer.wer(said, heard), 3)}


async def measure(asked, recordings):
    number = AGENTS[asked.language][1]
    async with open_switchboard(Stack()) as board:
        if recordings:
            return await play_in(board, recordings)
        if asked.interruptions:
            steps = await questions(asked.language, asked.interruptions * 3 // 2)
            return await interrupt(board, number, steps)
        return await ask(board, number, await questions(asked.language, asked.turns), asked.at_once)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--language", choices=AGENTS, default="en")
    parser.add_argument("--turns", type=int, default=30)
    parser.add_argument("--at-once", type=int, default=1)
    parser.add_argument("--interruptions", type=int, default=0)
    parser.add_argument("--recordings", type=Path)
    asked = parser.parse_args()
    recordings = [
        (
            read_audio(sound),
            list(csv.DictReader(sound.with_suffix(".csv").read_text().splitlines())),
        )
        for sound in sorted(asked.recordings.glob("*.wav") if asked.recordings else ())
    ]
    print(json.dumps(uvloop.run(measure(asked, recordings))))


if __name__ == "__main__":
    main()
