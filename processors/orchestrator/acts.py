"""What a caller does by speaking. A reader finds all the acts in an utterance.

An act with no `tool` is about the task in hand.
"""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import Literal

from processors.knowledge import Found
from processors.values import When
from processors.values.when import Shift


@dataclass(frozen=True)
class Start:
    tool: str
    # It takes the place of the task in hand.
    replaces: bool = False
    # It is about another person or thing, so what the call has learnt doesn't apply.
    anew: bool = False
    # The caller can't come, and has not said whether to cancel or to move.
    undecided: bool = False


@dataclass(frozen=True)
class Suggest:
    """The words may ask for one of these tools."""

    tools: tuple[str, ...]


@dataclass(frozen=True)
class Drop:
    pass


@dataclass(frozen=True)
class PutAside:
    pass


@dataclass(frozen=True)
class Give:
    """An empty value says that an optional field is to be left out."""

    field: str
    value: str
    tool: str | None = None
    # More of it must follow.
    partial: bool = False
    spelled: bool = False


@dataclass(frozen=True)
class GiveDetail:
    """A detail that no open task asks for, by its key in `State.known`."""

    key: str
    value: str


@dataclass(frozen=True)
class Prefer:
    """When an appointment should be, and when the one to be changed is."""

    wanted: When = field(default_factory=When)
    existing: When = field(default_factory=When)
    # An index into the times that were offered.
    pick: int | None = None
    shift: Shift | None = None
    same_time: bool = False
    # From the time that is being changed.
    offset: timedelta | None = None
    # What the appointment to be changed is for.
    service: str | None = None
    tool: str | None = None


@dataclass(frozen=True)
class Reject:
    """This field's value is wrong, and no other was given."""

    field: str


@dataclass(frozen=True)
class Yes:
    pass


@dataclass(frozen=True)
class No:
    pass


@dataclass(frozen=True)
class Ask:
    found: Found
    # The option that the caller picked, when asked which they meant.
    chosen: str | None = None
    # The passage of a long article to go on with.
    passage: int | None = None


@dataclass(frozen=True)
class AskForCare:
    """Words for the care agent."""

    found: Found


@dataclass(frozen=True)
class ChooseDemo:
    name: str


@dataclass(frozen=True)
class AskForPerson:
    # With none, any operator will do.
    destination: str | None = None


@dataclass(frozen=True)
class SuggestDestination:
    """The words may ask for this destination, or for one of these."""

    destinations: tuple[str, ...]


@dataclass(frozen=True)
class Unlisted:
    """The caller asks to be put through to what is no destination."""

    kind: Literal["name", "number", "key"]
    nearest: str | None = None


@dataclass(frozen=True)
class Address:
    """The message or the callback in hand is for this destination."""

    destination: str


@dataclass(frozen=True)
class StopCalling:
    # Nothing else was asked.
    alone: bool


Answerer = Literal[
    "themselves",
    # A yes that may be another person's.
    "doubtful",
    "someone_else",
    "fetching",
    "not_there",
    "wrong_number",
    "call_later",
    "declined",
    "machine",
    "asks_who",
    "asks_why",
    "unclear",
]


@dataclass(frozen=True)
class Identify:
    """What the words say of who has answered a call that we placed."""

    who: Answerer


ReminderWish = Literal["confirm", "move", "cancel", "undecided", "unsure"]


@dataclass(frozen=True)
class AnswerReminder:
    wish: ReminderWish
    # The words that name a better time, or that the staff should know of.
    words: str = ""


@dataclass(frozen=True)
class AnswerAuthor:
    """The words answer the question that ends an author's own message."""


@dataclass(frozen=True)
class SayGoodbye:
    pass


RemarkKind = Literal[
    "greeting",
    "thanks",
    "presence",
    "wait",
    "repeat",
    "robot",
    "preamble",
    "abilities",
    "clock",
    "why_we_called",
    "acknowledgement",
    "secret",
    "frustration",
    # Something that no tool can do.
    "unsupported",
    # The caller doesn't have what was asked for.
    "lacks",
    # The words were no answer to the question.
    "unclear",
]


@dataclass(frozen=True)
class Remark:
    kind: RemarkKind


Act = (
    Start
    | Suggest
    | Drop
    | PutAside
    | Give
    | GiveDetail
    | Prefer
    | Reject
    | Yes
    | No
    | Ask
    | AskForCare
    | ChooseDemo
    | AskForPerson
    | SuggestDestination
    | Unlisted
    | Address
    | StopCalling
    | Identify
    | AnswerReminder
    | AnswerAuthor
    | SayGoodbye
    | Remark
)
