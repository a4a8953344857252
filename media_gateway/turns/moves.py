"""What the table's rows do while the conversation goes on. `exits.py` has those that end it."""

from backbone.records import Trigger, TurnRequest
from media_gateway.turns import cues
from media_gateway.turns.exchange import Exchange
from media_gateway.turns.exits import follow
from media_gateway.turns.floor import Floor, OpenTurn
from media_gateway.turns.playback import Saying

# Hearing the caller


def pause(floor: Floor) -> None:
    floor.playback.paused = True


def resume(floor: Floor) -> None:
    floor.hearing.clear()
    floor.playback.paused = False


def reassure(floor: Floor) -> None:
    """A reply that is ready says "I'm here" well enough."""
    resume(floor)
    if floor.playback.starved and not any(one.began is None for one in floor.playback.asides):
        floor.mouth.aside(floor.language.phrases.still_here)


def give_way(floor: Floor) -> None:
    """The reply ends here. If its decision has not been accepted, it never will be."""
    main, timing = floor.playback.main, floor.timing
    played = main.seconds_played if main else 0
    answered = cues.question_nearly_played(floor)
    if main and main.source == "reply" and played and not answered:
        floor.turn.barge_in = True
        floor.streaks.clashes = floor.streaks.clashes + 1 if played < timing.clash else 0
    if main and main.source == "reply" and played < timing.reaction and floor.last_speech:
        floor.patience.went_on_after(floor.hearing.stretches[0].began - floor.last_speech.ended)
    floor.mouth.stop(interrupted=True, understood=answered)
    floor.exchange = None


def drop_noise(floor: Floor) -> None:
    floor.hearing.clear()


def ask_to_repeat(floor: Floor) -> None:
    floor.hearing.clear()
    floor.mouth.stop()
    floor.farewell = None
    phrases = floor.language.phrases.say_again
    floor.mouth.prompt(phrases[floor.streaks.poor % len(phrases)])
    floor.streaks.poor += 1


# Asking the orchestrator


def draft(floor: Floor) -> None:
    """The answer is only prepared, so nothing is lost if the caller goes on."""
    speech = floor.hearing.speech
    assert speech is not None
    heard = [*floor.turn.heard, floor.journal.preview(speech, floor.expects)]
    request = _request(floor, "speech", heard, speech.confidence, draft=True)
    floor.draft = Exchange(request, floor.clock.now, speech)


def end_turn(floor: Floor) -> None:
    if speech := floor.hearing.speech:
        doubtful = speech.confidence < floor.timing.poor_confidence
        floor.streaks.poor = floor.streaks.poor + 1 if doubtful else 0
    floor.finalize_speech()
    floor.turn.due = "speech"
    ask(floor)


def ask_for_person(floor: Floor) -> None:
    floor.keypad.lone_zero = False
    floor.journal.event("key_pressed", "0")
    floor.mouth.stop(interrupted=True)
    # Speech that is still being recognised waits, and is checked on the way out.
    if floor.hearing.settled:
        floor.finalize_speech()
    floor.turn.due = "keypad"
    ask(floor)


def stay_for_crisis(floor: Floor) -> None:
    floor.exit = None
    end_turn(floor)


def go_on_without_tool(floor: Floor) -> None:
    floor.tools.waiting_since = None
    ask(floor)


def ask(floor: Floor) -> None:
    turn, now = floor.turn, floor.clock.now
    turn.due = turn.due or "tool_result"
    speech = floor.last_speech if turn.due == "speech" else None
    request = _request(floor, turn.due, turn.heard, speech.confidence if speech else None)
    floor.exchange, floor.draft = Exchange(request, now, speech, last_news=now), None
    floor.streaks.silences = 0
    floor.mouth.begin(Saying("reply", request.turn, whole=False))


def ask_again(floor: Floor) -> None:
    assert floor.exchange is not None
    floor.exchange.last_news = floor.clock.now
    floor.actions.append(floor.exchange.request)


def _request(
    floor: Floor,
    trigger: Trigger,
    heard: list[str],
    confidence: float | None,
    *,
    draft: bool = False,
) -> TurnRequest:
    request = floor.conversation.request(
        trigger,
        floor.clock.date(),
        " ".join(heard),
        confidence=confidence,
        barge_in=floor.turn.barge_in,
        draft=draft,
    )
    floor.actions.append(request)
    return request


# Answering


def note_reply(floor: Floor) -> None:
    exchange, reply = floor.exchange, floor.playback.main
    assert exchange is not None and reply is not None and reply.began is not None
    exchange.announced = True
    floor.journal.event("reply_started", str(exchange.request.revision))
    reply.timings = timings = exchange.timings(reply.began)
    if timings:
        # Waiting for a caller who may go on is a courtesy, and no sign of a slow system.
        work_ms = timings.recognition_ms + timings.decision_ms + timings.voice_ms
        slow = work_ms > 1000 * floor.timing.reply_budget
        floor.streaks.slow = floor.streaks.slow + 1 if slow else 0


def accept(floor: Floor) -> None:
    """The one place where a decision takes effect."""
    exchange = floor.exchange
    assert exchange is not None and exchange.decision is not None
    floor.journal.event("decision_accepted", str(exchange.request.revision))
    tools = floor.conversation.accept(exchange.request, exchange.decision, floor.clock.date())
    floor.actions.extend(tools)
    floor.tools.start(tools, floor.clock.now)
    floor.exchange, floor.turn = None, OpenTurn()
    if floor.playback.main:
        floor.playback.main.whole = True
    follow(floor, exchange.decision)


def note_floor_held(floor: Floor) -> None:
    floor.streaks.clashes = 0
    floor.patience.turn_held()


def fill(floor: Floor) -> None:
    fillers = floor.language.phrases.fillers
    floor.mouth.aside(fillers[floor.mouth.fillers_said % len(fillers)])
    floor.mouth.fillers_said += 1


def explain_keys(floor: Floor) -> None:
    floor.keypad.unanswered_run = False
    floor.streaks.silences = 0
    floor.mouth.prompt(floor.language.phrases.keys_unused)


def break_silence(floor: Floor) -> None:
    phrases = floor.language.phrases
    if floor.in_crisis:
        floor.mouth.prompt(phrases.staying)
    else:
        floor.mouth.prompt(phrases.silence[floor.streaks.silences])
        floor.streaks.silences += 1
