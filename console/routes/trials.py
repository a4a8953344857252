"""The try box."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from backbone.agents import Agents
from backbone.records import Decision, HandoffCode
from console.context import App, Operator
from console.errors import not_found
from console.improving.trials import draft_trial
from console.trials import Trial

router = APIRouter(tags=["try an agent"])


class AgentCard(BaseModel):
    id: str
    name: str
    tenant: str
    language: str
    takes_bookings: bool
    timezone: str


class NewTrial(BaseModel):
    agent: str = Field(max_length=255)
    draft: bool = Field(False, description="Try its draft. This needs the role supervisor.")


class TrialInput(BaseModel):
    text: str = Field(max_length=1000, pattern=r"\S")


class TrialTurn(BaseModel):
    heard: str
    reply_text: str
    action: str
    handoff_code: HandoffCode | None
    rule: str
    kb_refs: list[str]
    tools: list[str]
    not_called: list[str] = Field(
        description="The business's own tools, which a trial takes to fail."
    )
    unanswered: bool
    needs_review: bool
    model: str
    latency_ms: int
    published_version: int


class TrialResponse(BaseModel):
    trial_id: str
    turns: list[TrialTurn]
    over: bool


@router.get("/agents")
async def agents(console: App, account: Operator) -> list[AgentCard]:
    return [
        AgentCard(
            id=one.id,
            name=one.settings.name,
            tenant=one.tenant,
            language=one.settings.language,
            takes_bookings="book_slot" in one.settings.tools.by_name,
            timezone=one.settings.timezone.key,
        )
        for one in console.agents.by_id.values()
        if account.serves(one.tenant)
    ]


@router.post("/trials", status_code=201)
async def begin_trial(console: App, account: Operator, new: NewTrial) -> TrialResponse:
    """Answers with the agent's greeting. A trial has no effect, and is no stored call."""
    agent = console.agents.by_id.get(new.agent)
    if agent is None or not account.serves(agent.tenant):
        raise not_found("agent")
    draft = await draft_trial(console, account, agent) if new.draft else None
    return _response(console.agents, *await console.trials.begin(account.name, agent, draft))


@router.post("/trials/{trial_id}/turns")
async def say(console: App, account: Operator, trial_id: str, words: TrialInput) -> TrialResponse:
    trial = console.trials.find(account.name, trial_id)
    if not account.serves(trial.conversation.route.tenant):
        raise not_found("trial")
    return _response(
        console.agents, trial, await console.trials.say(account.name, trial, words.text)
    )


def _turn(agents: Agents, decision: Decision) -> TrialTurn:
    tools = [call.name for call in decision.tool_calls]
    own = [name for name in tools if name in agents.by_id[decision.agent].settings.tools.own]
    return TrialTurn(**decision.model_dump(), tools=tools, not_called=own)


def _response(agents: Agents, trial: Trial, decisions: list[Decision]) -> TrialResponse:
    turns = [_turn(agents, decision) for decision in decisions]
    return TrialResponse(trial_id=trial.conversation.call_id, turns=turns, over=trial.over)
