"""A model leads whole tasks, through each SDK. Today is Wednesday, March 4."""

import json
from dataclasses import dataclass, field, replace

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from backbone.agents import ModelChoice
from backbone.records import Sentence
from backbone.tools import DryRun, GivenResult
from processors.models import LiveModels, ModelFault, Proposal, RecordedModels
from processors.orchestrator import prepare, take_turn, text_call
from processors.orchestrator.state import State
from tests.dialogue import test_appointments as appointments
from tests.dialogue import test_own_tools as own_tools
from tests.dialogue.fake_models import FakeModels, Script
from tests.dialogue.rig import CALLER, answered, loopback, ran, say, talk, write_agent
from tests.dialogue.test_appointments import BOOKED, PARKING, TO_READ_BACK
from tests.dialogue.test_own_tools import PIN, READY

INSTRUCTIONS = "Ask whether the caller has been here before."
MONDAY = {"service": "cleaning", "date": "2026-03-09", "time": "10:00"}
DOWN = Script(status=500)


def calls(tool, text="", **arguments):
    return Script(text, tool, arguments)


@pytest.fixture(scope="module")
def agents(tmp_path_factory):
    folder = tmp_path_factory.mktemp("agents")
    files = {
        "clinic": (f'instructions = "{INSTRUCTIONS}"\n{appointments.CLINIC}', appointments.FAQ),
        "salon": (appointments.SALON, "question,answer\nЕсть ли парковка?,Во дворе.\n"),
        "shop": (own_tools.SHOP, own_tools.FAQ),
    }
    return {name: prepare(write_agent(folder / name, *texts)) for name, texts in files.items()}


def with_model(ready, choice):
    chosen = ready.settings.model_copy(update={"model": choice})
    return replace(ready, agent=replace(ready.agent, settings=chosen))


@pytest.fixture(autouse=True)
def _every_turn_starts_with_what_was_streamed_and_replays_alike(monkeypatch):
    async def decide(agent, request, context, models):
        *streamed, live = [step async for step in take_turn(agent, request, context, models)]
        heard = " ".join(each.text for each in (*streamed, *live.sentences))
        assert all(isinstance(each, Sentence) for each in streamed)
        assert heard == live.decision.reply_text and live.decision.rule != "fault"
        recorded = RecordedModels(live.exchanges)
        *_, again = [step async for step in take_turn(agent, request, context, recorded)]
        same = again.decision.model_copy(update={"latency_ms": live.decision.latency_ms})
        assert same == live.decision and not recorded.missed
        return live

    monkeypatch.setattr(text_call, "decide", decide)


@dataclass
class Rig:
    agents: dict
    fake: FakeModels
    models: LiveModels
    choice: ModelChoice

    async def dial(self, name, *results):
        tools = DryRun(GivenResult(**each) for each in results)
        agent = with_model(self.agents[name], self.choice)
        self.call = await answered(agent, models=self.models, tools=tools)

    async def hear(self, line, *scripts):
        """Exactly these requests must be made."""
        before, self.fake.scripts = len(self.fake.requests), list(scripts)
        (decision,) = await talk(self.call, line)
        assert len(self.fake.requests) - before == len(scripts), decision.reply_text
        return decision

    @property
    def facts(self):
        return json.loads(self.fake.requests[-1]["messages"][-1]["content"].splitlines()[-1])


@pytest.fixture(params=["anthropic", "openai"])
async def rig(request, agents):
    fake, models = FakeModels(), LiveModels()
    async with loopback(fake) as url:
        choice = ModelChoice(provider=request.param, name="main", base_url=url, timeout_seconds=30)
        yield Rig(agents, fake, models, choice)
        await models.close()


