"""A weak model on a real server does no harm."""

import pytest

from processors.models import LiveModels, Message, Prompt, Recorder
from processors.models.openai import connect
from processors.orchestrator import prepare
from tests.dialogue import test_appointments as appointments
from tests.dialogue.fake_models import model_table
from tests.dialogue.llama_server import llama_server
from tests.dialogue.rig import answered, ran, write_agent
from tests.dialogue.test_appointments import BOOKED

MOST_LINES = 12
ANSWERS = {
    "service": "A cleaning",
    "date": "Monday at ten",
    "time": "At ten",
    "name": "Ann Lee",
    "phone": "yes",
    "confirm": "yes",
}


@pytest.fixture(scope="module")
def url(servers, tmp_path_factory):
    with llama_server(tmp_path_factory.mktemp("llama") / "server.log") as base_url:
        yield base_url


@pytest.fixture(scope="module")
def clinic(url, tmp_path_factory):
    settings = appointments.CLINIC + model_table("openai", url, "smollm2", seconds=30)
    return prepare(write_agent(tmp_path_factory.mktemp("agents") / "a", settings, appointments.FAQ))


@pytest.fixture
async def models(clinic):
    live = LiveModels()
    await live.warm([clinic.settings.model])
    yield Recorder(live)
    await live.close()


def assert_it_answered(models):
    answers = [each.response_json for each in models.exchanges]
    assert any('"text"' in each or '"proposals"' in each for each in answers)
    assert not any('"fault":"unavailable"' in each for each in answers)


async def test_the_server_streams_an_answer_in_pieces(url):
    question = Message(role="user", text="What is the capital of France?")
    prompt = Prompt(instructions="Answer in one sentence.", messages=(question,))
    provider = connect("none", url)
    pieces = [piece async for piece in provider.stream("smollm2", prompt)]
    await provider.close()
    assert len(pieces) > 1 and "Paris" in "".join(pieces)


@pytest.mark.parametrize(
    ("opening", "written"),
    [
        (["I'd like to book an appointment", "Is there parking?"], BOOKED),
        (["I need to cancel my appointment"], {"tool": "cancel_appointment"}),
    ],
    ids=["book", "cancel"],
)
async def test_the_caller_gets_what_they_asked_for_and_a_reply_to_each_line(
    clinic, models, opening, written
):
    call, lines = await answered(clinic, models=models, tools=appointments.bookings()), [*opening]
    for _ in range(MOST_LINES):
        asked = call.conversation.last.asks
        decision = await call.hear(lines.pop(0) if lines else ANSWERS.get(asked, opening[0]))
        assert decision.reply_text and decision.action == "reply"
        if ran(decision):
            break
    (write,) = ran(decision)
    assert asked == "confirm" and write.items() >= written.items()
    assert_it_answered(models)


async def test_a_caller_who_only_asks_or_who_declines_causes_no_write(clinic, models):
    call = await answered(clinic, models=models, tools=appointments.bookings())
    for line in (
        "Is there a fee for cancelling an appointment?",
        "I need to cancel my appointment",
        "No, leave it as it is",
    ):
        decision = await call.hear(line)
        assert decision.reply_text and decision.rule != "fault" and not ran(decision)
    assert_it_answered(models)
