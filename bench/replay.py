"""Replays generated calls: with the same agent, and after one FAQ answer is edited.

    python -m bench.replay AGENT QUESTIONS.csv [--calls 1000]

AGENT has a `knowledge/faq.csv` with the columns id, question and answer, and QUESTIONS.csv has a
column `question`. Needs a running stack, on which it uses topics of its own.
"""

import argparse
import asyncio
import csv
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from datetime import timedelta
from itertools import chain, islice
from pathlib import Path

from backbone.bus import open_bus
from backbone.records import Reply, now
from callstream.stack import running_settings
from processors.orchestrator import prepare
from processors.understanding.words import words_of
from tests.isolation import environment_of, isolated
from tests.replay.recording import record_call

DISTINCT_CALLS = 1000


def utterances(questions):
    """No two alike, so that no cache helps: the questions, then each with a word left out."""
    split = [question.split() for question in questions]
    shortened = (words[:n] + words[n + 1 :] for n in range(1, 9) for words in split)
    lines = (" ".join(words) for words in chain(split, shortened))
    distinct = list({tuple(words_of(line)): line for line in lines}.values())[: 3 * DISTINCT_CALLS]
    if len(distinct) < 3 * DISTINCT_CALLS:
        sys.exit("There are too few questions.")
    return iter(random.Random(1).sample(distinct, len(distinct)))


async def generate(settings, folder, questions, calls):
    """Publish the calls, and return the article that answered each turn."""
    agent, lines, made, sources = prepare(folder), utterances(questions), [], {}
    start = now() - timedelta(minutes=5)
    async with open_bus(settings) as bus:
        for number in range(calls):
            if number < DISTINCT_CALLS:
                made.append(await record_call(agent, "", start, list(islice(lines, 3))))
            own = {"call_id": f"{int(start.timestamp())}.{number}"}
            records = [one.model_copy(update=own) for one in made[number % DISTINCT_CALLS]]
            await bus.publish(*records)
            for reply in records:
                if isinstance(reply, Reply) and reply.decision.rule == "article":
                    sources[reply.call_id, reply.turn] = reply.decision.kb_refs[0]
    return sources


def replay(settings, folder, *options):
    """The command's JSON, its seconds and its peak memory in MiB."""
    began = time.monotonic()
    command = [sys.executable, "-m", "callstream", "replay", "--agent", folder, "--json", *options]
    environment = os.environ | environment_of(settings) | {"CALLSTREAM_AGENTS": str(folder)}
    process = subprocess.Popen(command, stdout=subprocess.PIPE, env=environment)
    found = json.load(process.stdout)
    usage = os.wait4(process.pid, 0)[2]
    return found, time.monotonic() - began, round(usage.ru_maxrss / 1024)


def edit_answer(sheet, article):
    rows = list(csv.DictReader(sheet.read_text().splitlines()))
    for row in rows:
        if row["id"] == article and row["answer"]:
            row["answer"] += " It is free."
    sheet.chmod(0o644)
    with sheet.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("agent", type=Path)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--calls", type=int, default=1000)
    asked = parser.parse_args()
    rows = csv.DictReader(asked.questions.read_text().splitlines())
    questions = [row["question"] for row in rows]
    with (
        tempfile.TemporaryDirectory() as scratch,
        isolated(running_settings(), Path(scratch) / "home") as settings,
    ):
        folder = shutil.copytree(asked.agent, Path(scratch) / "agent")
        answered = asyncio.run(generate(settings, folder, questions, asked.calls))
        _, starting, _ = replay(settings, folder, "--tenant", "nobody", "--since", "2100-01-01")
        same, seconds, mib = replay(settings, folder)
        print(
            f"Same agent: {same['calls']} calls, {same['turns']} turns, {same['changed']} changed"
        )
        rate = same["turns"] / (seconds - starting)
        print(f"{seconds:.1f} s, of which {starting:.1f} s to start: {rate:.0f} turns/s, {mib} MiB")

        article = Counter(answered.values()).most_common(1)[0][0]
        edit_answer(folder / "knowledge" / "faq.csv", article)
        affected = {turn for turn, source in answered.items() if source == article}
        reported = {(d["call_id"], d["turn"]) for d in replay(settings, folder)[0]["diffs"]}
        print(
            f"One answer edited: {len(affected)} turns used it, {len(affected & reported)} of "
            f"them reported, and {len(reported - affected)} others"
        )


if __name__ == "__main__":
    main()
