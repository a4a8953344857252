"""What the dialogue remembers between turns. It travels in each decision's checkpoint.

Old checkpoints stay on the log, so every field that is added here needs a default.
"""

import datetime as dt
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from backbone.languages.phrasebook import Speech
from backbone.records import Expectation, HandoffCode
from backbone.tools import ResultValue
from processors.values import When

QuestionKind = Literal[
    "open",
    "anything_else",
    "which_article",
    "more",
    "which_demo",
    "offer_person",
    "offer_tool",
    "resume_task",
    "field",
    "own_number",
    "offer_time",
    "confirm",
    "what_to_change",
    "models_own",
    "which_destination",
    "right_person",
    "reminder",
    "authors_own",
]
# The tools that leave word for a person.
LEAVE_WORD = ("take_message", "book_callback")
TASK_QUESTIONS: tuple[QuestionKind, ...] = (
    "field",
    "own_number",
    "offer_time",
    "confirm",
    "what_to_change",
)


class Memory(BaseModel):
    model_config = ConfigDict(frozen=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Question(Memory):
    kind: QuestionKind
    speech: Speech
    expects: Expectation = "anything"
    # By kind: the options, the next passage's place, the tools, the destinations or the field.
    about: tuple[str, ...] = ()
    code: HandoffCode = "caller_request"
    # The caller's words that led to the offer of a tool. They may hold its values.
    words: str = ""
    # It was cut off, and has not been asked since.
    unheard: bool = False
    # The words are a model's, and may ask for something other than the field.
    reworded: bool = False


class Booked(Memory):
    """An appointment, as the appointment tools report it."""

    id: str
    date: dt.date
    time: dt.time
    name: str = ""
    service: str | None = None
    staff: str | None = Field(None, validation_alias="with")

    model_config = ConfigDict(frozen=True, populate_by_name=True)

    @property
    def start(self) -> dt.datetime:
        return dt.datetime.combine(self.date, self.time)


class FreeTimes(Memory):
    """What `check_availability` answered to `query`."""

    query: dict[str, str]
    date: dt.date | None = None
    times: tuple[dt.time, ...] = ()
    # Those that the caller was told last, for "the second one".
    told: tuple[dt.time, ...] = ()


class Task(Memory):
    """A tool that the caller wants, and its arguments as far as they are known."""

    tool: str
    values: dict[str, str] = {}
    # The first parts of values that are being dictated.
    partial: dict[str, str] = {}
    # Values that the caller called wrong. "With a Y" corrects one of these.
    rejected: dict[str, str] = {}
    # Fields that the caller left out, and phone fields that are not to be the caller's number.
    declined: tuple[str, ...] = ()
    # The read-back spells these.
    spelled: tuple[str, ...] = ()
    failures: int = 0
    # `interrupted` is offered again once the tasks above it are done, and `aside` is not.
    status: Literal["active", "running", "interrupted", "aside"] = "active"
    wanted: When = When()
    free: FreeTimes | None = None
    # What the caller said of the appointment to be changed, and the ones that they have.
    existing: When = When()
    existing_service: str | None = None
    appointments: tuple[Booked, ...] | None = None
    # The new time is the old one's time of day, or this far from the old one.
    same_time: bool = False
    offset: dt.timedelta | None = None
    undecided: bool = False
    # It is for someone else, whose name is not to be taken for the caller's.
    anew: bool = False
    # Whom a message or a callback is for, as the agent names them.
    recipient: str | None = None
    # The caller said yes to it before it began, in answer to a reminder.
    agreed: bool = False

    def with_values(self, **values: str) -> Self:
        return self.but(values=self.values | values)

    def without(self, *names: str) -> Self:
        return self.but(values={k: v for k, v in self.values.items() if k not in names})

    @property
    def appointment(self) -> Booked | None:
        chosen = self.values.get("appointment")
        return next((each for each in self.appointments or () if each.id == chosen), None)


class Transfer(Memory):
    """A warm transfer, which may fail and bring the caller back."""

    to: str
    # The destination that was asked for, whose fallback `to` may be.
    wanted: str
    code: HandoffCode
    topic: str = ""


class State(Memory):
    # On a demo line, the agent that the caller chose.
    demo: str | None = None
    role: Literal["coordinator", "care"] = "coordinator"
    # The last reply, without its question.
    said: Speech = ()
    question: Question | None = None
    # The last one is in hand.
    tasks: tuple[Task, ...] = ()
    # The latest that ended, which "and what about 66105?" starts again.
    last_task: Task | None = None
    # The appointment that "move it" means.
    last_appointment: Booked | None = None
    awaited_tool: str | None = None
    # What the caller asked to follow the tool that is running.
    afterwards: Literal["leave", "person"] | None = None
    # The destination that `afterwards` is for.
    destination: str | None = None
    # The one that the last decision asked for.
    transfer: Transfer | None = None
    # A destination for each transfer that failed.
    unreached: tuple[str, ...] = ()
    # Whom the next message is for.
    recipient: str | None = None
    # On a call that we placed: we have the right person, or somebody has gone to get them.
    reached: bool = False
    fetching: bool = False
    # How often the call's own question has been asked.
    askings: int = 0
    # `found` is once the reminder's appointment has been found in the bookings.
    reminder: Literal["open", "answered", "found"] | None = None
    # A mark for each tool call, so that no write runs twice.
    tools_run: tuple[str, ...] = ()
    # Details that the caller has given, which no task asks for again.
    known: dict[str, str] = {}
    # What the look-up and the verification found.
    facts: dict[str, ResultValue] = {}
    verified: bool = False
    failed_verifications: int = 0
    last_search: str = ""
    # The caller's answers to "which do you mean?".
    chosen: tuple[str, ...] = ()
    misses: int = 0
    warned: bool = False
    in_crisis: bool = False
    soothed: bool = False
    # The last reply was a goodbye.
    parted: bool = False
    # For the briefing: the caller's requests in their own words, and what the agent did.
    asks: tuple[str, ...] = ()
    # Checkpoints keep the key that release 0.1.0 stored.
    notes: tuple[str, ...] = Field(default=(), alias="deeds")
    topic: str = ""

    @model_validator(mode="before")
    @classmethod
    def _from_one_form(cls, stored: Any) -> Any:
        """Release 0.1.0 kept a single task, as `form`."""
        if not isinstance(stored, dict) or not (form := stored.get("form")):
            return stored
        values = dict(form.get("values", {}))
        task = {"tool": form["tool"], "values": values}
        if form["tool"] in ("book_slot", "check_availability"):
            day = values.get("date")
            task["wanted"] = {"first_day": day, "last_day": day, "at": values.get("time")}
        return stored | {"tasks": [task]}

    @classmethod
    def of(cls, checkpoint: str) -> Self:
        return cls.model_validate_json(checkpoint) if checkpoint else cls()

    @property
    def checkpoint(self) -> str:
        return self.model_dump_json(exclude_defaults=True, by_alias=True)

    @property
    def task(self) -> Task | None:
        return self.tasks[-1] if self.tasks else None
