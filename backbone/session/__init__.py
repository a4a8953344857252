"""What a call's records add up to. All of it is pure, and blind to their order and to repeats."""

from backbone.session.folding import Session, fold
from backbone.session.story import TimelineEntry, decisions, timeline, transcript
from backbone.session.viewing import CallView, view

__all__ = [
    "CallView",
    "Session",
    "TimelineEntry",
    "decisions",
    "fold",
    "timeline",
    "transcript",
    "view",
]