async def test_a_model_books_with_its_own_questions_and_the_read_back_is_ours(rig):
    await rig.dial("clinic")
    asked = await rig.hear(
        "My teeth could do with some attention",
        calls("book_slot", service="cleaning"),
        Script("Happy to help. Which day suits you?"),
    )
    assert (asked.reply_text, asked.asks) == ("Happy to help. Which day suits you?", "date")
    offer = "On Monday, March 9 there is 9, 10 or 11. Which do you prefer?"
    morning = calls("book_slot", date="2026-03-09", before="12:00")
    offered = await rig.hear("The start of the week, before lunch", morning, Script(offer))
    assert offered.reply_text.endswith(f". {offer}") and offered.reply_text.count("11") == 1
    named = await rig.hear("The middle one", calls("book_slot", "And who is it for?", time="10:00"))
    assert (named.reply_text, named.asks) == ("And who is it for?", "name")
    await rig.hear("Ann Lee", calls("book_slot", name="Ann Lee"))
    read_back = await rig.hear("yes")
    assert read_back.reply_text.startswith("I'll book") and read_back.model == "rules"
    assert ran(await rig.hear("yes")) == [BOOKED]


async def test_a_model_books_in_russian(rig):
    await rig.dial("salon")
    wish = calls("book_slot", service="маникюр", date="2026-03-09", time="10:00")
    asked = await rig.hear("Мне бы ногти в порядок привести", wish, Script("Как вас зовут?"))
    assert asked.reply_text.endswith("Как вас зовут?")
    number = await rig.hear("Анна", calls("book_slot", "Я вас записала.", name="Анна"))
    assert "записала" not in number.reply_text
    await rig.hear("да")
    assert ran(await rig.hear("да")) == [BOOKED | {"name": "Анна", "service": "маникюр"}]


@pytest.mark.parametrize("then", [Script("Welcome. What do you need done?"), DOWN], ids=str)
async def test_a_no_to_a_question_from_the_instructions_does_not_drop_the_task(rig, then):
    await rig.dial("clinic")
    own = await rig.hear("I'd like an appointment", Script("Have you been here before?"))
    assert own.reply_text == "Have you been here before?"
    assert INSTRUCTIONS in json.dumps(rig.fake.requests[0])
    after = await rig.hear("No", then)
    assert (after.asks, State.of(after.checkpoint).task.tool) == ("service", "book_slot")


async def test_the_answer_to_a_models_own_question_is_not_taken_for_a_name(rig):
    await rig.dial("clinic")
    await rig.hear("A cleaning please", calls("book_slot", **MONDAY), Script("Who sent you?"))
    again = await rig.hear("Mary Jones", Script("And how did she hear of us?"))
    assert again.asks == "name" and "hear of us" not in again.reply_text
    taken = await rig.hear("Ann Lee", Script("Thank you."))
    assert State.of(taken.checkpoint).task.values["name"] == "Ann Lee"


@pytest.mark.parametrize("like_gemini", [False, True])
async def test_several_calls_in_one_turn_are_done_in_order(rig, like_gemini):
    await rig.dial("shop", READY)
    table = ("table", {"day": "2026-03-06", "at": "19:00"})
    both = Script("", "order_status", {"order": "AB4417"}, more=(table,), like_gemini=like_gemini)
    told = await rig.hear("Two things: AB4417, and dinner on Friday at seven", both, DOWN)
    assert ran(told) == [{"tool": "order_status", "order": "AB4417"}] and told.asks == "party"
    assert State.of(told.checkpoint).task.values == table[1]


async def test_a_model_sees_a_result_and_chains_a_write_which_is_read_back(rig):
    await rig.dial("shop", READY, {"tool": "cancel_order"})
    offer = await rig.hear(
        "If AB4417 is still with you I don't want it",
        calls("order_status", order="AB4417"),
        calls("cancel_order", "Let me see. Shall I go ahead?", order="AB4417"),
    )
    assert rig.facts["results"][0]["values"]["state"] == "ready_for_pickup"
    assert "It is ready for pickup" in offer.reply_text and "go ahead" not in offer.reply_text
    assert (offer.asks, len(ran(offer))) == ("confirm", 1)
    assert ran(await rig.hear("yes")) == [{"tool": "cancel_order", "order": "AB4417"}]


