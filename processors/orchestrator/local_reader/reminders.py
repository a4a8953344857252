"""Reads what the right person says to a reminder, or to an author's own question."""

from dataclasses import dataclass
from functools import cached_property

from backbone.languages.plain_text import clauses as parts_of
from processors.orchestrator import acts
from processors.orchestrator.acts import Act, AnswerReminder, Remark, ReminderWish
from processors.orchestrator.engine.stack import is_appointment
from processors.orchestrator.local_reader.appointments import reader_for
from processors.orchestrator.local_reader.clauses import Clause, split
from processors.orchestrator.local_reader.replies import polarity_of
from processors.orchestrator.local_reader.routing import tool_for
from processors.orchestrator.local_reader.wording import ClauseWording
from processors.orchestrator.state import Task
from processors.orchestrator.turn import Turn
from processors.orchestrator.vocabulary import outbound_words, vocabulary
from processors.understanding import Intent

_FOR_A_PERSON = (acts.AskForPerson, acts.SuggestDestination, acts.Unlisted)


def after_identity(turn: Turn, found: list[Act]) -> list[Act]:
    """`found` is what the words come to on any call."""
    line = _Answer(turn, found)
    if turn.person and line.says("not_them") and not turn.active_task:
        return [acts.Identify("wrong_number" if line.says("wrong_number") else "someone_else")]
    if turn.pending("reminder") and line.says("no_such"):
        return [Remark("frustration")]
    if turn.state.reminder and (wish := line.wish()):
        return [*line.acts_for(wish), *line.beside(wish)]
    if turn.active_task or any(isinstance(act, _FOR_A_PERSON) for act in found):
        return found
    if line.asks_what_for():
        return [Remark("why_we_called")]
    if any(isinstance(act, acts.Start) for act in found):
        return found
    if line.says("bad_time") and turn.pending("reminder", "open", "authors_own"):
        return [acts.Identify("call_later")]
    if line.says("resolved") and turn.pending("open"):
        return [acts.No()]
    asks = line.questions or turn.means(Intent.REPEAT, Intent.WAIT, Intent.PRESENCE)
    if turn.answers("authors_own") and not asks:
        return [acts.AnswerAuthor(), *(act for act in found if isinstance(act, acts.SayGoodbye))]
    if turn.pending("reminder") and not asks and any(map(_is_a_guess, found)):
        # "Oh, I'd forgotten" asks for nothing, and our question stands.
        return [Remark("acknowledgement")]
    return found


def _is_a_guess(act: Act) -> bool:
    unanswered = isinstance(act, acts.Ask) and act.found.verdict != "answer"
    return unanswered or isinstance(act, acts.Suggest)


