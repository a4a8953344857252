"""Where an attachment starts: at the greeting, or wherever the call's records leave off."""

from collections.abc import Sequence
from datetime import timedelta

from backbone.guards.redaction import MASK
from backbone.records import Record, Reply, Segment, ToolRequest, ToolResult
from backbone.records.events import (
    DecisionAccepted,
    DisclosurePlayed,
    KeypadUsed,
    MediaAttached,
    MediaLost,
    SentencePlayed,
)
from backbone.session.conversation import LOOK_UP_ID, Conversation
from media_gateway.turns.history import CallHistory
from media_gateway.turns.machine import TurnTaking
from media_gateway.turns.state import AttachmentConfig, TurnState
from media_gateway.turns.table import Phase

# After a longer move between gateways, the caller has heard ringing or spoken to nobody.
_UNNOTICED = timedelta(seconds=1.5)


def attach(
    conversation: Conversation, config: AttachmentConfig, records: Sequence[Record] = ()
) -> TurnTaking:
    """`records` is empty for a call's first attachment."""
    history = CallHistory(records)
    last = history.accepted[-1] if history.accepted else None
    conversation.restore(history.epoch + 1, last, history.of(Reply))
    state = TurnState(conversation, config)
    state.records.event(MediaAttached, gateway=config.gateway)
    _restore_dialogue(state, history)
    if last is None:
        state.turn.make_due("start")
        _look_up(state, history)
        return TurnTaking(
            state, Phase.ANSWERING if conversation.route.outbound else Phase.LOOKING_UP
        )
    if history.returned:
        state.turn.make_due("resume")
    elif history.transfer_failure:
        state.turn.resume_after(history.transfer_failure)
    else:
        _restore_tools(state, history)
        _resume_turn(state, history)
    return TurnTaking(state, Phase.THINKING)


def _restore_dialogue(state: TurnState, history: CallHistory) -> None:
    conversation, returned = state.conversation, history.returned
    state.records.restore(history.utterances)
    for said in history.utterances:
        state.caller.level.learn(said.level)
        if said.speaker == "caller" and said.turn >= conversation.turn:
            # An operator has dealt with whatever was left unanswered before them.
            if said.source == "speech" and not returned:
                state.turn.add_words(said.text, said.crisis)
        elif said.source in ("speech", "keypad", "reply") and said.text:
            cut = said.barge_in_interrupted
            conversation.remember(Segment(speaker=said.speaker, text=said.text, interrupted=cut))
            state.turn.mark_barge_in(cut)
    stay = conversation.last and conversation.last.stay_on_line and not returned
    if stay or state.turn.crisis:
        state.crisis.raise_flag()


def _look_up(state: TurnState, history: CallHistory) -> None:
    request = state.conversation.look_up(state.config.agent.tools.look_up, state.clock.date())
    if request:
        if not history.of(ToolRequest):
            state.effects.append(request)
        state.tools.start([request], 0)
        _note_results(state, history)


def _restore_tools(state: TurnState, history: CallHistory) -> None:
    last, conversation = history.accepted[-1], state.conversation
    assert last.request is not None and last.decision is not None
    # The old gateway may have died between accepting the decision and asking for its tools.
    asked = {request.id: request for request in history.of(ToolRequest)}
    again = Conversation(conversation.call_id, conversation.route, epoch=conversation.epoch)
    wanted = again.accept(last.request, last.decision, state.clock.date())
    unsent = [request for request in wanted if request.id not in asked]
    state.effects.extend(unsent)
    requests = (reply.request for reply in history.accepted if reply.request)
    over = {result.request_id for request in requests for result in request.tool_results}
    over.add(LOOK_UP_ID)
    earlier = (one for one in asked.values() if one.turn < last.turn and one.id not in over)
    state.tools.start(earlier, 0)
    if last.request.trigger == "tool_result":
        # Whatever still ran then was given up on.
        state.tools.stop_waiting()
    state.tools.start(wanted, 0)
    _note_results(state, history)


def _note_results(state: TurnState, history: CallHistory) -> None:
    for result in filter(state.tools.finish, history.of(ToolResult)):
        state.conversation.add_result(result)


def _resume_turn(state: TurnState, history: CallHistory) -> None:
    last, turn, phrases = history.accepted[-1], state.turn, state.language.phrases
    assert last.decision is not None
    pressed = [event.pressed for event in history.of(KeypadUsed) if event.turn == last.turn + 1]
    said = (one for one in history.utterances if one.turn > last.turn)
    keyed = [one.text for one in said if one.source == "keypad"]
    if turn.crisis:
        turn.make_due("speech")
    elif "0" in pressed:
        turn.add_keys("")
    elif keyed and keyed[-1] != MASK:
        turn.add_keys(keyed[-1])
    elif turn.heard and last.decision.action != "handoff":
        turn.make_due("speech")
    else:
        state.exit.follow(last.decision, in_crisis=state.crisis.raised)
        if not _finish_reply(state, history, last) and _may_have_missed_input(state, history):
            # A secret is in no record, so one that was on its way is asked for again.
            secret = state.expects == "secret"
            state.agent_speech.prompt(phrases.keys_missed if secret else phrases.line_dropped)


def _finish_reply(state: TurnState, history: CallHistory, last: Reply) -> bool:
    """Play the reply from the start of the sentence that broke off, if one did."""
    sentences = history.sentences(last)
    logged = (one for one in history.utterances if one.source == "reply" and one.turn == last.turn)
    accepted_at = history.of(DecisionAccepted)[-1].at
    undisclosed = last.turn == 0 and not history.of(DisclosurePlayed)
    if not sentences or (any(one.at >= accepted_at for one in logged) and not undisclosed):
        return False
    marks = (one.sentences for one in history.of(SentencePlayed) if one.turn == last.turn)
    state.agent_speech.resume_reply(last.turn, sentences, max(marks, default=0))
    return True


def _may_have_missed_input(state: TurnState, history: CallHistory) -> bool:
    since = state.config.attached_at - _UNNOTICED
    handed_over = any(
        one.epoch == history.epoch and one.checked and one.at > since
        for one in history.of(MediaLost)
    )
    working = state.tools.awaited or state.conversation.tool_results
    return not (handed_over or working or state.exit.decided or state.exit.farewell)
