"""Booking, finding, moving and cancelling, as callers really ask. Today is Wednesday, March 4."""

import pytest

from backbone.tools import DryRun, GivenAppointment
from processors.orchestrator import prepare
from processors.orchestrator.state import State
from tests.dialogue.rig import CALLER, answered, ran, say, talk, write_agent

CLINIC = """
name = "Maple Dental"
business.hours = { mon-fri = "09:00-17:00" }
tools.enabled = ["take_message", "book_callback", "book_slot"]
[tools.slots]
every_minutes = 60
services.cleaning = { phrases = ["scale and polish"] }
services."check-up" = {}
services.filling = { staff = ["Dr. Lee"] }
staff."Dr. Lee" = {}
staff."Dr. Anna Patel" = {}
"""
PARKING, FEE = "Parking is behind the building.", "A late cancellation costs $50."
FAQ = f"""question,answer
Is there parking?,{PARKING}
Is there a fee for cancelling an appointment?,{FEE}
Can I pay by card?,We take all cards.
"""
SALON = """
name = "Лотос"
language = "ru"
business.hours = { mon-sat = "10:00-20:00" }
tools.enabled = ["book_slot"]
[tools.slots]
every_minutes = 60
services = { "женская стрижка" = {}, "мужская стрижка" = {}, "маникюр" = {} }
staff = { "Ольга" = {}, "Громов" = {} }
"""
TO_READ_BACK = ("This is Ann Lee, I'd like a cleaning on Monday at ten", "yes")
BOOKED = {
    "tool": "book_slot",
    "date": "2026-03-09",
    "time": "10:00",
    "name": "Ann Lee",
    "phone": CALLER,
    "service": "cleaning",
}
FRIDAY = {"date": "2026-03-06", "time": "10:00", "name": "Ann Lee"}


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    return prepare(write_agent(tmp_path_factory.mktemp("agents") / "clinic", CLINIC, FAQ))


@pytest.fixture(scope="module")
def salon(tmp_path_factory):
    faq = "question,answer\nЕсть ли парковка?,Парковка во дворе.\n"
    return prepare(write_agent(tmp_path_factory.mktemp("agents") / "salon", SALON, faq))


def bookings(*appointments):
    return DryRun(appointments=[GivenAppointment(**each) for each in appointments or [FRIDAY]])


async def test_all_that_an_opening_holds_is_taken_and_the_read_back_names_its_action(clinic):
    offer, number, read_back, done = await talk(
        await answered(clinic),
        "Hello, it's Owen Price, I need a checkup with Dr Patel on Monday morning",
        "the last one",
        "yes",
        "yes",
    )
    assert offer.asks == "time" and "9:00 AM, 10:00 AM, or 11:00 AM" in offer.reply_text
    assert (number.asks, read_back.asks) == ("phone", "confirm")
    assert read_back.reply_text.startswith("I'll book an appointment for check-up with Dr. Anna")
    changed = {"name": "Owen Price", "time": "11:00", "service": "check-up"}
    assert ran(done) == [BOOKED | changed | {"with": "Dr. Anna Patel"}]


async def test_what_was_said_before_the_task_began_is_not_asked_for(clinic):
    lines = ["Hi, my name is Ann Lee", "Do you do a scale and polish?", "Book me in Monday at 10"]
    assert (await say(await answered(clinic), *lines)).asks == "phone"


@pytest.mark.parametrize(
    ("words", "changed"),
    [
        ("No, Thursday", {"date": "2026-03-12"}),
        ("Sorry, not 10, make it 11", {"time": "11:00"}),
        ("Hold on a second, make it the 12th", {"date": "2026-03-12"}),
        ("Can you change that to three?", {"time": "15:00"}),
        ("Yes, but an hour later", {"time": "11:00"}),
        ("Not a cleaning, a check-up", {"service": "check-up"}),
        ("Could I see Dr Patel?", {"with": "Dr. Anna Patel"}),
        ("No, it's Anne with an E", {"name": "Anne Lee"}),
        ("The surname is L E I G H", {"name": "Ann Leigh"}),
        ("Use 212 555 0188 instead", {"phone": "+12125550188"}),
    ],
)
async def test_a_correction_is_read_back_again_before_anything_is_written(clinic, words, changed):
    *before, again, done = await talk(await answered(clinic), *TO_READ_BACK, words, "yes")
    assert again.asks == "confirm" and not ran(*before, again)
    assert ran(done) == [BOOKED | changed]


@pytest.mark.parametrize(
    "words",
    ["That all sounds good, thanks.", "You got it that time.", "Yes, Monday at ten.", "No problem"],
)
async def test_a_yes_has_many_forms(clinic, words):
    assert ran(await say(await answered(clinic), *TO_READ_BACK, words)) == [BOOKED]


