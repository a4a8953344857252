"""A tool's run: what it is given, and how it ends."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from backbone.agents import Agent
from backbone.records import ToolRequest, derived_id
from backbone.tools import Tool


@dataclass(frozen=True)
class Job:
    """A request that the tenant allows, with valid arguments."""

    request: ToolRequest
    agent: Agent
    tool: Tool
    arguments: Mapping[str, str]

    @property
    def idempotency_key(self) -> str:
        return derived_id("tool", self.request.key)


@dataclass(frozen=True)
class Outcome:
    status: Literal["done", "failed", "unknown"]
    found: Mapping[str, object] = field(default_factory=dict)


def failed(cause: str) -> Outcome:
    """It is certain that nothing was done."""
    return Outcome("failed", {"cause": cause})


def in_doubt(job: Job, cause: str) -> Outcome:
    """A write may have happened, so a person must check. A read has simply failed."""
    return Outcome("unknown" if job.tool.writes else "failed", {"cause": cause})
