"""Callers get a job done over SIP, with the local speech models and a business's own systems."""

import asyncio
import hmac
import json
import re
import threading
from datetime import datetime, time, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import MetaData, select

from backbone import session
from backbone.bus import open_bus
from backbone.records import topics
from backbone.storage import database
from backbone.storage.tables.bookings import slots
from backbone.storage.tables.calls import call_links, recordings
from callstream.caller.dialer import open_dialer
from callstream.caller.steps import prepare
from callstream.stack import Stack
from tests.isolation import PATIENT, environment_of, isolated
from tests.waiting import eventually

ZONE = ZoneInfo("America/Denver")
AGENT = """
name = "Maple Clinic"
numbers = ["100"]
region = "US"
timezone = "America/Denver"
business.hours.mon-sun = "09:00-17:00"
webhook = { url = "SITE/calls", secret_from = "CALLSTREAM_SECRET_CRM" }

[tools]
enabled = ["book_slot"]
slots.every_minutes = 60
look_up = "who"
look_up_seconds = 3
verification.tool = "check_pin"

[tools.http.who]
description = "Look up the number."
url = "SITE/who/{call.caller_number}"
say = "Welcome back, {first_name}."

[tools.http.check_pin]
description = "Check who you are."
url = "SITE/verify"
fields.account = { kind = "number", question = "What's your account number?" }
fields.pin = { kind = "number", secret = true, question = "What's your PIN?" }

[tools.http.balance]
description = "Look up your balance."
phrases = ["how much do I owe", "what is my balance"]
url = "SITE/balance/{facts.customer}"
verified = true
results = [{ when = { due = "> 0" }, say = "You owe {due} dollars.", then = "invoice", values.id = "{invoice}" }]

[tools.http.invoice]
description = "Look up an invoice."
url = "SITE/invoices/{id}"
fields.id = { kind = "number" }
say = "That is for {item}."
"""  # noqa: E501
CUSTOMER, ACCOUNT, HOOK_KEY = "+12025550143", "5512", "sesame"
# Long enough that no id or time holds one by chance.
PIN, WRONG_PIN = "73914682", "28641937"
MOST_LINES = 10


class Business(BaseHTTPRequestHandler):
    def do_GET(self):
        found = {
            f"/who/%2B{CUSTOMER[1:]}": {"first_name": "Ann"},
            "/balance/c-17": {"due": 42, "invoice": 905},
            "/invoices/905": {"item": "a filling"},
        }.get(self.path)
        self.answer(200 if found else 404, found)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        sent = json.loads(body)
        if self.path == "/calls":
            self.server.webhooks[sent["call_id"]] = (self.headers["X-Callstream-Signature"], body)
            self.answer(200, {})
        elif sent == {"account": ACCOUNT, "pin": PIN}:
            self.answer(200, {"customer": "c-17"})
        else:
            self.answer(403, {"message": f"{sent['pin']} is not the PIN."})

    def answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def business():
    with ThreadingHTTPServer(("127.0.0.1", 0), Business) as server:
        server.webhooks = {}
        serving = threading.Thread(target=server.serve_forever)
        serving.start()
        yield server
        server.shutdown()
        serving.join()


@pytest.fixture(scope="module")
def clinic(infra, tmp_path_factory, business):
    (agent := tmp_path_factory.mktemp("agents") / "clinic").mkdir()
    site = f"http://127.0.0.1:{business.server_port}"
    (agent / "agent.toml").write_text(AGENT.replace("SITE", site))
    with isolated(infra, tmp_path_factory.mktemp("clinic")) as own:
        environment = environment_of(own) | PATIENT | {"CALLSTREAM_SECRET_CRM": HOOK_KEY}
        with Stack(own.home).start(agents=agent.parent, environment=environment) as stack:
            yield stack


@pytest.fixture
def tables(clinic):
    engine = database.engine(clinic.settings())
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        yield connection
    engine.dispose()


@pytest.fixture
async def dialer(clinic):
    async with open_dialer(clinic) as opened:
        yield opened


def coming(days, hour):
    return datetime.combine(datetime.now(ZONE).date() + timedelta(days), time(hour), ZONE)


def wishes_for(start):
    at = f"{start:%-I} o'clock in the {'morning' if start.hour < 12 else 'afternoon'}"
    return {"date": f"say:On {start:%A} at {at}, please.", "time": f"say:At {at}, please."}


def decisions_of(call):
    return [reply.decision for reply in session.decisions(call.records)]


def results_of(call):
    """As the orchestrator was told of them."""
    replies = session.decisions(call.records)
    results = (result for reply in replies for result in reply.request.tool_results)
    return [(one.call.name, one.status) for one in results if one.status != "started"]


def read_back_in(call):
    return [one.reply_text for one in decisions_of(call) if one.asks == "confirm"][-1]


async def pursue(call, tool, request, before_answering=None, **answers):
    """Make the request, and answer whatever is asked until the tool has run."""
    lines = {
        None: f"say:{request}",
        "name": "say:This is Mary Johnson.",
        "phone": "say:Yes, that is the right number.",
        "confirm": "say:Yes, that is correct.",
    } | answers
    for _ in range(MOST_LINES):
        await call.listen()
        if (tool, "done") in results_of(call):
            return
        asks = decisions_of(call)[-1].asks
        if before_answering:
            await before_answering(asks)
        line = lines[asks]
        (step,) = await prepare([line if isinstance(line, str) else next(line)])
        await call.take(step)
    pytest.fail("\n".join(f"{one.heard} -> {one.reply_text}" for one in decisions_of(call)))


