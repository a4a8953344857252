"""Every timing default of a call. Times are in seconds."""

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt

Seconds = PositiveFloat


class Timing(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    # VAD, which works in windows of 32 ms.

    onset: Seconds = 0.064
    """Speech that starts a segment and pauses playback. One window alone is often a click."""
    offset: Seconds = 0.16
    """Quiet that starts recognition. Gaps inside a word or between two are shorter."""
    lead_in: Seconds = 0.32
    """Audio kept from before the onset, as detection misses a soft first consonant."""
    echo_delay: Seconds = 0.6
    """The longest round trip of our own voice, by way of a mobile network."""
    echo_level: PositiveFloat = 0.15
    """Sound under this share of our own level is echo: -20 dB with a margin of 3.5 dB."""
    long_stretch: Seconds = 6
    """Speech after a pause starts a new segment past this, as recognition slows with length."""
    longest_stretch: Seconds = 20
    """Unbroken speech is cut here and recognised in pieces."""

    # Other voices in the room.

    softer: PositiveFloat = 9
    """In dB. A voice this far under the caller's level may be another's."""
    soft_offset: Seconds = 0.64
    """Such a voice, and nothing louder, for this long ends the caller's speech."""
    busy_offset: Seconds = 0.45
    """The same, once other voices are known to be there."""
    soft_pause: Seconds = 1.0
    """Quiet after a soft voice that shows it to be the caller's, who now waits for an answer."""
    longest_soft: Seconds = 6
    """A soft voice that goes on for longer with no such pause is not the caller's."""

    # Endpointing: the quiet that ends a turn, by what was said.

    after_complete: Seconds = 0.16
    """A question, a whole sentence or the expected answer. People answer in about 0.2 s."""
    after_fragment: Seconds = 0.8
    """Words that are neither whole nor plainly unfinished."""
    after_opening: Seconds = 1.2
    """A bare "hi" or "yes", which is a whole turn often enough that it can't wait long."""
    after_unfinished: Seconds = 2.0
    """An "and", an "um", half a number or an introduction. Longer feels like a dead line."""
    after_detail: Seconds = 1.5
    """A spelling, a code or an address that was asked for, which people give in groups."""
    longest_habit: Seconds = 1.5
    """A caller who pauses and goes on is given as long after a statement, up to this."""

    # Waiting for the orchestrator, the voice or a tool.

    first_filler: Seconds = 1.5
    """A filler delays a reply that is just behind it, so a reply within budget gets none."""
    next_filler: Seconds = 2.6
    """Quiet between fillers. Three seconds of silence feel like a dead line."""
    ask_again: Seconds = 1.5
    """A request with no answer is sent again, for the orchestrator that replaces a dead one."""
    longest_wait: Seconds = 10
    """For recognition, a decision or a voice. It outlasts a failover and a provider's fallback."""
    longest_tool: Seconds = 10
    """For a tool's result. The orchestrator is then asked without it, and offers a person."""
    crisis_wait: Seconds = 1.0
    """For the orchestrator's answer to a plain crisis, before the gateway gives its own."""
    reply_budget: Seconds = 2.0
    """From the caller's last speech to the reply, less the time that we chose to wait."""

    # Barge-in.

    last_word: Seconds = 0.3
    """With this little left, a reply is finished rather than paused."""
    early_answer: Seconds = 1.0
    """With this little left, a question counts as played and a "yes" as its answer."""
    reaction: Seconds = 0.4
    """A caller who speaks this soon into a reply was going on, and not reacting to it."""
    clash: Seconds = 2.0
    """A reply that is cut off within this was a clash, and not a caller who has heard enough."""
    shortest_speech: Seconds = 0.3
    """Sound with no words is noise if it is shorter, and is asked for again if not."""

    # Silence and endings.

    silence: Seconds = 7
    """Quiet before each of two prompts, and then before the goodbye."""
    after_noise: Seconds = 1.5
    """No silence prompt comes sooner after a sound, which may be a breath before speaking."""
    farewell_grace: Seconds = 3
    """After a goodbye, for the caller to add something."""
    last_check: Seconds = 2
    """For the safety check of words that came as the call was leaving us."""
    outage_notice: Seconds = 2.2
    """For telling the caller that the broker is down. They must be in the queue within 5 s."""
    outage_listening: Seconds = 12
    """A caller who is speaking as the broker goes down is heard out first, for up to this."""
    longest_hangup: Seconds = 30
    """For Asterisk to hang up. The gateway then does it over AMI."""

    # The start of an outbound call. A person must hear the first word within 1.5 s.

    silent_answer: Seconds = 1.1
    """For whoever has picked up to speak first."""
    longest_hello: Seconds = 1.2
    """A hello, or a name."""
    after_hello: Seconds = 0.5
    """Quiet after one, before the agent greets."""
    after_greeting: Seconds = 1.0
    """Quiet after anything longer, in which a machine may beep or give itself away."""
    longest_greeting: Seconds = 8
    """Nobody answers a phone at more length. A receptionist takes about five seconds."""
    beep_wait: Seconds = 3
    """Quiet after a machine's greeting, before the message is left with no beep."""
    late_beep: Seconds = 30
    """For this long after the agent began, a beep shows that it should start again."""
    fetching_someone: Seconds = 45
    """In place of `silence`, after "hold on, I'll get her"."""

    # The keypad.

    lone_key: Seconds = 1.2
    """A 0 asks for a person if no key follows within this."""
    key_run: Seconds = 3
    """Keys closer together than this are one entry, and a longer pause ends it as # does."""

    # When a person would do better. Counts are of turns in a row.

    longest_turn: Seconds = 90
    """Speech with no end of turn, such as a radio or another call."""
    slow_turns: PositiveInt = 3
    """Replies over budget."""
    clashes: PositiveInt = 4
    """Replies cut off at their start."""
    poor_turns: PositiveInt = 3
    """Speech with no words, or with doubtful ones."""
    poor_confidence: PositiveFloat = 0.3
    """Recognition under this is doubtful."""
    unstaffed_tries: PositiveInt = 2
    """With no operator to hand off to, the agent tries again this often before it says goodbye."""
    overtime: Seconds = 120
    """With no operator to hand off to, a call that is too long gets this to finish."""
