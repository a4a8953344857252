"""A business's own tools in a conversation: details, keys, results, chains and verification."""

import pytest

from backbone.tools import DryRun, GivenResult
from processors.orchestrator import prepare
from processors.understanding import encoder
from processors.understanding.models import LARGE
from tests.dialogue.rig import answered, ran, say, talk, write_agent

SHOP = r"""
name = "Fern and Oak"
sensitive_topics.emergency = ["I smell gas"]
[tools]
look_up = "who"
verification = { tool = "check", tries = 2 }
[tools.http.who]
description = "Look up the number."
url = "https://example.com/who/{call.caller_number}"
say = "Welcome back, {first_name}."
[tools.http.check]
description = "Check who you are."
url = "https://example.com/check"
fields.born = { kind = "birth_date", question = "What's your date of birth?" }
fields.pin = { kind = "number", secret = true, question = "What's your PIN?" }
[tools.http.balance]
description = "Look up your balance."
phrases = ["how much do I owe", "what is my balance"]
url = "https://example.com/balance"
verified = true
say = "You owe {due} dollars."
[tools.http.order_status]
description = "Look up an order."
phrases = ["where is my order", "has my parcel shipped"]
url = "https://example.com/orders/{order}"
fields.order = { kind = "code", pattern = '[A-Z]{2}\d{4}', question = "What's the order number?" }
say = "It is {state}, since {since}."
results = [
    { status = 404, say = "I can't find that.", ask = "order" },
    { status = 403, say = "That needs a person.", handoff = true },
    { when = { state = "lost" }, say = "It is lost.", then = "resend", values.parcel = "{id}" },
]
[tools.http.resend]
description = "Send the parcel again."
url = "https://example.com/resend"
writes = true
fields.parcel = { kind = "number" }
[tools.http.cancel_order]
description = "Cancel an order."
phrases = ["cancel my order"]
url = "https://example.com/cancel"
writes = true
fields.order = { kind = "code", pattern = '[A-Z]{2}\d{4}', question = "What's the order number?" }
results = [{ status = 409, say = "Too late: {message}" }]
[tools.http.pause]
description = "Pause your deliveries."
phrases = ["pause my deliveries", "we are going away"]
url = "https://example.com/pause"
writes = true
fields.first = { kind = "date", label = "first day off", question = "From which day?" }
fields.restart = { kind = "date", label = "restart", question = "When should we start again?" }
[tools.http.table]
description = "Reserve a table."
phrases = ["book a table", "I'd like to make a reservation"]
url = "https://example.com/table"
writes = true
fields.day = { kind = "date", question = "For which day?" }
fields.at = { kind = "time", question = "What time?" }
fields.party = { kind = "number", question = "For how many people?" }
fields.email = { kind = "email", question = "What's your email address?" }
"""
GAS = "Leave the building and ring 0800 555 0111."
FAQ = f"""question,answer
Is there a fee for cancelling an order?,Cancelling is free.
What do I do if I smell gas?,{GAS}
"""
READY = {"tool": "order_status", "body": {"state": "ready_for_pickup", "since": "2026-03-02"}}
PIN = [{"tool": "check", "status": 403}, {"tool": "check", "when": {"pin": "4821"}}]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return prepare(write_agent(tmp_path_factory.mktemp("agents") / "shop", SHOP, FAQ))


async def calling(shop, *results, **context):
    return await answered(shop, tools=DryRun(GivenResult(**each) for each in results), **context)


@pytest.mark.parametrize(
    "lines",
    [
        ["Where's my order? It's AB4417"],
        ["Has my parcel shipped?", "A B four four one seven"],
        ["Where is my order?", "A for alpha, B for bravo", "4 4 1 7"],
    ],
)
async def test_a_code_is_taken_however_it_comes_and_its_result_is_said_in_words(shop, lines):
    told = await say(await calling(shop, READY), *lines)
    assert ran(told) == [{"tool": "order_status", "order": "AB4417"}]
    assert "It is ready for pickup, since Monday, March 2." in told.reply_text


async def test_a_result_can_ask_for_a_field_again_and_another_number_asks_the_same_again(shop):
    call = await calling(shop, READY | {"when": {"order": "AB4418"}}, READY | {"status": 404})
    missed, found, other = await talk(call, "Where is order AB4417?", "AB4418", "And CD 1234?")
    assert (missed.asks, found.asks) == ("order", None) and "ready" in found.reply_text
    assert ran(other) == [{"tool": "order_status", "order": "CD1234"}]


async def test_a_result_can_hand_off(shop):
    told = await say(await calling(shop, READY | {"status": 403}), "Where is order AB4417?")
    assert told.action == "handoff" and "That needs a person." in told.reply_text


async def test_a_result_can_lead_to_a_write_which_is_read_back_first(shop):
    lost = {"tool": "order_status", "body": {"state": "lost", "id": 77}}
    call = await calling(shop, lost, {"tool": "resend"})
    offer, done = await talk(call, "Where is my order AB4417?", "yes")
    assert offer.asks == "confirm" and "Send the parcel again" in offer.reply_text
    assert ran(done) == [{"tool": "resend", "parcel": "77"}]


async def test_the_number_of_one_task_serves_the_next_and_a_refusal_is_in_the_authors_words(shop):
    late = {"tool": "cancel_order", "status": 409, "body": {"message": "it has shipped."}}
    lines = ["Where is my order AB4417?", "Then please cancel my order", "Yes, cancel it"]
    refused = await say(await calling(shop, READY, late), *lines)
    assert ran(refused) == [{"tool": "cancel_order", "order": "AB4417"}]
    assert "Too late: it has shipped." in refused.reply_text