def booked_by(tables, caller):
    return tables.execute(select(slots).where(slots.c.caller_number == caller)).all()


async def test_a_booking_is_moved_in_a_later_call_and_cancelled_in_a_third(dialer, tables):
    caller, first, second = "+12025550161", coming(2, 10), coming(3, 14)
    async with dialer.dial(caller=caller) as call:
        await pursue(call, "book_slot", "I would like to book an appointment.", **wishes_for(first))
    (booked,) = booked_by(tables, caller)
    assert (booked.starts_at, booked.phone) == (first, caller) and booked.name in read_back_in(call)

    async with dialer.dial(caller=caller) as call:
        request = "I need to move my appointment."
        await pursue(call, "move_appointment", request, **wishes_for(second))
    (moved,) = booked_by(tables, caller)
    assert (moved.starts_at, moved.name) == (second, booked.name)

    async with dialer.dial(caller=caller) as call:
        await pursue(call, "cancel_appointment", "I need to cancel my appointment.")
    assert f"{second:%A}" in read_back_in(call)
    assert booked_by(tables, caller) == []


async def test_a_keyed_pin_verifies_the_caller_and_is_kept_nowhere(
    clinic, dialer, tables, business
):
    pins = iter([f"dtmf:{WRONG_PIN}#", f"dtmf:{PIN}#"])
    async with dialer.dial(caller=CUSTOMER) as call:
        request = "I would like to know my balance."
        await pursue(call, "invoice", request, account=f"dtmf:{ACCOUNT}#", pin=pins)
    said = " ".join(one.text for one in session.transcript(call.records))
    assert re.search("recorded.*Welcome back, Ann.*You owe 42 dollars.*for a filling", said)
    assert results_of(call) == [
        ("who", "done"),
        ("check_pin", "failed"),
        ("check_pin", "done"),
        ("balance", "done"),
        ("invoice", "done"),
    ]

    signature, body = await eventually(lambda: business.webhooks.get(call.call_id), 120)
    assert signature == f"sha256={hmac.new(HOOK_KEY.encode(), body, 'sha256').hexdigest()}"
    assert json.loads(body)["collected"] == {"account": ACCOUNT, "id": "905"}

    def stored(column):
        return tables.scalar(select(column).where(column.table.c.call_id == call.call_id))

    await eventually(lambda: stored(call_links.c.ai_state) == "closed")
    await eventually(lambda: stored(recordings.c.status) == "withheld")
    await eventually(lambda: not list(clinic.settings().recordings.glob(f"{call.call_id}-*")))
    places = {
        "topics": await all_topics(clinic),
        "tables": all_tables(tables),
        "files": all_files(clinic),
        "webhook": body,
    }
    # Keys may also be logged one by one, which a search for the whole PIN would miss.
    assert not re.search(rb"(?i)dtmf ?(begin|end)", places["topics"] + places["files"])
    for place, content in places.items():
        assert place == "files" or call.call_id.encode() in content, place
        assert PIN.encode() not in content and WRONG_PIN.encode() not in content, place


async def all_topics(stack):
    async with open_bus(stack.settings()) as bus:
        batches = [batch async for batch in bus.read_raw(topics.ALL)]
    return b"\n".join(message.value or b"" for batch in batches for message in batch)


def all_tables(connection):
    (schema := MetaData()).reflect(connection)
    rows = (row for table in schema.tables.values() for row in connection.execute(select(table)))
    return "\n".join(str(tuple(row)) for row in rows).encode()


def all_files(stack):
    """Its logs and spools, and Asterisk's own."""
    files = [file for file in stack.home.path.rglob("*") if file.is_file()]
    assert {stack.home.log_file(part) for part in ("asterisk", "gateway-1", "tools")} <= {*files}
    return b"\n".join(file.read_bytes() for file in files)


@pytest.mark.parametrize(
    ("victim", "caller", "days"),
    [("orchestrator", "+12025550171", 4), ("gateway", "+12025550172", 5)],
)
async def test_a_booking_goes_on_when_a_service_is_killed_in_the_middle_of_it(
    clinic, dialer, tables, victim, caller, days
):
    start, kills = coming(days, 11), ["name", "confirm"]

    async def kill(asks):
        if asks not in kills:
            return
        kills.remove(asks)
        await asyncio.to_thread(clinic.wait_healthy)
        attached = call.events("media_attached")
        if victim == "gateway":
            await asyncio.to_thread(clinic.kill, attached[-1].gateway)
            await eventually(lambda: len(call.events("media_attached")) > len(attached))
        else:
            for name in ("orchestrator-1", "orchestrator-2"):
                await asyncio.to_thread(clinic.kill, name)
            await asyncio.to_thread(clinic.wait_healthy)

    async with dialer.dial(caller=caller) as call:
        request = "I would like to book an appointment."
        await pursue(call, "book_slot", request, kill, **wishes_for(start))
    await asyncio.to_thread(clinic.wait_healthy)
    asked = [decision.asks for decision in decisions_of(call)]
    assert not kills and not {"date", "time"} & set(asked[asked.index("name") :])
    (booked,) = booked_by(tables, caller)
    assert booked.starts_at == start and booked.name in read_back_in(call)
    assert results_of(call).count(("book_slot", "done")) == 1