@dataclass
class _Answer:
    turn: Turn
    found: list[Act]

    @property
    def code(self) -> str:
        return self.turn.settings.language

    @cached_property
    def clauses(self) -> list[ClauseWording]:
        return [ClauseWording(self.turn, each) for each in split(self.turn.heard, self.code)]

    @cached_property
    def meant(self) -> list[ClauseWording]:
        """Without the questions on the side, such as "is there a fee if I cancel?"."""
        return [c for c in self.clauses if not (c.about_terms or c.has("opening_hours"))]

    @property
    def stated(self) -> list[ClauseWording]:
        return [each for each in self.meant if not each.clause.is_question]

    @property
    def questions(self) -> int:
        return sum(each.clause.is_question for each in self.clauses)

    @property
    def kinds(self) -> set[str | None]:
        return {each.kind for each in self.meant}

    @property
    def asked(self) -> str | None:
        question = self.turn.pending("reminder")
        return question.about[0] if question else None

    def says(self, key: str, among: list[ClauseWording] | None = None) -> bool:
        clauses = self.clauses if among is None else among
        return any(outbound_words(self.code).has(key, each.said) for each in clauses)

    def asks_what_for(self) -> bool:
        again = any(each.kind == "find" or each.has("say_again") for each in self.clauses)
        again = again or self.says("asks_when") or Remark("repeat") in self.found
        return (
            self.says("who_calls")
            or self.says("why")
            or (again and self.turn.state.reminder == "open")
        )

    @property
    def late(self) -> bool:
        return any(each.has("running_late") for each in self.stated) or self.says(
            "late", self.stated
        )

    @property
    def doubts(self) -> bool:
        return self.says("unsure", self.stated) or any(c.has("put_aside") for c in self.clauses)

    @property
    def cannot(self) -> bool:
        return "cannot_come" in self.kinds or self.says("not_coming", self.stated)

    @cached_property
    def proposes(self) -> bool:
        """Another time. "See you on Friday at ten" names the one that it has."""
        purpose = self.turn.purpose
        return (
            not self.late
            and purpose is not None
            and any(
                each.when.shift or not each.when.wanted.allows(purpose.date, purpose.time)
                for each in self.meant
                if each.kind != "cannot_come"
                if not self.says("not_coming", [each]) or each.has("proposal")
            )
        )

    @property
    def coming(self) -> bool:
        against = self.doubts or self.cannot or self.proposes or self.kinds & {"move", "cancel"}
        return (self.says("coming", self.stated) or self.late) and not against

    def wish(self) -> ReminderWish | None:
        turn, kinds = self.turn, self.kinds
        if task := turn.active_task:
            changing = task.tool in ("move_appointment", "cancel_appointment")
            return "confirm" if changing and self.coming and not turn.means(Intent.YES) else None
        if self._other_tasks() and not self.late:
            agrees = self.says("coming", self.stated) or turn.means(Intent.YES)
            return "confirm" if self.asked == "ask_coming" and agrees and not self.cannot else None
        if self.asked:
            return self._to_our_question()
        if turn.state.reminder == "found":
            return "confirm" if self.coming and "confirm" in kinds else None
        by_kind: dict[str, ReminderWish] = {
            "cancel": "cancel",
            "move": "move",
            "cannot_come": "undecided",
            "confirm": "confirm",
        }
        return next((wish for kind, wish in by_kind.items() if kind in kinds), None)

    def _to_our_question(self) -> ReminderWish | None:
        turn, kinds = self.turn, self.kinds
        if "cancel" in kinds or self.says("cancel", self.meant):
            return "cancel"
        if self.asked == "ask_other_time" and not (turn.small_talk or self.coming):
            return "move" if self.proposes or not self.questions else None
        if kinds & {"move", "book"} or self.says("move", self.meant) or self.proposes:
            return "move"
        if self.doubts:
            return "unsure"
        if self.coming or "confirm" in kinds:
            return "confirm"
        polarity = polarity_of(turn, [each.clause for each in self.clauses])
        if self.asked != "ask_coming":
            return "unsure" if polarity == "no" and turn.small_talk else None
        if self.cannot or (polarity == "no" and self._says_no()):
            return "undecided"
        # In "okay, and where is it?" the question counts, and the "okay" doesn't.
        only_okay = turn.means(Intent.ACKNOWLEDGEMENT) and self.questions
        agrees = polarity == "yes" and turn.question_played and not turn.means(Intent.WAIT)
        return "confirm" if agrees and not only_okay else None

    def _says_no(self) -> bool:
        """ "I didn't catch that" has a "not" in it, and refuses nothing."""
        last = " ".join(word for each in self.stated for word in each.said.split()[-1:])
        return self.turn.means(Intent.NO) or vocabulary(self.code).has("refusal", last)

    def _other_tasks(self) -> set[str]:
        """Those that the words start, and that are not about the reminder's appointment."""
        theirs, tools = self.turn.agent.tool_phrases.replacing.values(), self.turn.tools
        return {
            act.tool
            for act in self.found
            if isinstance(act, acts.Start)
            if not (is_appointment(tools[act.tool]) or act.tool in theirs)
            or (act.tool == "book_slot" and (act.anew or self.says("as_well")))
        }

    def acts_for(self, wish: ReminderWish) -> list[Act]:
        turn, changes = self.turn, wish in ("move", "cancel", "undecided")
        name = tool_for(turn, "move" if wish == "move" else "cancel") if changes else None
        # Our other questions are asked only once the bookings have been read.
        if not name or self.asked not in (None, "ask_coming"):
            timed = wish == "move" and (self.proposes or self.asked == "ask_other_time")
            return [AnswerReminder(wish, turn.heard if timed or self.late else "")]
        start, tool = acts.Start(name, undecided=wish == "undecided"), turn.tools[name]
        if wish != "move" and tool.built_in and self.asked:
            return [start]
        return [start, *reader_for(turn, tool, Task(tool=name), turn.heard).read()]

    def _leaves(self) -> bool:
        """«Пока не знаю» begins with a goodbye, and takes no leave."""
        last = Clause(parts_of(self.turn.heard)[-1], self.code)
        opens = Intent.FAREWELL in Clause(last.text.split()[0], self.code).intents
        return self.turn.means(Intent.FAREWELL) and not (opens and last.business)

    def beside(self, wish: ReminderWish) -> list[Act]:
        """What else the line asks for."""
        others = set() if self.late else self._other_tasks()
        side_questions = self.questions > (wish == "move")
        if wish in ("confirm", "unsure") and self._leaves() and not (others or self.questions):
            return [acts.SayGoodbye()]
        return [
            act
            for act in self.found
            if getattr(act, "tool", None) in others
            or isinstance(act, _FOR_A_PERSON)
            or (
                isinstance(act, acts.Ask)
                and side_questions
                and (wish == "confirm" or act.found.verdict == "answer")
            )
        ]
