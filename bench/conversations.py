"""Whole calls with no model: how many get their job done.

    python -m bench.conversations DATA [--half odd|even]

DATA holds bookings.jsonl and details.csv. The result is JSON; misses go to standard error.
"""

import argparse
import asyncio
import csv
import json
import statistics
import sys
import tempfile
from collections import defaultdict
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from callstream.scenarios.format import Scenario
from callstream.scenarios.goals import Goal, WantedCall
from callstream.scenarios.running import Player, Verdict, as_text, figures, judge
from processors.models import RecordedModels
from processors.orchestrator import prepare
from processors.understanding import warm_up

_EVERY_QUARTER = [f"{hour:02}:{minute:02}" for hour in range(8, 20) for minute in (0, 15, 30, 45)]
_BOOKINGS = f"""name = "Riverbend"
[tools]
enabled = ["take_message", "book_callback", "book_slot"]
[tools.slots]
days = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
times = {json.dumps(_EVERY_QUARTER)}
"""
_REGISTER = "I want to register"
_FORM = """name = "Riverbend"
region = "GB"
[tools.http.register]
description = "Register a detail."
phrases = ["I want to register"]
url = "https://example.com/register"
writes = true
fields.detail = {{ kind = "{kind}", question = "Go ahead, please." }}
"""


def _player(folder: Path, settings: str) -> Player:
    folder.mkdir()
    (folder / "agent.toml").write_text(settings, encoding="utf-8")
    return partial(as_text, prepare(folder), RecordedModels(()), 8)


def _booking(row: dict[str, Any]) -> Scenario:
    answers = row["answers"] | {"name": "Dana Whitfield", "phone": "415 555 0123"}
    answers["confirm"] = [*filter(None, [row["correction"]]), row["yes"]]
    goal = Goal(
        says=row["opening"],
        answers=answers,
        calls=(WantedCall(tool="book_slot", values=row["books"]),),
        never_asked=tuple(row["given"]),
        asked_once=True,
    )
    return Scenario(caller="anonymous", at=datetime.fromisoformat("2019-03-01T07:00"), goal=goal)


async def bookings(rows: list[dict[str, Any]], folder: Path) -> dict[str, float]:
    play = _player(folder / "bookings", _BOOKINGS)
    verdicts = [await judge(folder, None, _booking(row), play) for row in rows]
    for verdict in verdicts:
        _report(verdict)
    turns = [each for verdict in verdicts if verdict.goal for each in verdict.goal.turns]
    p95 = statistics.quantiles([decision.latency_ms for _, decision in turns], n=20)[-1]
    return figures(verdicts) | {"p95_ms": p95}


def _report(verdict: Verdict) -> None:
    if verdict.faults and verdict.goal:
        said = (f"  > {line}\n    {decision.reply_text}" for line, decision in verdict.goal.turns)
        print(*verdict.faults, *said, sep="\n", file=sys.stderr)


async def details(rows: list[dict[str, str]], folder: Path) -> dict[str, dict[str, float]]:
    """`alone`: each try is a call of its own. `in_turn`: a wrong read-back gets the next try."""
    right: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    players = {k: _player(folder / k, _FORM.format(kind=k)) for k in {row["kind"] for row in rows}}
    for row in rows:
        tries = [row[key] for key in ("first", "second", "third") if row[key].strip()]
        play = players[row["kind"]]
        ways = {
            "alone": [[each] for each in tries],
            "in_turn": [tries[:count] for count in range(1, len(tries) + 1)],
        }
        for way, calls in ways.items():
            taken = [await _taken(play, lines) for lines in calls]
            right[way][row["kind"]].append(row["value"].lower().replace(" ", "") in taken)
        if not right["in_turn"][row["kind"]][-1]:
            print(row["value"], "<-", tries, file=sys.stderr)
    return {way: {k: statistics.mean(v) for k, v in kinds.items()} for way, kinds in right.items()}


async def _taken(play: Player, tries: list[str]) -> str | None:
    """What is written if the caller says no to each read-back but the last."""
    async with play(Scenario(goal=Goal(says=(_REGISTER,)))) as line:
        (last,) = await line.say(_REGISTER)
        for each in tries:
            if last.asks == "confirm":
                await line.say("no")
            (last,) = await line.say(each)
        calls = (await line.say("yes"))[0].tool_calls if last.asks == "confirm" else ()
    return json.loads(calls[0].arguments_json)["detail"].lower().replace(" ", "") if calls else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--half", choices=("odd", "even"))
    parser.add_argument("--only", choices=("bookings", "details"))
    options = parser.parse_args()
    half = {"odd": slice(0, None, 2), "even": slice(1, None, 2), None: slice(None)}[options.half]
    lines = (options.data / "bookings.jsonl").read_text(encoding="utf-8").splitlines()
    with (options.data / "details.csv").open(encoding="utf-8", newline="") as file:
        tries = list(csv.DictReader(file))
    warm_up()
    result: dict[str, object] = {}
    with tempfile.TemporaryDirectory() as scratch:
        if options.only != "details":
            rows = [json.loads(line) for line in lines[half]]
            result["bookings"] = asyncio.run(bookings(rows, Path(scratch)))
        if options.only != "bookings":
            result["details"] = asyncio.run(details(tries[half], Path(scratch)))
    print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
