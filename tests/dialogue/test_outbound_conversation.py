"""What is said on a call that the agent placed. Today is Wednesday, March 4."""

from dataclasses import replace
from datetime import date, time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from backbone.agents import AgentSettings, load_agent
from backbone.call_purpose import checked_variables
from backbone.runtime.errors import CallstreamError
from backbone.tools import DryRun, GivenAppointment
from callstream.cli import app
from processors.models import RecordedModels
from processors.orchestrator import TextCall, prepare
from processors.orchestrator.prewarm import likely_sentences
from tests.dialogue.rig import CALLER, NOW, answered, ran, say, talk, write_agent

CLINIC = """
name = "Alder Clinic"
business = { phone = "303 555 0100", hours = { mon-fri = "08:00-18:00" } }
tools.enabled = ["take_message", "book_callback", "book_slot"]
destinations.billing = { queue = "billing" }
"""
FAQ = "question,answer\nWhere can I park?,Behind the building.\n"
REMINDER = {"name": "Jane Moss", "date": "2026-03-06", "time": "10:00", "service": "a root canal"}
PRIVATE = ("March 6", "10:00", "root canal", "appointment")


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    return prepare(write_agent(tmp_path_factory.mktemp("agents") / "clinic", CLINIC, FAQ))


def placed(agent, variables=REMINDER, *, booked=True, models=None):
    days = (5, 6) if booked else ()
    booked = [GivenAppointment(date=date(2026, 3, d), time=time(10), name="Jane") for d in days]
    tools, models = DryRun(appointments=booked), models or RecordedModels(())
    return TextCall(agent, models, CALLER, clock=lambda: NOW, tools=tools, variables=variables)


async def rung(agent, *lines, variables=REMINDER, **options):
    """The greeting, and the decision for each line."""
    call = placed(agent, variables, **options)
    return [await call.greet(), *await talk(call, *lines)]


def private(*decisions):
    return [word for each in decisions for word in PRIVATE if word in each.reply_text]


async def test_the_agent_says_who_it_is_and_asks_for_the_person_before_it_says_why(clinic):
    greeting, reminder = await rung(clinic, "Speaking")
    assert greeting.reply_text == (
        "Hello, this is Alder Clinic. I'm an AI assistant, and this call may be recorded. "
        "Am I speaking with Jane Moss?"
    )
    assert reminder.intent == "reached" and private(reminder) == list(PRIVATE)
    assert likely_sentences(clinic)[1].text == "Hello, this is Alder Clinic."


@pytest.mark.parametrize(
    ("line", "intent", "action"),
    [
        ("Wrong number", "wrong_number", "hangup"),
        ("She's not here", "not_there", "hangup"),
        ("Yes, but she's sleeping", "not_there", "hangup"),
        ("Can you call back later?", "call_later", "hangup"),
        ("Not interested", "declined", "hangup"),
        ("Hi, this is Jane, leave a message after the tone", "voicemail", "hangup"),
        ("Hold on, I'll get her", "wait", "reply"),
        ("Who is this?", "identity", "reply"),
        ("Yes, this is her mother", "identity", "reply"),
        ("Yes, this is Mark Moss", "identity", "reply"),
        ("This is Mr Moss", "identity", "reply"),
        ("Yes?", "identity", "reply"),
        ("When is my appointment?", "identity", "reply"),
        ("Where can I park?", "question", "reply"),
    ],
)
async def test_anyone_else_hears_nothing_private(clinic, line, intent, action):
    decisions = await rung(clinic, line)
    assert (decisions[-1].intent, decisions[-1].action) == (intent, action)
    assert not private(*decisions) and not decisions[-1].tool_calls


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    lines=st.lists(
        st.sampled_from(
            [
                *("No", "Hello?", "What's it about?", "I'm her husband", "Cancel my appointment"),
                *("When is my appointment?", "Hold on", "Repeat that", "/keys 1", "Take a message"),
            ]
        ),
        max_size=6,
    )
)
async def test_nothing_short_of_a_yes_gets_a_detail(clinic, lines):
    decisions = await rung(clinic, *lines)
    assert not private(*decisions) and "fault" not in [each.rule for each in decisions]


async def test_a_yes_that_only_opens_a_complaint_gets_no_detail(clinic, russian):
    lines = ["Yeah yeah whatever you people never stop"] * 2
    assert [each.intent for each in (await rung(clinic, *lines))[1:]] == ["identity"] * 2
    assert (await rung(russian, "Да что ж такое опять вы"))[-1].intent == "identity"
    assert (await rung(russian, "Да слушаю вас"))[-1].intent == "reached"


async def test_a_yes_over_the_introduction_is_no_answer_to_the_question(clinic):
    call = placed(clinic)
    await call.greet()
    played = call.conversation.segments.pop()
    cut = {"text": "Hello, this is Alder Clinic.", "interrupted": True}
    call.conversation.remember(played.model_copy(update=cut))
    assert (await call.hear("Yes, this is Jane")).reply_text == "Am I speaking with Jane Moss?"


