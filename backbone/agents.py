"""An agent's folder and its `agent.toml`."""

import hashlib
import logging
import tomllib
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from backbone.errors import CallstreamError, faults_in

log = logging.getLogger(__name__)


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class SpeechChoice(Table):
    """Empty lists leave the choice to the environment."""

    asr: tuple[str, ...] = ()
    tts: tuple[str, ...] = ()
    voice: str | None = None
    key_terms: tuple[str, ...] = ()


class AgentSettings(Table):
    name: str = Field(min_length=1)
    language: str = "en"
    tenant: str | None = None
    timezone: ZoneInfo = ZoneInfo("UTC")
    numbers: tuple[str, ...] = ()
    queue: str | None = None
    monthly_call_limit: int | None = Field(None, ge=0)
    longest_call_seconds: int = Field(900, ge=10)
    record_operators: bool = False
    # Other agents' folders. If there are any, this is a demo line where the caller picks one.
    demo_agents: tuple[str, ...] = ()
    speech: SpeechChoice = SpeechChoice()


@dataclass(frozen=True)
class Agent:
    folder: Path
    settings: AgentSettings
    version: str

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def tenant(self) -> str:
        return self.settings.tenant or self.id


def load_agent(folder: Path) -> Agent:
    file = folder / "agent.toml"
    try:
        text = file.read_text(encoding="utf-8-sig")
        settings = AgentSettings.model_validate(tomllib.loads(text))
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise CallstreamError(f"{file}: {error}") from None
    except ValidationError as error:
        raise CallstreamError(f"{file}: {faults_in(error)}") from None
    return Agent(folder.resolve(), settings, hashlib.sha256(text.encode()).hexdigest()[:12])


def agent_folders(root: Path) -> list[Path]:
    """`root` is one agent's folder, or a folder of them."""
    if (root / "agent.toml").exists():
        return [root]
    return sorted(file.parent for file in root.glob("*/agent.toml"))


class Agents:
    """The agents under a folder. A fault stops the start; later, it keeps the old version."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.by_id = {agent.id: agent for agent in map(load_agent, agent_folders(root))}
        if not self.by_id:
            raise CallstreamError(f"{root}: there is no agent.toml here or in a folder below.")

    def reload(self) -> None:
        for folder in agent_folders(self._root):
            try:
                agent = load_agent(folder)
            except CallstreamError as error:
                log.error("An edit was refused: %s", error)
            else:
                self.by_id[agent.id] = agent
