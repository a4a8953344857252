"""How well openings are routed to tasks, and the weights and examples that do it.

    python -m bench.routing [--write] [--misses]

Each folder of bench/openings and bench/calls is a business, with model-written and model-labelled
lines. A business is scored with examples and weights that none of its own lines went into.
"""

import argparse
import json
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import tomli_w
from numpy.typing import NDArray

from backbone.languages import packs
from backbone.records import Route, TurnContext, now
from backbone.session.conversation import Conversation
from callstream.scenarios.format import load
from processors.orchestrator import ReadyAgent, prepare
from processors.orchestrator.local_reader import routing
from processors.orchestrator.local_reader.clauses import split
from processors.orchestrator.local_reader.requests import BEGUN, OFFERED
from processors.orchestrator.local_reader.wording import ClauseWording
from processors.orchestrator.state import State
from processors.orchestrator.tool_phrases import APPOINTMENT_REQUESTS, models_for
from processors.orchestrator.turn import Turn
from processors.understanding import read
from processors.understanding.classifier import ORDINARY, Classifier
from processors.understanding.encoder import embed_ahead
from processors.understanding.words import language

OPENINGS, CALLS = Path(__file__).with_name("openings"), Path(__file__).with_name("calls")
_LABELS = {tool: label for label, tool in APPOINTMENT_REQUESTS.items()} | {
    "take_message": "message",
    "book_callback": "callback",
}
_FOLDS, _STEPS, _LONGEST_STEP, _PENALTY = 5, 20, 5, 1.0
Array = NDArray[np.float64]
Weights = dict[str, float]
Lines = list[tuple[str, str]]


@dataclass(frozen=True)
class Case:
    fold: int
    text: str
    label: str
    signs: dict[str, routing.Signs]
    tools: dict[str, str | None]
    screening_signs: dict[str, routing.Signs]

    @property
    def screening(self) -> "Case":
        return replace(self, signs=self.screening_signs)

    @property
    def right(self) -> NDArray[np.bool_]:
        """Whichever label leads to the right tool will do, but for an offer taken for a request."""
        exact = self.label in ("trouble", "book", "cancel", "cannot_come")
        wanted = self.tools[self.label]
        return np.array([n == self.label if exact else t == wanted for n, t in self.tools.items()])


def lines_of(file: Path) -> Lines:
    rows = (line.split("\t") for line in file.read_text(encoding="utf-8").splitlines())
    return [(label, text) for label, text in rows]


def lines_for(agent: ReadyAgent) -> Lines:
    """Of a round of whole calls, the openings of those that have one job."""
    if (folder := agent.agent.folder).parent == OPENINGS:
        return lines_of(folder / "lines.tsv")
    verification = agent.settings.tools.verification
    skipped = {"check_availability", verification and verification.tool}
    found = []
    for goal in (each.goal for each in load(folder / "calls.toml") if each.goal):
        tools = {call.tool for call in goal.calls} - skipped
        # A caller who ends with a move may have opened with a cancellation.
        if len(tools) == 1 == len(goal.says) and tools != {"move_appointment"}:
            found.append((_LABELS.get(tool := tools.pop(), tool), goal.says[0]))
    return found


