"""Decides each turn of a call. Start with the table of rules in `policy`."""

from processors.orchestrator.dialogue import Decided, decide, take_turn
from processors.orchestrator.rehearsal import Rehearsal
from processors.orchestrator.roster import ReadyAgent, Roster, prepare

__all__ = ["Decided", "ReadyAgent", "Rehearsal", "Roster", "decide", "prepare", "take_turn"]