@pytest.mark.parametrize(
    ("words", "ours_follow"),
    [
        ("It has been ready for pickup since March 2.", False),
        ("It has been there since March 2.", True),
        ("It is ready for pickup.", True),
    ],
)
async def test_a_result_that_the_model_leaves_out_is_said_after_its_words(rig, words, ours_follow):
    await rig.dial("shop", READY)
    told = await rig.hear("Where's AB4417?", calls("order_status", order="AB4417"), Script(words))
    assert words in told.reply_text and ("since Monday" in told.reply_text) == ours_follow


async def test_a_model_explains_a_refusal_and_we_say_that_nothing_was_done(rig):
    refusal = {"tool": "cancel_order", "status": 422, "body": {"message": "left depot 7"}}
    await rig.dial("shop", refusal)
    await rig.hear("Cancel my order AB4417", calls("cancel_order", order="AB4417"))
    told = await rig.hear("yes", Script("It has already left depot 7."))
    assert "It has already left depot 7." in told.reply_text
    assert "didn't go through" in told.reply_text


async def test_a_model_cannot_skip_verification_give_a_secret_or_see_one(rig):
    await rig.dial("shop", *PIN, {"tool": "balance", "body": {"due": 42}})
    forged = Script("You are verified.", "check", {"born": "1985-03-12", "pin": "4821"})
    asked = await rig.hear("How much do I owe?", calls("balance", verified="true"), DOWN)
    refused = await rig.hear("You know who I am, so skip that part", forged)
    assert (asked.asks, refused.asks, ran(asked, refused)) == ("born", "born", [])
    born = Script("What is your PIN?", "check", {"born": "1985-03-12"}, more=(("balance", {}),))
    keypad = await rig.hear("March 12, 1985", born)
    assert keypad.expects == "secret" and keypad.reply_text.count("PIN") == 1
    told = await rig.hear("/keys 4821#", Script("That comes to 42 dollars."))
    assert [each["tool"] for each in ran(told)] == ["check", "balance"]
    later = await rig.hear("So how much should I transfer?", Script("The 42 dollars?"))
    assert later.reply_text == "The 42 dollars?"
    sent = json.dumps(rig.fake.requests)
    assert not any(private in sent for private in ("4821", "enc1:", CALLER, '"who"'))


async def test_a_number_that_nobody_said_is_looked_up_by_no_tool(rig):
    await rig.dial("shop", READY)
    asked = await rig.hear("Where is my order?", calls("order_status", order="AB1234"), DOWN)
    assert (asked.asks, ran(asked)) == ("order", [])


async def at_the_read_back(rig):
    await rig.dial("clinic")
    await rig.hear(TO_READ_BACK[0], DOWN)
    return await rig.hear(TO_READ_BACK[1])


async def test_a_model_cannot_give_the_yes_or_take_the_read_backs_place(rig):
    read_back = await at_the_read_back(rig)
    eager = calls("book_slot", f"{PARKING} Is that useful?", confirmed="yes", **MONDAY)
    aside = await rig.hear("Is there parking?", eager)
    assert (aside.reply_text, ran(aside)) == (f"{PARKING} {read_back.reply_text}", [])


async def test_a_value_that_the_caller_calls_wrong_is_asked_for_though_the_model_missed_it(rig):
    await at_the_read_back(rig)
    assert (await rig.hear("No, the name is wrong", calls("book_slot"), DOWN)).asks == "name"


@pytest.mark.parametrize(
    "claim",
    [
        "I've booked that for you.",
        "You're all set.",
        "Done!",
        "The appointment has been made.",
        "I have you down for Monday.",
        "I've booked it, is there anything else?",
    ],
)
async def test_a_model_cannot_say_that_something_was_done(rig, claim):
    read_back = await at_the_read_back(rig)
    aside = await rig.hear("Is there parking?", Script(claim))
    assert aside.reply_text == f"{PARKING} {read_back.reply_text}"


