"""Reads who has answered a call that we placed. Any doubt counts against the person."""

from backbone.languages.plain_text import clauses, plain
from processors.orchestrator import acts
from processors.orchestrator.acts import Act, Answerer, Identify, Remark
from processors.orchestrator.state import LEAVE_WORD
from processors.orchestrator.turn import Turn
from processors.orchestrator.vocabulary import destination_words, outbound_words, vocabulary
from processors.understanding import Intent, read
from processors.values import read_value
from processors.values.sounds import ALIKE, resemblance
from processors.values.spelling import common_words

_MASK = "xname"
_PLAIN_CASES: tuple[Answerer, ...] = ("machine", "wrong_number", "fetching", "not_there")


def before_identity(turn: Turn, found: list[Act]) -> list[Act]:
    """Of what was `found` as for any call, only what any stranger may ask is kept."""
    if turn.active_task or (turn.pending("offer_person", "offer_tool") and turn.small_talk):
        return found
    who = _who(turn)
    stays = who in ("fetching", "asks_who") or turn.means(Intent.GREETING)
    if turn.state.parted and not (stays or (who == "themselves" and not turn.small_talk)):
        # "All right, I'll tell her" changes nothing of how the call ended.
        return [acts.SayGoodbye()]
    public = [act for act in found if _is_public(turn, act)]
    if who in ("unclear", "asks_why") and public:
        return public
    if who == "themselves":
        talks = vocabulary(turn.settings.language).has(
            "talk", plain(turn.heard, turn.settings.language)
        )
        return [Identify(who), *(a for a in public if talks and isinstance(a, acts.AskForPerson))]
    asks = turn.heard.endswith("?") and not turn.small_talk and not turn.means(Intent.REPEAT)
    return [Identify("asks_why" if who == "unclear" and asks else who)]


def _is_public(turn: Turn, act: Act) -> bool:
    if isinstance(act, acts.Ask):
        return act.found.verdict == "answer" and not outbound_words(turn.settings.language).has(
            "why", plain(turn.heard, turn.settings.language)
        )
    if isinstance(act, acts.Start):
        return act.tool in LEAVE_WORD
    return act == Remark("robot") or isinstance(act, acts.AskForPerson | acts.SuggestDestination)


def _who(turn: Turn) -> Answerer:
    code = turn.settings.language
    words, said = outbound_words(code), _masked(turn, turn.heard)
    parts = [_masked(turn, part) for part in clauses(turn.heard)]

    def has(key: str) -> bool:
        return any(words.has(key, part) for part in (said, *parts))

    if who := next((each for each in _PLAIN_CASES if has(each)), None):
        return who
    if has("bad_time"):
        return "call_later"
    if has("someone_else"):
        return "someone_else"
    if turn.means(Intent.WAIT) or vocabulary(code).has("wait", said):
        return "fetching"
    asked = turn.answers("right_person")
    to_fetch = bool(asked and asked.about == ("ask_to_fetch",))
    if has("declined") and not to_fetch:
        return "declined"
    if turn.means(Intent.NO):
        return "not_there" if to_fetch or turn.state.fetching else "someone_else"
    # "Jane?" repeats the name, and claims nothing.
    claims = has("themselves") and not (said == _MASK and turn.heard.endswith("?"))
    agrees = bool(asked) and (turn.means(Intent.YES) or has("affirms"))
    if _names_another(turn):
        return "doubtful" if agrees and not to_fetch else "someone_else"
    if claims and not (asked or turn.state.fetching):
        # A recorded greeting names its owner too, and doesn't wait for our question.
        return "unclear"
    if agrees and not (claims or to_fetch or has("who_calls") or has("why")) and _runs_on(turn):
        return "doubtful"
    if claims or (agrees and not to_fetch):
        twice = asked and asked.about == ("ask_for_person_again",)
        doubts = _by_title_only(turn) if claims else _only_listens(turn, said)
        return "doubtful" if doubts and not twice else "themselves"
    if agrees:
        return "fetching"
    if turn.means(Intent.FAREWELL):
        return "call_later"
    return "asks_who" if has("who_calls") else "asks_why" if has("why") else "unclear"


def _runs_on(turn: Turn) -> bool:
    """The yes is no clause of its own. "Yeah right" and «да» open many a complaint."""
    code = turn.settings.language
    first = next(iter(clauses(turn.heard)), "")
    left = outbound_words(code).without("affirms", plain(first, code))
    return len(left.split()) > 1 and bool(read(first, code).rest and read(left, code).rest)


def _only_listens(turn: Turn, said: str) -> bool:
    """ "Yes?" and "okay" are what anyone says who picks up a phone."""
    affirms = outbound_words(turn.settings.language).has("affirms", said)
    return (
        (turn.small_talk and turn.heard.endswith("?"))
        or (turn.means(Intent.ACKNOWLEDGEMENT) and not affirms)
        or (turn.means(Intent.GREETING) and not turn.means(Intent.YES))
    )


def _by_title_only(turn: Turn) -> bool:
    """ "Mr Moss" may be her husband."""
    code = turn.settings.language
    said, listed = plain(turn.heard, code).split(), plain(turn.person, code).split()
    titles = {word for word in said if destination_words(code).is_all("marks_a_name", word)}
    return (
        bool(titles - {*listed})
        and sum(_is_theirs(turn, word) for word in said) == 1
        and not any(_is_theirs(turn, each) for each in titles)
    )


def _is_theirs(turn: Turn, word: str) -> bool:
    code = turn.settings.language
    own = destination_words(code).without("filler", plain(turn.person, code)).split()
    if word in common_words(code):
        return word in own
    return any(resemblance(word, each, code) >= ALIKE for each in own)


def _masked(turn: Turn, text: str) -> str:
    """Plain text, with one word for the person's name and title."""
    code, masked = turn.settings.language, list[str]()
    for word in plain(text, code).split():
        if _is_theirs(turn, word):
            if masked and (
                masked[-1] == _MASK or destination_words(code).is_all("filler", masked[-1])
            ):
                masked.pop()
            word = _MASK + "'s" * word.endswith("'s")
        masked.append(word)
    return " ".join(masked)


def _names_another(turn: Turn) -> bool:
    """ "This is Mark Moss" has the surname, and isn't Jane."""
    found = read_value("name", turn.heard, turn.locale, asked=False)
    said = plain(found.value, turn.settings.language).split() if found else []
    listed = len(turn.person.split())
    return sum(_is_theirs(turn, word) for word in said) < min(len(said), listed, 2)