async def test_a_question_that_shares_a_tools_words_gets_its_answer(shop):
    asked = await say(await calling(shop), "Is there a fee if I cancel my order?")
    assert (asked.reply_text, asked.asks) == ("Cancelling is free.", None)


async def test_cancelling_a_reservation_does_not_make_one(shop):
    assert (await say(await calling(shop), "I need to cancel my reservation")).asks is None


async def test_one_line_can_fill_several_fields_and_keys_can_fill_one(shop):
    lines = [
        "Can I book a table on Friday at 7 pm?",
        "/keys 4#",
        "ana dot marsh at example dot com",
    ]
    assert ran(*await talk(await calling(shop), *lines, "yes")) == [
        {
            "tool": "table",
            "day": "2026-03-06",
            "at": "19:00",
            "party": "4",
            "email": "ana.marsh@example.com",
        }
    ]


async def test_a_caller_is_verified_once_and_their_pin_is_in_no_decision(shop):
    call = await calling(shop, *PIN, {"tool": "balance", "body": {"due": 42}})
    lines = ["How much do I owe?", "March 12, 1985", "four eight two one", "/keys 4821#"]
    *_, spoken, told, again = decisions = await talk(call, *lines, "What is my balance?")
    assert (spoken.expects, spoken.tool_calls) == ("secret", ()) and "keypad" in spoken.reply_text
    assert ran(told)[0]["born"] == "1985-03-12" and "You owe 42 dollars." in told.reply_text
    assert ran(again) == [{"tool": "balance"}]
    shown = (each.model_dump_json(exclude={"latency_ms"}) for each in decisions)
    assert not any('"4821' in each or " 4821" in each or "eight two" in each for each in shown)


async def test_after_the_last_try_the_caller_goes_to_a_person_and_gets_no_more(shop):
    call = await calling(shop, *PIN)
    wrong = ["March 12, 1985", "/keys 1111#"]
    *_, refused = decisions = await talk(call, "How much do I owe?", *wrong, *wrong)
    assert refused.action == "handoff" and "failed verification" in refused.briefing.ai_outcome_text
    decisions += await talk(call, "How much do I owe?", "March 12, 1985", "/keys 4821#")
    assert [each["tool"] for each in ran(*decisions)] == ["check", "check"]


async def test_a_look_up_is_said_after_the_disclosure_and_one_that_fails_is_not(shop):
    known = await calling(shop, {"tool": "who", "body": {"first_name": "Ann"}})
    assert known.conversation.last.reply_text.endswith(
        "recorded. Welcome back, Ann. How can I help?"
    )
    assert (await calling(shop)).conversation.last.reply_text.endswith("recorded. How can I help?")


async def test_after_hours_a_sensitive_topic_gets_its_article_before_the_offer_of_a_callback(shop):
    told = await say(await calling(shop, humans="closed"), "I smell gas in the kitchen")
    assert told.reply_text.startswith(GAS) and told.reply_text.endswith("call you back?")


async def test_a_written_address_is_not_cut_at_its_dot_and_a_season_is_no_day(shop):
    lines = [
        "I'd like to book a table for the summer, I'm at ana@example.com",
        "Friday at 7 pm",
        "4",
    ]
    first, *_, read_back = await talk(await calling(shop), *lines)
    assert (first.asks, read_back.asks) == ("day", "confirm")


@pytest.mark.parametrize("lines", [["I don't want a table after all"], ["Friday", "no, don't"]])
async def test_a_caller_who_does_not_want_the_task_is_let_go(shop, lines):
    assert (await say(await calling(shop), "Book a table", *lines)).rule == "drop_task"


async def test_a_day_of_the_past_is_not_taken_for_a_reservation(shop):
    opening = "We came down for the weekend and fancied booking a table on Saturday"
    asked = await say(await calling(shop), opening, "yes")
    assert '"day":"2026-02' not in asked.checkpoint and asked.asks


async def test_a_callbacks_time_is_not_taken_from_the_story_before_the_request(shop):
    lines = ["We're moving to town in May, could someone call me back?", "Ann Lee", "yes"]
    assert (await say(await calling(shop), *lines)).asks == "when"


@pytest.mark.parametrize(
    "lines",
    [
        ["From the tenth of April and start again on the twentieth"],
        ["April 10th to the 20th"],
        ["April the tenth", "We're back on the nineteenth, so the twentieth"],
        ["The tenth of April", "the 17th", "No, sorry, start again on the twentieth"],
        ["April 9th", "April 20th", "No, from the tenth"],
    ],
)
async def test_each_day_of_a_period_goes_to_its_own_field(shop, lines):
    done = ran(*await talk(await calling(shop), "Please pause my deliveries", *lines, "yes"))
    assert done == [{"tool": "pause", "first": "2026-04-10", "restart": "2026-04-20"}]


async def test_the_large_encoder_reads_only_what_may_ask_for_a_task(shop, monkeypatch):
    call, asked, recent = await calling(shop, READY), [], encoder._recent
    monkeypatch.setattr(
        encoder, "_recent", lambda model, text: asked.append(model) or recent(model, text)
    )
    await say(call, "What time do you close on Sundays?")
    assert LARGE not in asked
    await say(call, "Has my parcel shipped?")
    assert LARGE in asked
