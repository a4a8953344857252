"""Reads one utterance, in its context, into acts."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from backbone.guards.encryption import is_encrypted
from backbone.guards.redaction import MASK, only_a_secret
from backbone.languages.plain_text import plain
from processors.orchestrator import acts
from processors.orchestrator.acts import Act, Remark
from processors.orchestrator.engine.stack import is_appointment
from processors.orchestrator.local_reader import replies
from processors.orchestrator.local_reader.appointments import reader_for
from processors.orchestrator.local_reader.clauses import Clause, split
from processors.orchestrator.local_reader.destinations import by_key, with_destinations
from processors.orchestrator.local_reader.identity import before_identity
from processors.orchestrator.local_reader.mentions import mentions
from processors.orchestrator.local_reader.needs import by_need
from processors.orchestrator.local_reader.questions import with_the_rest
from processors.orchestrator.local_reader.reminders import after_identity
from processors.orchestrator.local_reader.requests import TOOLS_BY_INTENT, Request, requests_in
from processors.orchestrator.local_reader.searches import Searches
from processors.orchestrator.local_reader.side_questions import is_side_question
from processors.orchestrator.state import TASK_QUESTIONS, Task
from processors.orchestrator.turn import Turn
from processors.orchestrator.vocabulary import vocabulary
from processors.understanding import Intent, read
from processors.values import read_value, read_when

# Longer than this, "cancel" or "a person" is part of what the caller dictates.
_SHORT_WORDS = 6
# With a request for a person, these are left to that person.
_LEFT = (acts.Yes, acts.No, acts.Drop, acts.Start)
_PART_OF_AN_OPT_OUT = (Remark, acts.No, acts.Suggest, acts.SuggestDestination, acts.Identify)


def read_acts(turn: Turn) -> list[Act]:
    if turn.request.trigger == "keypad":
        return _keyed(turn)
    noise = turn.small_talk and turn.reading.intents == {Intent.NOISE}
    if noise or not any(letter.isalnum() for letter in turn.heard):
        return []
    return _with_opt_out(turn, turn.opt_out.rest) if turn.opt_out else _spoken(turn)


def _spoken(turn: Turn) -> list[Act]:
    found = _Line(_without_own_plans(turn)).read()
    if turn.destinations:
        found = with_destinations(turn, found)
    if turn.unidentified:
        return before_identity(turn, found)
    if turn.purpose:
        found = after_identity(turn, found)
    return by_need(turn, found) if turn.destinations else found


def _with_opt_out(turn: Turn, rest: str) -> list[Act]:
    """ "Cancel it, and don't call me again" asks for two things. Why they ask needs no answer."""
    request = turn.request.model_copy(update={"heard": rest})
    left = replace(turn, request=request, reading=read(rest, turn.settings.language))
    found = _spoken(left) if rest and not turn.unidentified else []
    kept = [
        act
        for act in found
        if not isinstance(act, _PART_OF_AN_OPT_OUT)
        and not (isinstance(act, acts.Ask) and (act.found.verdict != "answer" or "?" not in rest))
        and act not in (acts.AnswerReminder("undecided"), acts.AnswerReminder("unsure"))
        and not (isinstance(act, acts.Start) and act.undecided and left.small_talk)
    ]
    return [acts.StopCalling(alone=all(isinstance(act, acts.GiveDetail) for act in kept)), *kept]


def _without_own_plans(turn: Turn) -> Turn:
    """In "yes, cancel it, I'll rebook next month", next month is no time to move it to."""
    task, code, said = turn.active_task, turn.settings.language, turn.heard.split()
    if not (task and task.tool == "cancel_appointment" and turn.means(Intent.YES)):
        return turn
    plans = vocabulary(code)["own_plans"]
    starts = (
        n
        for n in range(1, len(said))
        if plans.match(plain(" ".join(said[n : n + _SHORT_WORDS]), code))
    )
    heard = " ".join(said[: next(starts, len(said))])
    return replace(turn, request=turn.request.model_copy(update={"heard": heard}))


def _keyed(turn: Turn) -> list[Act]:
    keys, task = turn.request.keys, turn.state.task
    if not keys:
        return [acts.AskForPerson()]
    question = turn.pending("field", "own_number", "offer_time")
    tool = turn.tools.get(task.tool) if task else None
    if turn.destinations and not question:
        return by_key(turn)
    if not (question and task and tool) or keys == MASK:
        return [Remark("unclear")]
    name = question.about[0]
    if (spec := tool.fields.get(name)) and spec.secret:
        return [acts.Give(name, keys) if is_encrypted(keys) else Remark("unclear")]
    if is_encrypted(keys):
        return [Remark("unclear")]
    text = keys.replace("*", "/" if spec and spec.kind in ("date", "birth_date") else ".")
    return reader_for(turn, tool, task, text, question).read() or [Remark("unclear")]


@dataclass
class _Line:
    turn: Turn
    found: list[Act] = field(default_factory=list)

    @property
    def code(self) -> str:
        return self.turn.settings.language

    @cached_property
    def whole(self) -> Clause:
        return Clause(self.turn.heard, self.code)

    @cached_property
    def searches(self) -> Searches:
        return Searches(self.turn)

    def has(self, key: str) -> bool:
        return vocabulary(self.code).has(key, self.whole.plain)

    def read(self) -> list[Act]:
        turn = self.turn
        if only_a_secret(turn.heard):
            # "My PIN is …" asks nothing, though it resembles every article on PINs.
            return [Remark("secret")]
        if dictated := self._dictation():
            return dictated
        if chosen := replies.to_a_choice(turn, self.searches):
            return chosen
        clauses = split(turn.heard, self.code)
        requests = requests_in(turn, clauses, self.searches)
        sure = {clause: request for clause, request in requests.items() if request.sure}
        starting = next((request.tools[0] for request in sure.values()), None)
        asked = [
            c
            for c in clauses
            if c not in sure and is_side_question(turn, c, starting, self.searches)
        ]
        told = [clause for clause in clauses if clause not in asked]
        self._read_tasks(told, clauses, sure)
        reply = replies.yes_or_no(turn, told, clauses, self.found)
        # A yes is to what was read back, before any new task is begun.
        self.found = [*reply, *self.found] if turn.pending("confirm") else [*self.found, *reply]
        if self._wants_a_person():
            agreed = acts.Yes() in self.found and turn.pending("confirm")
            return [
                *(a for a in self.found if agreed or not isinstance(a, _LEFT)),
                acts.AskForPerson(),
            ]
        unsure = next((each for each in requests.values() if not each.sure), None)
        return with_the_rest(turn, self.searches, self.found, asked, None if sure else unsure)

    def _wants_a_person(self) -> bool:
        """ "I'd like to see a doctor" resembles a request for a person, and books."""
        turn = self.turn
        if not turn.means(Intent.PERSON) or acts.PutAside() in self.found:
            return False
        # "I'll talk to him, bye" leaves, and "is a designer's advice free?" asks a price.
        leaves = turn.means(Intent.FAREWELL) and self.has("will_talk")
        if leaves or (self.whole.is_question and self.has("terms") and not self.has("talk")):
            return False
        if not turn.staffed and turn.means(*TOOLS_BY_INTENT):
            return False
        for_a_task = any(
            isinstance(act, acts.Give | acts.Prefer)
            or (isinstance(act, acts.Start) and turn.tools[act.tool].built_in)
            for act in self.found
        )
        return self.has("talk") or not (for_a_task or (turn.active_task and self.found))

    def _dictation(self) -> list[Act]:
        """The caller's words are the value of a field, whatever they seem to ask for."""
        turn, task, question = self.turn, self.turn.open_task, self.turn.pending("field")
        spec = turn.tools[task.tool].fields.get(question.about[0]) if task and question else None
        if not (task and question and spec and spec.kind == "text" and not spec.secret):
            return []
        if turn.small_talk or question.about[0] == "appointment":
            return []
        short = len(turn.heard.split()) <= _SHORT_WORDS
        steers = turn.means(Intent.PERSON, Intent.REPEAT, Intent.ROBOT) or self.has("lacks")
        if (short and steers) or vocabulary(self.code).is_all(
            "drop", Clause(self.whole.business, self.code).plain
        ):
            return []
        aside = self.whole.is_question and question.about[0] != "message"
        if aside and self.searches.search(turn.heard).verdict == "answer":
            return []
        return reader_for(turn, turn.tools[task.tool], task, turn.heard, question).read()

    def _read_tasks(
        self, told: list[Clause], clauses: list[Clause], sure: dict[Clause, Request]
    ) -> None:
        turn, text = self.turn, " ".join(clause.text for clause in told)
        offer = turn.answers("offer_tool")
        if not sure and offer and (tool := replies.tool_taken_up(turn, offer, clauses)):
            self.found.append(acts.Start(tool))
            self._read_values(tool, offer.words, asking=not turn.tools[tool].writes)
            self._read_values(tool, text, asking=True)
        elif sure:
            self._start(told, sure)
        elif turn.active_task and self.has("put_aside"):
            self.found.append(acts.PutAside())
        elif turn.active_task and vocabulary(self.code).is_all(
            "drop", plain(self.whole.business, self.code)
        ):
            return
        elif turn.open_task and turn.open_task.status != "interrupted":
            self._read_values(turn.open_task.tool, text, turn.open_task)
        elif not self._again(turn.heard):
            self.found += self.searches.mentions[0]

    def _start(self, told: list[Clause], requests: dict[Clause, Request]) -> None:
        """Each request takes the values up to the next one. The first takes those before it too."""
        offer = self.turn.pending("offer_tool")
        groups: list[tuple[Request, list[str]]] = []
        before = [offer.words] if offer and offer.words else []
        for clause in told:
            request = requests.get(clause)
            if request and all(request.tools != other.tools for other, _ in groups):
                groups.append((request, before if not groups else []))
            (groups[-1][1] if groups else before).append(clause.text)
        replaces = self.turn.means(Intent.NO) or self.has("instead") or self.has("drop")
        for request, texts in groups:
            tool = request.tools[0]
            if request.undecided and self._names_a_new_time(" ".join(texts)):
                tool, request = "move_appointment", Request(("move_appointment",))
            anew = self.has("another") and bool(self.turn.state.tools_run)
            self.found.append(
                acts.Start(tool, replaces, anew or self.has("for_a_relative"), request.undecided)
            )
            self._read_values(tool, " ".join(texts))

    def _names_a_new_time(self, text: str) -> bool:
        """ "I can't make tomorrow, what about Thursday?" has made up its mind."""
        reading = read_when(text, self.turn.locale)
        wanted, old = reading.wanted, reading.existing or reading.wanted.not_weekdays
        names_both = (old or wanted.not_days) and (wanted.first_day or wanted.at or wanted.after)
        return bool(names_both) and "move_appointment" in self.turn.tools

    def _read_values(
        self, name: str, text: str, task: Task | None = None, *, asking: bool = False
    ) -> None:
        """With `asking`, a number is taken as the answer to the tool's first question."""
        turn = self.turn
        name = turn.task_for(name)
        question = turn.pending(*TASK_QUESTIONS) if task else None
        question = replies.first_question(turn.tools[name], text) if asking else question
        reader = reader_for(turn, turn.tools[name], task or Task(tool=name), text, question)
        given = reader.read()
        if task and task.status != "active" and not given:
            self.found += mentions(turn, text)[0]
            return
        # What this task has no field for may serve the next, or a verification.
        self.found += [*([] if task else mentions(turn, text)[0]), *given]

    def _again(self, text: str) -> bool:
        """After a look-up, another number alone asks for the same again."""
        turn, last = self.turn, self.turn.state.last_task
        tool = turn.tools.get(last.tool) if last else None
        just_now = turn.pending("anything_else", "offer_person", "offer_tool")
        if not (last and tool and just_now) or tool.writes or is_appointment(tool):
            return False
        for name, spec in tool.fields.items():
            if spec.kind in ("number", "code", "postcode", "email") and not spec.secret:
                found = read_value(
                    spec.kind,
                    text,
                    turn.locale,
                    asked=True,
                    pattern=spec.pattern,
                    previous=last.values.get(name),
                )
                if found and not found.partial and len(found.value) > 2:
                    kept = [acts.Give(k, v, tool.name) for k, v in last.values.items() if k != name]
                    self.found += [
                        acts.Start(tool.name),
                        *kept,
                        acts.Give(name, found.value, tool.name),
                    ]
                    return True
        return False
