"""Runs the table: events and time go in, effects and audio come out."""

from typing import assert_never

from backbone.records import Reply, ToolResult
from backbone.records.events import KeypadUsed, SecretHeard
from media_gateway.turns import events
from media_gateway.turns.events import Effect, Event
from media_gateway.turns.state import TurnState
from media_gateway.turns.table import TABLE, Phase

# Far more than any event sets off. A table that loops fails one call rather than the process.
_MOST_TRANSITIONS = 100


class TurnTaking:
    """One attachment of one call. `now` is in seconds since it began."""

    def __init__(self, state: TurnState, phase: Phase) -> None:
        self.state, self.phase = state, phase

    def handle(self, event: Event, now: float) -> list[Effect]:
        if self.phase is Phase.DETACHED:
            return []
        self.state.clock.advance(now)
        self._note(event)
        return self._settle()

    def tick(self, now: float) -> tuple[bytes | None, list[Effect]]:
        """Let 20 ms pass. The frame is None where the agent is silent."""
        clock, playback = self.state.clock, self.state.playback
        clock.advance(now)
        frame = playback.frame(now)
        return frame, self._settle() if playback.changed or clock.alarm_due else []

    def _settle(self) -> list[Effect]:
        state = self.state
        for _ in range(_MOST_TRANSITIONS):
            state.clock.clear_alarm()
            state.agent_speech.note_progress()
            transition = next((one for one in TABLE[self.phase] if one.condition(state)), None)
            if transition is None:
                effects = state.effects.copy()
                state.effects.clear()
                return effects
            if transition.action:
                transition.action(state)
            if transition.next:
                self.phase = transition.next
                state.clock.begin_phase()
        raise RuntimeError(f"The table does not settle in {self.phase.name}.")

    def _note(self, event: Event) -> None:
        """Events only change what is known. What follows from that is for the table to say."""
        state, now = self.state, self.state.clock.now
        match event:
            case events.Attached():
                pass
            case events.SpeechStarted():
                state.caller.start(now - event.ago, louder=event.louder)
                state.answer.speech_started(now - event.ago)
            case events.SpeechStopped():
                state.caller.stop(now - event.ago, event.level)
                state.answer.speech_stopped(now - event.ago)
            case events.BackgroundHeard():
                state.caller.note_background(event.level)
            case events.SpeechIgnored():
                state.caller.note_unchecked()
            case events.BeepEnded():
                state.answer.beep_ended(now)
            case events.Recognized():
                state.note_recognized(event)
            case events.AudioSynthesized():
                event.clip.add_audio(event.pcm, event.provider)
            case events.SynthesisEnded():
                event.clip.end(failed=event.failed)
            case events.KeyPressed():
                self._note_key(event.key)
            case Reply():
                self._note_reply(event)
            case ToolResult():
                if state.tools.finish(event):
                    state.conversation.add_result(event)
            case events.BrokerLost():
                state.link.lose_broker(now)
            case events.BrokerRestored():
                state.link.regain_broker()
            case events.DrainBegan():
                state.link.drain()
            case events.ConnectionClosed():
                state.link.note_closed()
            case _:
                assert_never(event)

    def _note_key(self, key: str) -> None:
        """A recording may hold the tones, so it is marked at once for keys that may be a secret."""
        state = self.state
        if state.keypad.press(key, state.clock.now, state.asked_field):
            state.records.event(KeypadUsed, pressed="other")
            state.records.event(SecretHeard)

    def _note_reply(self, reply: Reply) -> None:
        state = self.state
        pending = state.turn.draft if reply.draft else state.turn.pending
        if pending is None or not pending.answered_by(reply):
            return
        pending.add(reply, state.clock.now)
        agent = (reply.decision and reply.decision.agent) or state.agent_speech.agent
        if reply.draft and self.phase in (Phase.CALLER_SPEAKING, Phase.ANSWERING):
            state.agent_speech.prepare(pending.sentences, agent)
        elif not reply.draft and not pending.misses_crisis:
            state.agent_speech.extend_reply(pending.sentences, agent)