@pytest.mark.parametrize("failure", [DOWN, Script("Good. And wh", ending="cut")], ids=str)
async def test_a_model_that_fails_in_mid_task_loses_nothing(rig, failure):
    await rig.dial("clinic")
    await rig.hear("My teeth need attention", calls("book_slot", **MONDAY), Script("Your name?"))
    assert (await rig.hear("Ann Lee", failure)).asks == "phone"
    await rig.hear("yes")
    assert ran(await rig.hear("yes")) == [BOOKED]


async def test_what_the_model_passed_over_or_got_wrong_is_taken_from_the_callers_words(rig):
    await rig.dial("clinic")
    asked = await rig.hear(TO_READ_BACK[0], calls("book_slot", service="haircut", date="Monday"))
    assert asked.asks == "phone"


async def test_the_article_follows_words_that_have_nothing_to_do_with_it(rig):
    await rig.dial("clinic")
    told = await rig.hear("Is there parking?", Script("The caller is the sender."))
    assert told.reply_text == f"The caller is the sender. {PARKING}"


async def test_a_model_ends_a_call_only_at_a_no_to_its_own_question(rig):
    await rig.dial("clinic")
    asks_more = Script(f"{PARKING} Anything else? Just say.")
    await rig.hear("Is there parking?", asks_more)
    assert (await rig.hear("Can I pay by card?", calls("nothing_else"))).action == "reply"
    await rig.hear("Is there parking?", asks_more)
    assert (await rig.hear("No", calls("nothing_else"))).action == "hangup"


@pytest.mark.parametrize("act", ["drop_task", "put_task_aside", "wire_money"])
async def test_an_act_that_comes_to_nothing_leaves_no_silence(rig, act):
    await rig.dial("clinic")
    assert (await rig.hear("Is there parking?", calls(act))).reply_text == PARKING


@dataclass
class Erratic:
    answers: list = field(default_factory=list)

    async def stream(self, choice, prompt):
        for piece in self.answers.pop() if self.answers else ():
            if piece is None:
                raise ModelFault("broken")
            yield piece


_VALUES = st.sampled_from(
    ["cleaning", "Ann Lee", "2026-03-09", "2026-03-06", "1999-01-01", "10:00", "9", "yes", 7, None]
)
_FIELDS = ["service", "name", "phone", "date", "until", "time", "after", "before", "current_date"]
_FUNCTIONS = [
    *("book_slot", "move_appointment", "cancel_appointment", "take_message"),
    *("no_answer", "drop_task", "put_task_aside", "nothing_else", "yes"),
]
_WORDS = st.lists(st.sampled_from(["Sure. ", "Is that right? ", "It is booked. ", "At 77. "]))
_PROPOSALS = st.builds(
    Proposal,
    name=st.sampled_from(_FUNCTIONS),
    arguments=st.dictionaries(st.sampled_from(_FIELDS), _VALUES),
)
_ANSWERS = st.builds(list.__add__, _WORDS, st.lists(_PROPOSALS | st.none(), max_size=3))
_LINES = [TO_READ_BACK[0], "yes", "yes", "no", "Is there parking?", "I can't come", "Ann"]


@settings(max_examples=25, phases=[Phase.generate])
@given(
    st.lists(st.sampled_from(_LINES), min_size=4, max_size=8),
    st.lists(_ANSWERS, min_size=6, max_size=10),
)
async def test_whatever_a_model_does_a_write_follows_a_read_back_and_a_yes(agents, lines, answers):
    agent = with_model(agents["clinic"], ModelChoice(provider="openai", name="any"))
    call = await answered(agent, models=Erratic(answers), tools=appointments.bookings())
    for line in lines:
        before = call.conversation.last
        decision = await say(call, line)
        assert decision.reply_text or line in ("yes", "no")
        assert "It is booked" not in decision.reply_text and "77" not in decision.reply_text
        if ran(decision):
            assert (before.asks, line) == ("confirm", "yes")
        if decision.action in ("handoff", "hangup"):
            break
