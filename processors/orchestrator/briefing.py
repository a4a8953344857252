"""What an operator is told of the call so far. It is made by rules, so it never waits."""

from collections.abc import Sequence

from backbone.phrasebook import Phrasebook
from backbone.records import Briefing, HandoffCode, TurnContext
from processors.orchestrator.state import State

_KEPT = 5
_LONGEST_QUOTE = 240


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE].rsplit(" ", 1)[0] + "…"


def quoted(words: Phrasebook, text: str) -> str:
    return words.text("quote", words=shortened(text))


def noted(notes: Sequence[str], *new: str) -> tuple[str, ...]:
    """The first note says why they called, so it stays when the middle of a long call goes."""
    kept = [*(note for note in notes if note not in new), *dict.fromkeys(new)]
    return (*kept[:1], *kept[1:][1 - _KEPT :])


def request_text(words: Phrasebook, asks: Sequence[str]) -> str:
    if not asks:
        return words.text("brief_nothing_asked")
    return words.text("brief_asked", asks="; ".join(quoted(words, ask) for ask in asks))


def briefing(
    words: Phrasebook, state: State, context: TurnContext, code: HandoffCode | None
) -> Briefing:
    step = f"next_step_{'crisis' if state.in_crisis else code}"
    if step not in words:
        step = "next_step" if state.topic else "next_step_nothing_asked"
    advice = [words.text(step)]
    # Caller ID can be forged, so what it leads to is for the operator's eyes and is never spoken.
    if context.customer_name:
        advice.append(words.text("brief_customer", name=context.customer_name))
    if context.recent_calls:
        advice.append(words.text("brief_history", summary=context.recent_calls[0]))
    return Briefing(
        customer_request_text=request_text(words, state.asks),
        ai_outcome_text=" ".join(state.deeds) or words.text("brief_nothing_done"),
        recommended_next_step=" ".join(advice),
    )


def summary(words: Phrasebook, state: State) -> str:
    asks = [state.topic] if state.topic else state.asks[-1:]
    return " ".join([request_text(words, asks), *state.deeds[-1:]])
