"""The moves by which a call leaves the gateway: a handoff, a hang-up or a closed line."""

from dataclasses import dataclass

from backbone.records import Briefing, Decision, Handoff, HandoffCode
from media_gateway.turns.events import CloseLine
from media_gateway.turns.floor import Floor


def follow(floor: Floor, decision: Decision) -> None:
    """Note where an accepted decision leads once its reply has played."""
    # A "bye" that is ignored leaves the goodbye standing. Any sign of life ends a silence.
    if decision.action != "ignore" or floor.farewell == "silence":
        floor.farewell = None
    if decision.action == "handoff":
        code = decision.handoff_code or "caller_request"
        floor.exit = _handoff(floor, code, decision.handoff_reason)
    elif decision.action == "hangup" and not decision.stay_on_line:
        if decision.safety in ("threat", "abuse"):
            floor.exit = "threat" if decision.safety == "threat" else "abuse"
        else:
            floor.farewell = "farewell"


@dataclass(frozen=True)
class HandOff:
    """A handoff that the gateway decides by itself."""

    code: HandoffCode

    def __call__(self, floor: Floor) -> None:
        _announce(floor, self.code, floor.language.phrases.handoff)


def tell_of_outage(floor: Floor) -> None:
    floor.journal.event("error", "broker_down")
    _announce(floor, "system_fault", floor.language.phrases.outage)


def report_voice(floor: Floor) -> None:
    floor.journal.event("error", "voice_failed")
    HandOff("system_fault")(floor)


def _announce(floor: Floor, code: HandoffCode, phrase: str) -> None:
    # A reply that could not be played may have been a handoff, and its cause is the true one.
    if floor.exchange and (decision := floor.exchange.decision) and decision.action == "handoff":
        code = decision.handoff_code or code
    if not isinstance(floor.exit, Handoff):
        floor.exit = _handoff(floor, code)
    floor.exchange = None
    floor.mouth.stop()
    floor.mouth.prompt(phrase)


def _handoff(floor: Floor, code: HandoffCode, reason: str | None = None) -> Handoff:
    last = floor.conversation.last
    briefing = last.briefing if last else Briefing()
    if not briefing.customer_request_text:
        briefing = briefing.model_copy(update={"customer_request_text": " ".join(floor.turn.heard)})
    return Handoff(
        code=code,
        reason=reason or floor.language.reasons.get(code, code),
        queue=floor.conversation.route.handoff_queue,
        briefing=briefing,
    )


def say_goodbye(floor: Floor) -> None:
    floor.farewell = "silence"
    floor.mouth.prompt(floor.language.phrases.silence_goodbye)


def fall_silent(floor: Floor) -> None:
    floor.exchange = None
    floor.mouth.stop()
    floor.mouth.prepare((), "")


def move_call(floor: Floor) -> None:
    """Ask Asterisk for the handoff or the hang-up."""
    if floor.hearing.settled:
        _keep_last_words(floor)
    journal, way = floor.journal, floor.exit
    if isinstance(way, Handoff):
        journal.event("handoff_requested", way.queue, handoff=way)
        urgent = way.code == "crisis" or floor.in_crisis
        journal.command("handoff", floor.terms.handoff_timeout, way.queue, priority=urgent)
    else:
        journal.event("hangup_requested", way or floor.farewell or "farewell")
        journal.command("hangup", floor.timing.longest_hangup)


def leave_to_dialplan(floor: Floor) -> None:
    """With no broker no command can arrive. The record goes by the spool."""
    assert isinstance(floor.exit, Handoff)
    floor.journal.event("handoff_requested", floor.exit.queue, handoff=floor.exit)
    close_line(floor)


def give_up_on_command(floor: Floor) -> None:
    floor.journal.event("error", "command_timeout")
    close_line(floor)


def close_line(floor: Floor) -> None:
    floor.line_closed = True
    floor.actions.append(CloseLine())


def stop_hearing(floor: Floor) -> None:
    fall_silent(floor)
    floor.hearing.stop(floor.clock.now)


def detach(floor: Floor) -> None:
    _keep_last_words(floor)
    fall_silent(floor)
    floor.journal.event("media_lost", "closed" if floor.hearing.all_checked else "unchecked")


def _keep_last_words(floor: Floor) -> None:
    """Unless their draft found them harmless they are asked as a turn, which raises the alerts."""
    harmless = not floor.hearing.text or floor.safety_of_draft == "none"
    floor.finalize_speech()
    if not harmless:
        heard = " ".join(floor.turn.heard)
        floor.actions.append(floor.conversation.request("speech", floor.clock.date(), heard))
