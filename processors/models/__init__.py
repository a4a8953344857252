"""Language models behind one small protocol, live or from a recording."""

from processors.models.live import LiveModels
from processors.models.protocol import (
    Message,
    ModelFault,
    Models,
    Piece,
    Prompt,
    Proposal,
    ToolSpec,
)
from processors.models.recording import RecordedModels, Recorder

__all__ = [
    "LiveModels",
    "Message",
    "ModelFault",
    "Models",
    "Piece",
    "Prompt",
    "Proposal",
    "RecordedModels",
    "Recorder",
    "ToolSpec",
]