@pytest.mark.parametrize("line", ["Okay, bye", "All right, I'll tell her"])
async def test_a_last_word_does_not_call_off_the_hang_up(clinic, line):
    assert (await rung(clinic, "She's not here", line))[-1].action == "ignore"


async def test_one_who_does_not_know_yet_keeps_the_appointment_and_the_line(russian):
    *_, decision = await rung(russian, "Да", "Пока не знаю")
    assert decision.action == "reply" and "остаётся в силе" in decision.reply_text


async def test_whoever_is_fetched_hears_that_it_is_an_ai(clinic):
    *_, reminder = await rung(clinic, "Hold on, I'll get her", "Hi, this is Jane")
    assert "I'm an AI assistant" in reminder.reply_text and private(reminder)


async def test_a_yes_confirms_the_appointment_of_the_reminder_with_no_second_question(clinic):
    decisions = await rung(clinic, "Yes", "Where can I park?", "Yes, I'll be there, thanks, bye")
    assert decisions[2].reply_text == "Behind the building. Will you be able to come?"
    assert ran(*decisions) == [{"tool": "confirm_appointment", "appointment": "given-2"}]
    assert decisions[-1].action == "hangup"


async def test_the_person_moves_the_appointment(clinic):
    decisions = await rung(clinic, "Yes", "Could I come on Monday at 11 instead?", "Yes")
    moved = {"appointment": "given-2", "date": "2026-03-09", "time": "11:00"}
    assert ran(*decisions) == [{"tool": "move_appointment", **moved}]


async def test_a_no_cancels_nothing_until_that_is_agreed(clinic):
    *before, agreed = await rung(clinic, "Yes", "No", "Yes")
    assert not ran(*before)
    assert ran(agreed) == [{"tool": "cancel_appointment", "appointment": "given-2"}]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (("Yes",), "I will come to my appointment on Friday, March 6"),
        (("Cancel it please", "Yes"), "Please cancel my appointment on Friday, March 6"),
        (("I can't make it", "Move it", "Next Tuesday", "Yes"), "The new time: Next Tuesday"),
    ],
)
@pytest.mark.parametrize("booked", [True, False])
async def test_an_appointment_kept_elsewhere_ends_in_word_for_the_staff(
    clinic, tmp_path, booked, lines, message
):
    agent = clinic if booked else prepare(write_agent(tmp_path, 'name = "Alder Clinic"', FAQ))
    (left,) = ran(*await rung(agent, "Yes", *lines, booked=False))
    assert (left["tool"], left["name"], left["phone"]) == ("take_message", "Jane Moss", CALLER)
    assert message in left["message"]


async def test_one_who_will_be_late_is_confirmed_and_the_staff_are_told(clinic):
    message, confirmed = ran(*await rung(clinic, "Yes", "I'll be ten minutes late"))
    assert "ten minutes late" in message["message"] and confirmed["tool"] == "confirm_appointment"


async def test_a_russian_reminder_is_confirmed(russian):
    variables = {"ФИО": "Мария Иванова", "Дата": "06.03.2026", "Время": "10.00"}
    decisions = await rung(russian, "Это Маша", "Да, приду", variables=variables)
    assert "пятница, 6 марта, в 10:00" in decisions[1].reply_text
    assert decisions[2].intent == "confirmed" and ran(*decisions)[0]["name"] == "Мария Иванова"


async def test_an_authors_message_keeps_its_variables_as_text_and_passes_on_the_answer(tmp_path):
    table = 'name = "Shop"\noutbound.message = "Order {Order} is ready. Can you come today?"'
    agent, variables = prepare(write_agent(tmp_path, table)), {"name": "Jo", "order": "{name} 7"}
    _, told, answer = await rung(agent, "Yes", "Yes, at five", variables=variables)
    assert told.reply_text == "Thank you. Order {name} 7 is ready. Can you come today?"
    assert ran(answer)[0]["message"] == "Asked: Can you come today? Answered: Yes, at five"


async def test_a_returned_call_goes_on_as_any_call(clinic):
    variables = {"name": "Jane Moss", "about": "your bill"}
    _, told, handoff = await rung(clinic, "Yes", "Put me through to billing", variables=variables)
    assert "call you back about your bill" in told.reply_text and handoff.handoff_to == "billing"


async def test_an_operator_is_told_when_nobody_has_said_who_they_are(clinic):
    *_, handoff = await rung(clinic, "Let me talk to a person")
    assert "Check who is speaking" in handoff.briefing.recommended_next_step


