"""Runs the table: events and time go in, actions and audio come out."""

import math
from typing import assert_never

from backbone.records import Reply, ToolResult
from media_gateway.turns import events
from media_gateway.turns.events import Action, Event
from media_gateway.turns.floor import Floor
from media_gateway.turns.table import TABLE, Row, State

# Far more than any event sets off. A table that loops fails one call rather than the process.
_MOST_MOVES = 100


class TurnTaking:
    """One attachment of one call. `now` is in seconds since it began."""

    def __init__(self, floor: Floor) -> None:
        self.floor = floor
        self.state = State.THINKING

    def handle(self, event: Event, now: float) -> list[Action]:
        if self.state is State.DETACHED:
            return []
        self.floor.clock.now = now
        self._note(event)
        return self._settle()

    def tick(self, now: float) -> tuple[bytes | None, list[Action]]:
        """Let 20 ms pass. The frame is None where the agent is silent."""
        clock, playback = self.floor.clock, self.floor.playback
        clock.now = now
        frame = playback.frame(now)
        return frame, self._settle() if playback.changed or now >= clock.alarm else []

    def _settle(self) -> list[Action]:
        floor = self.floor
        floor.playback.changed = False
        for _ in range(_MOST_MOVES):
            floor.clock.alarm = math.inf
            floor.mouth.note_progress()
            row = next((row for row in TABLE[self.state] if row.cue(floor)), None)
            if row is None:
                actions = floor.actions.copy()
                floor.actions.clear()
                return actions
            self._take(row)
        raise RuntimeError(f"The table does not settle in {self.state.name}.")

    def _take(self, row: Row) -> None:
        if row.move:
            row.move(self.floor)
        if row.next:
            self.state, self.floor.entered = row.next, self.floor.clock.now

    def _note(self, event: Event) -> None:
        """Events only change what is known. What follows from that is for the table to say."""
        floor, now = self.floor, self.floor.clock.now
        match event:
            case events.Attached():
                pass
            case events.SpeechStarted():
                floor.hearing.start(now - event.ago)
            case events.SpeechStopped():
                floor.hearing.stop(now - event.ago)
            case events.Recognized():
                floor.hearing.recognized(event, now)
            case events.Voiced():
                event.clip.audio += event.pcm
                event.clip.provider = event.provider
            case events.VoiceEnded():
                event.clip.complete, event.clip.failed = True, event.failed
            case events.KeyPressed():
                if floor.keypad.press(event.key, now):
                    floor.journal.event("key_pressed", "other")
                    floor.journal.event("secret_heard")
            case Reply():
                self._note_reply(event)
            case ToolResult():
                if floor.tools.finish(event):
                    floor.conversation.tool_results.append(event)
            case events.BrokerLost():
                floor.broker_lost = True
            case events.DrainBegan():
                floor.draining = True
            case events.LineClosed():
                floor.line_closed = True
            case _:
                assert_never(event)

    def _note_reply(self, reply: Reply) -> None:
        floor = self.floor
        exchange = floor.draft if reply.draft else floor.exchange
        if exchange is None or not exchange.answered_by(reply):
            return
        exchange.add(reply, floor.clock.now)
        agent = (reply.decision and reply.decision.agent) or floor.mouth.agent
        if reply.draft and self.state is State.HEARING:
            floor.mouth.prepare(exchange.sentences, agent)
        elif not reply.draft and floor.playback.main:
            floor.mouth.extend(floor.playback.main, exchange.sentences, agent)
