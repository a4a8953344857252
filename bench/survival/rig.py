"""A whole stack with instant speech, an agent whose tool has a real effect, and its callers."""

import asyncio
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from backbone import session
from backbone.runtime.errors import CallstreamError
from callstream.bench import instant
from callstream.caller.call import ScriptedCall
from callstream.caller.dialer import DEFAULT_CALLER
from callstream.caller.steps import Say, Wait, prepare
from callstream.stack import Stack

HOURS, CARD, ORDER, YES, PERSON, BOOK, NAME, MARGARET = instant.LINES
AGENT = """
name = "Test Bank"
language = "en"
numbers = ["100"]
business.hours = {{ mon-sun = "00:00-24:00" }}
destinations.margaret.extension = "204"
tools.enabled = ["take_message", "book_slot"]
tools.slots.staff = {{ {desks} }}

[tools.http.order_statement]
description = "order a statement"
phrases = ["{order}"]
url = "http://127.0.0.1:{port}/orders"
writes = true
say = "Your statement is on its way."
"""
DESKS = ", ".join(f'"Desk {number}" = {{}}' for number in range(1, 21))
FAQ = f"""id,question,answer
hours,{HOURS},We are open from nine to five.
card,{CARD},Freeze it in the app and order another.
"""
# What a caller says, until a decision shows that they were understood.
SCRIPT = (
    (HOURS, lambda decision: decision.kb_refs[:1] == ("business/hours",)),
    (ORDER, lambda decision: decision.expects == "yes_no" and decision.heard.endswith(ORDER)),
    (YES, lambda decision: decision.tool_calls),
    (CARD, lambda decision: decision.kb_refs[:1] == ("card",)),
    (PERSON, lambda decision: decision.action == "handoff"),
)
# The yes answers whatever is asked: the number to ring, the read-back, another time.
BOOKING_SCRIPT = (
    (BOOK, lambda decision: decision.asks == "name"),
    (NAME, lambda decision: decision.asks in ("phone", "confirm")),
    (YES, lambda decision: any(tool.name == "book_slot" for tool in decision.tool_calls)),
    (MARGARET, lambda decision: decision.handoff_to == "margaret"),
)
TRIES = 4


@dataclass
class Rig:
    stack: Stack
    # How often the tool's receiver was asked, by idempotency key.
    orders: Counter
    lines: dict


@contextmanager
def running_rig(folder, environment=None, only=None):
    orders = Counter()

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            orders[self.headers["Idempotency-Key"]] += 1
            self.rfile.read(int(self.headers["Content-Length"] or 0))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"{}")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        serving = threading.Thread(target=receiver.serve_forever)
        serving.start()
        try:
            agent = folder / "agents" / "bank"
            (agent / "knowledge").mkdir(parents=True)
            settings = AGENT.format(order=ORDER, port=receiver.server_port, desks=DESKS)
            (agent / "agent.toml").write_text(settings)
            (agent / "knowledge" / "faq.csv").write_text(FAQ)
            said = asyncio.run(prepare([f"say:{line}" for line in instant.LINES]))
            lines = {
                line: Say(instant.marked(line, step.pcm))
                for line, step in zip(instant.LINES, said, strict=True)
            }
            environment = instant.ENVIRONMENT | (environment or {})
            stack = Stack(folder / "home")
            with stack.start(agents=agent.parent, environment=environment, only=only):
                yield Rig(stack, orders, lines)
        finally:
            receiver.shutdown()
            serving.join()


def wants_the_queue(decision):
    return decision.action == "handoff" and not decision.handoff_to


def decisions_of(call):
    return [reply.decision for reply in session.decisions(call.records)]


async def say_until_understood(rig, call, line, understood):
    """As a caller does who was cut off. False if the call has left the AI meanwhile."""
    for _ in range(TRIES):
        await call.listen()
        if any(map(understood, decisions_of(call))):
            return True
        if call.events("queue_joined", "operator_connected") or call.phone.hung_up.is_set():
            return False
        await call.take(rig.lines[line])
    await call.listen()
    return any(map(understood, decisions_of(call)))


async def converse(rig, dialer, script=SCRIPT, caller=DEFAULT_CALLER) -> ScriptedCall | None:
    """One whole call, which ends with an operator. None if it was never answered."""
    try:
        async with dialer.dial(caller=caller) as call:
            for line, understood in script:
                await say_until_understood(rig, call, line, understood)
            await call.until(lambda: call.events("operator_connected", "transfer_failed"), 60)
            if not call.events("operator_connected"):
                await say_until_understood(rig, call, PERSON, wants_the_queue)
                await call.until(lambda: call.events("operator_connected"), 30)
            await call.take(Wait(0.5))
    except CallstreamError as error:
        print(f"{time.time():.1f} {caller}: {error}", file=sys.stderr)
        return None
    return call