async def test_a_machine_gets_a_message_with_no_detail_or_none(clinic, tmp_path):
    left = await placed(clinic).greet("machine")
    assert left.action == "hangup" and left.reply_text.endswith("Our number is 303 555 0100.")
    assert not private(left) and "Jane" not in left.reply_text
    silent = prepare(write_agent(tmp_path, 'name = "A"\noutbound.machine = "hang_up"'))
    decision = await placed(silent).greet("machine")
    assert (decision.action, decision.reply_text) == ("hangup", "")


@pytest.mark.parametrize("before", [(), ("Yes",), ("Yes", "Can we move it?")])
@pytest.mark.parametrize(
    "line", ["Don't call me again", "Stop calling me, you stupid idiot", "Не звоните мне больше"]
)
async def test_do_not_call_is_kept_and_ends_our_call_at_any_point(clinic, before, line):
    *earlier, decision = await rung(clinic, *before, line)
    assert decision.do_not_call and not any(each.do_not_call for each in earlier)
    assert "do-not-call list" in decision.reply_text and decision.action == "hangup"


async def test_do_not_call_leaves_the_rest_of_the_line_to_be_done(clinic):
    decisions = await rung(clinic, "Yes", "Cancel it and don't call me again", "Yes")
    assert decisions[2].do_not_call and ran(*decisions)[0]["tool"] == "cancel_appointment"


async def test_do_not_call_outlasts_a_fault_of_ours(clinic):
    call = await answered(replace(clinic, sensitive=None))
    decision = await say(call, "Don't call me again")
    assert decision.rule == "fault" and decision.do_not_call


async def test_a_caller_who_rang_us_can_ask_for_no_calls(clinic):
    decision = await say(await answered(clinic), "Please take me off your calling list")
    assert decision.do_not_call and decision.action == "reply"
    withheld = await say(await answered(clinic, caller=None), "Stop calling me")
    assert "I can't see your number" in withheld.reply_text


@pytest.mark.parametrize(
    "line", ["Don't call me before nine", "Nobody called me back", "I told the plumber not to call"]
)
async def test_other_talk_of_calls_is_no_request_to_stop(clinic, line):
    assert not (await say(await answered(clinic), line)).do_not_call


@pytest.mark.parametrize(
    ("region", "written"),
    [
        (None, {"Date": "2026-03-06 14:30:00"}),
        (None, {"date": "Friday, March 6th 2026", "time": "2:30 PM"}),
        (None, {"дата": "6 марта 2026 г.", "время": "14.30"}),
        (None, {"date": "06.03.2026", "time": "14:30"}),
        ("US", {"date": "3/6/26", "time": "2:30pm"}),
        ("GB", {"Appointment date": "06/03/2026", "time": "14:30:00"}),
    ],
)
def test_a_rows_date_and_time_may_be_written_in_any_usual_way(region, written):
    agent = AgentSettings(name="A", **({"region": region} if region else {}))
    checked = checked_variables(agent, {"First name": "Jo", "Last name": "Li", **written}, NOW)
    assert [checked[key] for key in ("name", "date", "time")] == ["Jo Li", "2026-03-06", "14:30"]


@pytest.mark.parametrize(
    ("row", "error"),
    [
        ({"date": "2026-03-06"}, "name: it is missing"),
        ({"name": "Jo"}, "nothing to say"),
        ({"name": "Jo", "date": "3/6/2026"}, "either way round"),
        ({"name": "Jo", "date": "2026-02-30"}, "date: it is not a date"),
        ({"name": "Jo", "date": "2026-03-06", "time": "25:00"}, "time: it is not a time"),
        ({"name": "Jo", "date": "2026-03-04", "time": "09:00"}, "has passed"),
        ({"name": "Jo", "purpose": "survey"}, "purpose: use one of"),
        ({"name": "Jo", "message": "x" * 1001}, "message: it is longer"),
    ],
)
def test_a_bad_row_is_refused_with_the_variable_and_the_cause(row, error):
    with pytest.raises(CallstreamError, match=error):
        checked_variables(AgentSettings(name="A"), row, NOW)


def test_a_voicemail_cannot_name_a_variable(tmp_path):
    with pytest.raises(CallstreamError, match="anyone may hear it"):
        load_agent(write_agent(tmp_path, 'name = "A"\noutbound.voicemail = "See you on {date}."'))


def run(*arguments, typed=""):
    return CliRunner().invoke(app, [str(each) for each in arguments], input=typed)


def test_chat_plays_an_outbound_call_and_a_machine(clinic):
    options = ["chat", "--agent", clinic.agent.folder, "--now", "2026-03-04T10:00"]
    variables = ["--outbound", "name=Jane Moss", "--outbound", "date=2026-03-06"]
    said = run(*options, *variables, typed="Yes\nNever call me again\n").stdout
    assert "Am I speaking with Jane Moss?" in said and "[hangup, do_not_call]" in said
    assert "Please call us back" in run(*options, *variables, "--machine").stdout