def examples(code: str, businesses: list[ReadyAgent]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for label, text in lines_of(OPENINGS / f"any-business-{code}.tsv"):
        found[label].append(text)
    for each in businesses:
        for label, text in lines_for(each):
            found[routing.OWN if label in each.settings.tools.own else label].append(text)
    return {ORDINARY if label == routing.NONE else label: texts for label, texts in found.items()}


def cases_of(agent: ReadyAgent, fold: int, classifiers: list[Classifier]) -> list[Case]:
    code, found = agent.settings.language, []
    route = Route(mode="ai", reason="rehearsal", tenant="", queue="", handoff_queue="")
    lines = lines_for(agent)
    for model in models_for(code):
        embed_ahead(model, [text for _, text in lines])
    for label, text in lines:
        request = Conversation("opening", route).request("speech", now(), text)
        turn = Turn(agent, request, TurnContext(), State(), read(text, code))
        clauses = [ClauseWording(turn, clause) for clause in split(text, code)]
        matter = [each for each in clauses if each.clause.business or each.kind]
        signs = routing.signs(turn, matter, classifiers) if matter else {}
        wanted = f"tool:{label}" if label in agent.settings.tools.own else label
        if wanted in signs:
            tools = {name: routing.tool_for(turn, name) for name in signs}
            screening = routing.signs(turn, matter, classifiers[:1])
            found.append(Case(fold, text, wanted, signs, tools, screening))
    return found


def matrix(case: Case, names: list[str]) -> Array:
    return np.array(
        [[signs.get(name, 0) for name in names] for signs in case.signs.values()], float
    )


def fit(cases: list[Case]) -> Weights:
    """A conditional logit with a ridge penalty, by Newton's method."""
    names = sorted({name for case in cases for signs in case.signs.values() for name in signs})
    weights, rows = np.zeros(len(names)), [(matrix(case, names), case.right) for case in cases]
    stacked = np.concatenate([signs for signs, _ in rows])
    right = np.concatenate([each for _, each in rows])
    owner = np.repeat(np.arange(len(rows)), [len(each) for _, each in rows])
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    for _ in range(_STEPS):
        odds = np.exp(stacked @ weights)
        chances = odds / np.bincount(owner, odds)[owner]
        wanted = odds * right / np.bincount(owner, odds * right)[owner]
        centred = stacked - np.add.reduceat(stacked * chances[:, None], starts)[owner]
        curvature = (centred.T * chances) @ centred + _PENALTY * np.eye(len(names))
        step = np.linalg.solve(curvature, (chances - wanted) @ stacked + _PENALTY * weights)
        # Far from the best weights, a whole step overshoots.
        weights -= step / max(1, np.abs(stacked @ step).max() / _LONGEST_STEP)
    return dict(zip(names, weights.tolist(), strict=True))


def chances(case: Case, weights: Weights) -> Counter[str]:
    """Of each tool."""
    odds, by_tool = np.exp(matrix(case, [*weights]) @ [*weights.values()]), Counter[str]()
    for tool, chance in zip(case.tools.values(), odds / odds.sum(), strict=True):
        by_tool.update({tool: chance} if tool else {})
    return by_tool


def outcome(case: Case, by_tool: Counter[str]) -> str:
    likely = [(tool, chance) for tool, chance in by_tool.most_common(2) if chance >= OFFERED]
    wanted = case.tools[case.label]
    if not likely:
        return "missed" if wanted else "right"
    if likely[0][1] >= BEGUN:
        return "right" if likely[0][0] == wanted else "wrong_task"
    return "offered" if wanted in dict(likely) else "wrong_offer"


def write(cases: list[Case], by_language: dict[str, list[ReadyAgent]]) -> None:
    head, screening = (
        "# Written by `python -m bench.routing --write`.",
        [c.screening for c in cases],
    )
    for file, own in (routing.WEIGHTS, cases), (routing.SCREENING_WEIGHTS, screening):
        tables = defaultdict(dict)
        for name, weight in fit(own).items():
            tables[name.partition(".")[0]][name.partition(".")[2]] = round(weight, 2)
        file.write_text(f"{head}\n\n{tomli_w.dumps(tables)}")
    for code, businesses in by_language.items():
        listed = {k: "\n".join([*texts, ""]) for k, texts in examples(code, businesses).items()}
        text = tomli_w.dumps({"request_examples": listed}, multiline_strings=True)
        file = Path(packs.__file__).parent / code / "requests.toml"
        file.write_text(f"{head} The lines are model-written.\n\n{text}", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--misses", action="store_true")
    options = parser.parse_args()
    by_language: dict[str, list[ReadyAgent]] = defaultdict(list)
    for folder in sorted(
        each.parent for top in (OPENINGS, CALLS) for each in top.glob("*/agent.toml")
    ):
        by_language[(agent := prepare(folder)).settings.language].append(agent)
    cases: list[tuple[str, Case]] = []
    for code, businesses in by_language.items():
        for fold in range(_FOLDS):
            held_out = businesses[fold::_FOLDS]
            seen = examples(code, [each for each in businesses if each not in held_out])
            classifiers = [Classifier(language(code), model, seen) for model in models_for(code)]
            cases += (
                (code, case) for each in held_out for case in cases_of(each, fold, classifiers)
            )
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for fold in range(_FOLDS):
        others = [case for _, case in cases if case.fold != fold]
        weights, screening = fit(others), fit([case.screening for case in others])
        for code, case in (each for each in cases if each[1].fold == fold):
            passed = chances(case.screening, screening).total() >= routing.SCREENED
            by_tool = chances(case, weights)
            result = outcome(case, by_tool if passed else Counter())
            own = counts[f"{code} {'requests' if case.tools[case.label] else 'others'}"]
            own[result] += 1
            own["screened_out"] += not passed
            own["changed_by_screening"] += result != outcome(case, by_tool)
            if options.misses and result not in ("right", "offered"):
                print(result, case.label, case.text, file=sys.stderr)
    print(json.dumps(counts, indent=2))
    if options.write:
        write([case for _, case in cases], by_language)


if __name__ == "__main__":
    main()