@pytest.mark.parametrize(
    "words",
    [
        "That's not right",
        "Yeah, no",
        "Yes, but is there parking?",
        "Okay, let me check with my wife",
        "Is that right?",
        "Fine, as long as it's covered",
        "Yes, wait",
    ],
)
async def test_a_yes_with_anything_held_back_writes_nothing(clinic, words):
    assert not ran(await say(await answered(clinic), *TO_READ_BACK, words))


async def test_a_yes_and_a_question_get_the_booking_and_the_answer(clinic):
    both = await say(await answered(clinic), *TO_READ_BACK, "That's it. Is there parking?")
    assert ran(both) == [BOOKED] and PARKING in both.reply_text and both.kb_refs


async def test_a_yes_and_a_goodbye_end_the_call_once_the_booking_is_made(clinic):
    last = await say(await answered(clinic), *TO_READ_BACK, "Perfect, thank you, bye")
    assert (ran(last), last.action) == ([BOOKED], "hangup") and "booked" in last.reply_text


@pytest.mark.parametrize(
    ("words", "told"),
    [
        ("Any day next week, in the afternoon", "Monday, March 9, I have 12:00 PM"),
        ("Next week, but not Monday", "Tuesday, March 10"),
        ("Tomorrow after 3:30", "I have 4:00 PM. Does that suit"),
        ("As soon as possible", "earliest I have is Wednesday, March 4, at 11:00 AM"),
        ("Saturday", "nothing free then. On Monday, March 9"),
        ("Tomorrow at 9:30", "isn't free. On Thursday, March 5, I have 9:00 AM, 10:00 AM"),
    ],
)
async def test_a_range_gets_the_free_times_in_it_or_the_nearest(clinic, words, told):
    assert told in (await say(await answered(clinic), "I need a cleaning", words)).reply_text


async def test_a_task_that_is_put_aside_goes_on_when_the_caller_comes_back_to_it(clinic):
    call = await answered(clinic)
    aside = await say(call, "I need a cleaning tomorrow", "Let me ask my husband first")
    assert (aside.rule, aside.asks) == ("put_aside", None)
    assert (await say(call, "Is there parking?")).reply_text == PARKING
    assert (await say(call, "He says 3 pm is fine")).asks == "name"


async def test_a_side_question_is_answered_and_the_tasks_question_follows(clinic):
    aside = await say(await answered(clinic), "I need a cleaning", "Can I pay by card?")
    assert (aside.reply_text, aside.asks) == (
        "We take all cards. Which day would suit you?",
        "date",
    )


async def test_two_questions_get_two_answers(clinic):
    both = await say(await answered(clinic), "Is there parking, and can I pay by card?")
    assert both.reply_text == f"{PARKING} We take all cards." and len(both.kb_refs) >= 2


async def test_a_question_about_cancelling_cancels_nothing(clinic):
    asked = await say(
        await answered(clinic, tools=bookings()), "Is there a fee if I cancel my visit?"
    )
    assert (asked.reply_text, asked.tool_calls) == (FEE, ())


@pytest.mark.parametrize("words", ["no, I don't want to", "never mind", "no, keep it"])
async def test_a_caller_can_back_out_of_a_cancellation(clinic, words):
    call = await answered(clinic, tools=bookings())
    assert not ran(*await talk(call, "Cancel my appointment", words, "yes"))
    assert len(call.tools.appointments) == 1


async def test_a_caller_who_cannot_come_is_never_booked_in(clinic):
    opening = "I've got an appointment on Friday at ten and I won't be able to come"
    offer, done = await talk(await answered(clinic, tools=bookings()), opening, "yes")
    assert "cancel it, or move it" in offer.reply_text
    assert ran(offer, done) == [{"tool": "cancel_appointment", "appointment": "given-1"}]


@pytest.mark.parametrize(
    "lines",
    [
        ["I need to move my appointment from Friday to Tuesday", "ten"],
        ["I can't make Friday. Have you got anything on Tuesday?", "10 o'clock"],
        ["I can't come to my appointment", "Yes, move it", "Tuesday, same time"],
        ["Please cancel my appointment", "Actually, could I come on Tuesday at 10?"],
        ["When is my appointment again?", "Can we do Tuesday instead?", "at ten"],
    ],
)
async def test_an_appointment_is_moved_however_that_is_asked(clinic, lines):
    moved = ran(*await talk(await answered(clinic, tools=bookings()), *lines, "yes"))
    wanted = {"appointment": "given-1", "date": "2026-03-10", "time": "10:00"}
    assert moved == [{"tool": "move_appointment"} | wanted]


