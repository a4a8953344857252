"""Who has the floor, and what changes that.

After each event the machine takes the first row of its state whose cue holds, makes the row's
move, goes to its next state, and starts again, until no cue holds. A row with no next state
stays. A cue that a state has no row for is not lost: it holds until a later state takes it up.
"""

from collections.abc import Callable
from enum import Enum
from typing import NamedTuple

from media_gateway.turns import cues, exits, moves
from media_gateway.turns.exits import HandOff
from media_gateway.turns.floor import Floor


class State(Enum):
    LISTENING = "Nobody speaks."
    HEARING = "The caller has the floor."
    THINKING = "A reply is on its way."
    SPEAKING = "A reply or a prompt plays."
    YIELDING = "The agent holds back until it knows what the caller's sound was."
    WORKING = "A tool runs."
    PARTING = "A goodbye has played, and the caller may still add something."
    ANNOUNCING = "A handoff or a forced hang-up is announced, and can't be interrupted."
    CHECKING = "What the caller said meanwhile is checked for a crisis."
    MOVING = "Asterisk has been asked to move the call."
    STRANDED = "The broker is down, and the caller is being told."
    CLOSING = "The line has closed, and the last words are being checked."
    DETACHED = "The call has left this gateway."


class Row(NamedTuple):
    cue: Callable[[Floor], bool]
    move: Callable[[Floor], None] | None
    next: State | None


_LINE_CLOSED = Row(cues.line_closed, exits.stop_hearing, State.CLOSING)
_BROKER_LOST = Row(cues.broker_lost, exits.tell_of_outage, State.STRANDED)
_ANY_TIME = (
    _LINE_CLOSED,
    _BROKER_LOST,
    Row(cues.exit_decided, None, State.ANNOUNCING),
    Row(cues.zero_pressed, moves.ask_for_person, State.THINKING),
)
_WHILE_REPLYING = (
    Row(cues.reply_began, moves.note_reply, None),
    Row(cues.decided, moves.accept, None),
    *_ANY_TIME,
    Row(cues.voice_failed, exits.report_voice, State.ANNOUNCING),
    Row(cues.reply_stalled, HandOff("too_slow"), State.ANNOUNCING),
    Row(cues.unanswered, moves.ask_again, None),
)

TABLE: dict[State, tuple[Row, ...]] = {
    State.LISTENING: (
        *_ANY_TIME,
        Row(cues.request_due, moves.ask, State.THINKING),
        Row(cues.tool_running, None, State.WORKING),
        Row(cues.caller_sounds, None, State.HEARING),
        Row(cues.goodbye_said, None, State.PARTING),
        Row(cues.slow_again, HandOff("too_slow"), State.ANNOUNCING),
        Row(cues.call_too_long, HandOff("too_long"), State.ANNOUNCING),
        Row(cues.draining, exits.close_line, None),
        Row(cues.other_keys_pressed, moves.explain_keys, State.SPEAKING),
        Row(cues.silent_after_prompts, exits.say_goodbye, State.SPEAKING),
        Row(cues.silent, moves.break_silence, State.SPEAKING),
    ),
    State.HEARING: (
        *_ANY_TIME,
        Row(cues.endless_sound, HandOff("poor_audio"), State.ANNOUNCING),
        Row(cues.unintelligible_again, HandOff("poor_audio"), State.ANNOUNCING),
        Row(cues.doubtful_again, HandOff("poor_audio"), State.ANNOUNCING),
        Row(cues.clashed_again, HandOff("interruptions"), State.ANNOUNCING),
        Row(cues.talked_past_the_limit, HandOff("too_long"), State.ANNOUNCING),
        Row(cues.unintelligible, moves.ask_to_repeat, State.SPEAKING),
        Row(cues.only_noise, moves.drop_noise, State.LISTENING),
        Row(cues.turn_over, moves.end_turn, State.THINKING),
        Row(cues.worth_drafting, moves.draft, None),
        Row(cues.recognition_slow, moves.fill, None),
    ),
    State.THINKING: (
        *_WHILE_REPLYING,
        Row(cues.audible, None, State.SPEAKING),
        Row(cues.all_said, None, State.LISTENING),
        Row(cues.caller_cuts_in, moves.pause, State.YIELDING),
        Row(cues.filler_due, moves.fill, None),
    ),
    State.SPEAKING: (
        *_WHILE_REPLYING,
        Row(cues.all_said, moves.note_floor_held, State.LISTENING),
        Row(cues.caller_cuts_in, moves.pause, State.YIELDING),
        Row(cues.filler_due, moves.fill, None),
    ),
    State.YIELDING: (
        *_ANY_TIME,
        Row(cues.endless_sound, HandOff("poor_audio"), State.ANNOUNCING),
        Row(cues.recognition_failed, moves.give_way, State.HEARING),
        Row(cues.only_noise, moves.resume, State.THINKING),
        Row(cues.backchannel, moves.resume, State.THINKING),
        Row(cues.presence_check, moves.reassure, State.THINKING),
        Row(cues.real_words, moves.give_way, State.HEARING),
    ),
    State.WORKING: (
        *_ANY_TIME,
        Row(cues.tool_done, None, State.LISTENING),
        Row(cues.caller_sounds, moves.pause, State.YIELDING),
        Row(cues.tool_stalled, moves.go_on_without_tool, State.THINKING),
        Row(cues.filler_due, moves.fill, None),
    ),
    State.PARTING: (
        *_ANY_TIME,
        Row(cues.caller_sounds, None, State.HEARING),
        Row(cues.grace_over, exits.move_call, State.MOVING),
    ),
    State.ANNOUNCING: (
        _LINE_CLOSED,
        _BROKER_LOST,
        Row(cues.words_undrafted, moves.draft, None),
        Row(cues.announced, exits.fall_silent, State.CHECKING),
    ),
    State.CHECKING: (
        _LINE_CLOSED,
        _BROKER_LOST,
        Row(cues.words_undrafted, moves.draft, None),
        Row(cues.crisis_in_last_words, moves.stay_for_crisis, State.THINKING),
        Row(cues.last_words_checked, exits.move_call, State.MOVING),
    ),
    State.MOVING: (
        _LINE_CLOSED,
        Row(cues.not_moved, exits.give_up_on_command, None),
        Row(cues.handoff_is_slow, moves.fill, None),
    ),
    State.STRANDED: (
        _LINE_CLOSED,
        Row(cues.outage_told, exits.leave_to_dialplan, None),
    ),
    State.CLOSING: (
        Row(cues.words_undrafted, moves.draft, None),
        Row(cues.last_words_checked, exits.detach, State.DETACHED),
    ),
    State.DETACHED: (),
}
