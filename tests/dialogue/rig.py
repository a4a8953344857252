"""Agents, calls and in-process services for the dialogue's tests."""

import asyncio
import json
from contextlib import asynccontextmanager
from datetime import UTC, datetime

from aiohttp import web

from backbone.records import Parties, Reply, Route, TurnContext, now
from backbone.records.topics import partition_of
from backbone.runtime.service import Service
from backbone.session.conversation import Conversation
from callstream.scenarios.running import typed
from processors.models import RecordedModels
from processors.orchestrator import TextCall, decide
from tests.waiting import eventually

# A Wednesday morning.
NOW = datetime(2026, 3, 4, 10, 0, tzinfo=UTC)
CALLER = "+14155550123"

HOURS = "We are open from 9 am to 5 pm on weekdays."
SUNDAYS = "On Sundays we open from 11 am to 2 pm."
FAQ = f"""id,question,answer
hours,What are your opening hours?,{HOURS}
hours,When are you open?,{HOURS}
sundays,Are you open on Sundays?,{SUNDAYS}
sundays,What are your opening hours on Sunday?,{SUNDAYS}
transfer,How do I transfer money to someone?,Open the app and choose Send. Dr. Lee's fee is $2.50.
transfer,Can I send money to a person?,Open the app and choose Send. Dr. Lee's fee is $2.50.
fees,What are your monthly fees?,The account costs 4 dollars a month.
fees,Why are the fees so high?,The account costs 4 dollars a month.
"""
BANK = """
name = "Harbour Bank"
[safety]
crisis_line = "988"
emergency_number = "911"
[sensitive_topics]
bereavement = ["the account holder has died"]
[care]
topics = ["my wife is in the hospital"]
[tools]
enabled = [
    "take_message", "book_callback", "capture_contact", "register_for_event",
    "text_link", "check_availability", "book_slot", "look_up_case",
]
events = ["the savings workshop", "the summer picnic"]
links = { directions = "https://example.com/map", "the app" = "https://example.com/app" }
[tools.slots]
days = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
times = ["09:30", "14:00"]
"""
RUSSIAN = 'name = "Причал"\nlanguage = "ru"\n'
RUSSIAN_FAQ = "question,answer\nКак оплатить интернет?,Оплатить можно в личном кабинете.\n"


def write_agent(folder, settings=BANK, faq=FAQ):
    (folder / "knowledge").mkdir(parents=True, exist_ok=True)
    (folder / "knowledge" / "faq.csv").write_text(faq, encoding="utf-8")
    (folder / "agent.toml").write_text(settings, encoding="utf-8")
    return folder


async def answered(agent, caller=CALLER, models=None, tools=None, **context):
    """A call whose greeting has been played."""
    call = TextCall(
        agent, models or RecordedModels(()), caller, TurnContext(**context), lambda: NOW
    )
    call.tools = tools or call.tools
    await call.greet()
    return call


async def say(call, *lines):
    """The decision for the last line."""
    return [await call.hear(line) for line in lines][-1]


def ran(*decisions):
    """The tools that these decisions call, looks at the bookings apart, each with its arguments."""
    calls = (call for decision in decisions for call in decision.tool_calls)
    return [
        {"tool": call.name} | json.loads(call.arguments_json)
        for call in calls
        if call.name not in ("check_availability", "find_appointment")
    ]


async def talk(call, *lines):
    """The decision for each line. `/keys 1234#` presses keys."""
    return [await typed(call, line) for line in lines]


def route(agent="bank", caller=CALLER):
    return Route(
        mode="ai",
        reason="ai_first",
        tenant=agent,
        queue=agent,
        handoff_queue=agent,
        agent=agent,
        parties=Parties(caller_number=caller),
    )


@asynccontextmanager
async def running(serve, settings, agents):
    """A service, ready, in this process. It yields its task, which a test may cancel as a crash."""
    service = Service("under-test", settings.model_copy(update={"agents": agents}))
    task = asyncio.create_task(serve(service))
    try:
        await eventually(lambda: service.ready.is_set() or task.done(), seconds=180)
        if task.done():
            task.result()
        yield task
    finally:
        service.stopping.set()
        await asyncio.wait([task])
    if not task.cancelled():
        task.result()


async def logged(bus, topic):
    """Every record on a topic, repeats included."""
    return [entry.record async for batch in bus.read([topic]) for entry in batch if entry.record]


@asynccontextmanager
async def loopback(handler):
    """An HTTP server that gives every request to `handler`. It yields its address."""
    runner = web.ServerRunner(web.Server(handler, handler_cancellation=True), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


def give_twilio(monkeypatch, url):
    variables = {"URL": url, "ACCOUNT_SID": "AC123", "AUTH_TOKEN": "token", "FROM": "+15005550006"}
    for name, value in variables.items():
        monkeypatch.setenv(f"CALLSTREAM_TWILIO_{name}", value)


def beside(call_id, bus):
    """Another call in the same partition: once it is handled, so is all that came before it."""
    others = (f"{call_id}-beside-{number}" for number in range(1000))
    place = partition_of(call_id, bus.partitions)
    return next(other for other in others if partition_of(other, bus.partitions) == place)


async def decided_call(agent, call_id, *lines, tenant="bank"):
    """The records that an orchestrator would publish for these lines."""
    conversation, replies = Conversation(call_id, route(tenant)), []
    for trigger, heard in [("start", ""), *(("speech", line) for line in lines)]:
        request = conversation.request(trigger, now(), heard)
        decision = (await decide(agent, request, TurnContext(), RecordedModels(()))).decision
        conversation.accept(request, decision, request.at)
        place = request.model_dump(include={"call_id", "id", "at", "epoch", "turn", "revision"})
        replies.append(Reply(**place, index=0, decision=decision, request=request))
    return replies