async def test_of_two_appointments_the_caller_picks_one(clinic):
    call = await answered(clinic, tools=bookings(FRIDAY, FRIDAY | {"date": "2026-03-17"}))
    which, _, done = await talk(call, "I want to cancel an appointment", "the Tuesday one", "yes")
    assert which.asks == "appointment" and ran(done)[0]["appointment"] == "given-2"


async def test_another_callers_appointment_is_not_found(clinic):
    call = await answered(clinic, tools=bookings(FRIDAY | {"phone": "+12125550188"}))
    assert "can't find" in (await say(call, "Cancel my appointment on Friday")).reply_text


async def test_two_jobs_in_one_line_are_done_in_order(clinic):
    lines = ["Book my son Tom a check-up on Monday at 9, and also cancel my appointment on Friday"]
    done = ran(*await talk(await answered(clinic, tools=bookings()), *lines, "yes", "yes", "yes"))
    assert [(each["tool"], each.get("name")) for each in done] == [
        ("book_slot", "Tom"),
        ("cancel_appointment", None),
    ]


@pytest.mark.parametrize("for_a_person", [False, True])
async def test_a_time_that_another_caller_took_meanwhile_is_not_booked(clinic, for_a_person):
    shared = DryRun()
    first, second = [await answered(clinic, number, tools=shared) for number in (CALLER, None)]
    second.conversation.call_id = "other"
    await say(first, "This is Ann Lee, I need a filling on Monday at ten", "yes")
    await say(second, "This is Bo Li, I need a filling on Monday at ten", "212 555 0188", "yes")
    late = await say(first, "yes, and then put me through to a person" if for_a_person else "yes")
    assert "just been taken" in late.reply_text
    assert (late.action, late.asks) == (("handoff", None) if for_a_person else ("reply", "time"))
    assert [each.name for each in shared.appointments] == ["Bo Li"]


async def test_a_complaint_that_a_visit_would_answer_gets_the_offer_of_one(clinic):
    offer, taken_up = await talk(await answered(clinic), "My tooth has been aching", "yes please")
    assert offer.rule == "ask_task" and taken_up.asks == "service"


async def test_a_booking_that_release_one_left_at_its_read_back_is_finished(clinic):
    call = await answered(clinic)
    read_back = await say(call, *TO_READ_BACK)
    values = {name: value for name, value in BOOKED.items() if name != "tool"}
    question = State.of(read_back.checkpoint).question.model_dump_json()
    form = f'{{"tool": "book_slot", "values": {values}, "offered": ["10:00"]}}'.replace("'", '"')
    old = f'{{"question": {question}, "form": {form}}}'
    call.conversation.last = read_back.model_copy(update={"checkpoint": old})
    assert ran(await say(call, "yes")) == [BOOKED]


async def test_a_russian_booking_is_corrected_and_confirmed_with_a_side_question(salon):
    *_, done = decisions = await talk(
        await answered(salon),
        "Здравствуйте, это Ирина Соколова, запишите меня на стрижку к Ольге на субботу",
        "женскую",
        "давайте в час",
        "да, на этот",
        "ой, не в час, а в три",
        "Всё верно, а парковка у вас есть?",
    )
    (booked,) = ran(*decisions)
    wanted = ["2026-03-07", "15:00", "Ирина Соколова", CALLER, "женская стрижка", "Ольга"]
    assert list(booked.values())[1:] == wanted and "во дворе" in done.reply_text


@pytest.mark.parametrize(
    ("lines", "tool"),
    [
        (["Я записана на пятницу, но не смогу прийти"], "cancel_appointment"),
        (["Подскажите, на когда я записана", "а можно на час позже?"], "move_appointment"),
        (["Хочу перенести запись на вторник", "в то же время"], "move_appointment"),
        (["Хочу отменить запись на пятницу"], "cancel_appointment"),
        (["Хочу подтвердить запись на пятницу"], "confirm_appointment"),
    ],
)
async def test_a_russian_caller_changes_their_appointment(salon, lines, tool):
    call = await answered(salon, tools=bookings(FRIDAY | {"service": "маникюр"}))
    assert [each["tool"] for each in ran(*await talk(call, *lines, "да"))] == [tool]


async def test_a_name_is_taken_though_the_word_before_it_was_misheard(clinic):
    lines = ["I need a cleaning on Monday at ten", "Why name is Mary Johnson?", "yes"]
    assert "for Mary Johnson" in (await say(await answered(clinic), *lines)).reply_text


async def test_questions_with_no_answer_do_not_hold_a_caller_at_a_field_for_ever(clinic):
    last = await say(await answered(clinic), "I need a cleaning", *["Who won the cup?"] * 3)
    assert last.reply_text.endswith("speak to a person?")


@pytest.mark.parametrize(
    "words",
    ["The one I'm ringing on", "Yes, this one", "Sure, that's my cell", "Yes, that's the one"],
)
async def test_an_answer_about_the_number_leaves_the_time_as_it_was(clinic, words):
    lines = ["This is Ann Lee, I'd like a cleaning on Monday", "ten", words, "Yes ma'am"]
    assert ran(*await talk(await answered(clinic), *lines)) == [BOOKED]


async def test_a_yes_to_cancelling_stands_though_the_caller_means_to_rebook(clinic):
    lines = ["I want to cancel", "Yes, I'm sorry about that, I'll rebook next month"]
    done = ran(*await talk(await answered(clinic, tools=bookings()), *lines))
    assert [each["tool"] for each in done] == ["cancel_appointment"]


async def test_answers_that_change_nothing_end_with_the_offer_of_a_person(clinic):
    last = await say(await answered(clinic), "I need a cleaning", "yes", "yes", "yes")
    assert last.reply_text.endswith("speak to a person?")


async def test_asking_for_a_detail_again_changes_nothing(clinic):
    lines = [*TO_READ_BACK, "Sorry, what time was that?", "Great, have a good morning"]
    *_, done = decisions = await talk(await answered(clinic), *lines)
    assert ran(*decisions) == [BOOKED] and not done.kb_refs


async def test_an_authors_own_phrases_start_a_built_in_tool(tmp_path):
    phrases = """
    tools.phrases.book_slot = ["I want a lane"]
    tools.phrases.check_availability = ["any lanes going"]
    tools.phrases.take_message = ["I have a prayer request"]
    """
    agent = prepare(write_agent(tmp_path / "own", phrases + CLINIC, FAQ))
    lines = ["I want a lane", "Any lanes going?", "I've got a prayer request"]
    asked = [(await say(await answered(agent), line)).asks for line in lines]
    assert asked == ["service", "service", "message"]


async def test_an_appointment_is_known_by_its_service(clinic):
    two = bookings(
        FRIDAY | {"service": "cleaning"}, FRIDAY | {"time": "11:00", "service": "filling"}
    )
    done = await talk(await answered(clinic, tools=two), "Cancel my filling, please", "yes")
    assert ran(*done) == [{"tool": "cancel_appointment", "appointment": "given-2"}]


async def test_a_caller_who_was_misunderstood_is_let_out_of_the_task(clinic):
    lines = ["I need a cleaning", "No, that's not what I'm after"]
    assert (await say(await answered(clinic), *lines)).rule == "drop_task"


async def test_a_caller_with_nothing_to_move_is_offered_a_new_appointment(clinic):
    lines = ["Can I reschedule to Monday at ten for a cleaning?", "yes"]
    offer, taken_up = await talk(await answered(clinic), *lines)
    assert offer.reply_text.endswith("book an appointment?") and taken_up.asks == "name"


@pytest.mark.parametrize(
    "words", ["Does he have to be there too?", "Is there anything I need to do?"]
)
async def test_a_question_about_the_visit_is_no_wish_for_another_time(clinic, words):
    assert (await say(await answered(clinic), *TO_READ_BACK, words)).unanswered
    assert (await say(await answered(clinic), "I need a cleaning tomorrow", words)).unanswered


async def test_a_caller_who_cannot_make_their_time_and_names_another_is_moved(clinic):
    lines = ["I can't make my appointment, let's say 4 pm", "yes"]
    (done,) = ran(*await talk(await answered(clinic, tools=bookings()), *lines))
    assert (done["tool"], done["time"]) == ("move_appointment", "16:00")


async def test_a_russian_surname_is_known_in_any_case(salon):
    lines = ["Это Анна, запишите на маникюр к Громову в субботу в час", "да", "да"]
    assert ran(*await talk(await answered(salon), *lines))[0]["with"] == "Громов"


async def test_coming_an_hour_later_moves_the_appointment_and_books_no_other(clinic):
    lines = ["Could Jake come an hour later on Friday?", "yes"]
    (done,) = ran(*await talk(await answered(clinic, tools=bookings()), *lines))
    assert (done["tool"], done["date"], done["time"]) == ("move_appointment", "2026-03-06", "11:00")


async def test_a_day_too_far_ahead_is_not_called_full(clinic):
    told = await say(await answered(clinic), "I need a cleaning in September")
    assert told.reply_text.startswith("I can book only as far as") and told.asks == "date"


async def test_a_word_of_a_name_that_is_said_again_is_not_added_to_it(clinic):
    lines = ["I need a cleaning on Monday at ten", "Jon Reyes, Jon without the H, J O N", "yes"]
    assert ran(*await talk(await answered(clinic), *lines, "yes"))[0]["name"] == "Jon Reyes"


async def test_asking_for_an_actual_human_to_talk_to_hands_off(clinic):
    asked = await say(await answered(clinic), "is there an actual human i can talk to")
    assert asked.handoff_code == "caller_request"
