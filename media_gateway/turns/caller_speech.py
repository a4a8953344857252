"""The caller's speech that has not yet become an utterance."""

import math
from dataclasses import dataclass, field

from backbone.guards.crisis import plain_crisis
from backbone.records import CrisisOf
from media_gateway.turns.caller_level import CallerLevel
from media_gateway.turns.endpointing import EndpointDelay
from media_gateway.turns.events import Cancel, Effect, OpenSegment, Recognize, Recognized
from media_gateway.turns.timing import Timing

# Seconds. Sound with no words that outlasts a cough may be speech that nobody has checked.
_LONGEST_NOISE = 1.0
_LONGEST_COUGH = 0.5


@dataclass
class SpeechSegment:
    """Speech that is recognised as one piece. Each pause in it starts a new attempt."""

    began: float
    ended: float
    voiced: float = 0
    attempt: int | None = None
    result: Recognized | None = None
    level: float | None = None
    background: bool = False
    """It has turned out to be somebody else's."""

    @property
    def text(self) -> str:
        text = self.result.heard.text.strip() if self.result and self.result.heard else ""
        # We may be wrong about whose words they are, and these must not be lost.
        return "" if self.background and not plain_crisis(text) else text


@dataclass(frozen=True)
class RecognizedSpeech:
    """The caller's words before redaction, which must not leave the machine."""

    text: str = field(repr=False)
    began: float
    ended: float
    recognized: float
    confidence: float
    provider: str | None
    crisis: CrisisOf | None
    level: float | None = None


@dataclass
class CallerSpeech:
    timing: Timing
    endpoint_delay: EndpointDelay
    effects: list[Effect]
    segments: list[SpeechSegment] = field(default_factory=list)
    level: CallerLevel = field(default_factory=CallerLevel)
    speaking_since: float | None = None
    last_sound: float = 0
    all_checked: bool = True
    """No speech has gone unrecognised, so none can hide a card number."""
    _attempts: int = 0
    _recognized: float = 0
    _judged: tuple[str, CrisisOf | None] = field(default=("", None), repr=False)

    def start(self, at: float, *, louder: bool = False) -> None:
        if self.speaking_since is not None:
            return
        self.speaking_since, self.level.mid_sentence = at, False
        latest = self.segments[-1] if self.segments else None
        if louder or (latest and latest.background):
            latest = None
        if latest and (self.text or not self.settled):
            self.endpoint_delay.went_on_after(at - self.last_sound)
        if latest is None or at - latest.began > self.timing.long_stretch:
            self.segments.append(SpeechSegment(at, at))
            self.effects.append(OpenSegment())
            return
        # The words so far are recognised again with what follows, which gives them context.
        self._cancel(latest)
        latest.attempt = latest.result = None

    def stop(self, at: float, level: float | None = None) -> None:
        if self.speaking_since is None:
            return
        self._attempts += 1
        latest = self.segments[-1]
        voiced = at - self.speaking_since
        # A cough or a scrap of another voice must not set the level of the words around it.
        if voiced >= min(latest.voiced, _LONGEST_COUGH):
            latest.level = level
        latest.voiced += voiced
        latest.ended, latest.attempt = at, self._attempts
        self.speaking_since, self.last_sound = None, at
        self.effects.append(Recognize(self._attempts))

    def recognized(self, result: Recognized, at: float) -> None:
        for segment in self.segments:
            if segment.attempt == result.attempt:
                segment.result, self._recognized = result, at
                if segment.text and segment.level is not None and segment.voiced > _LONGEST_COUGH:
                    self._mark_background(segment.level - self.timing.softer, before=segment.began)

    def note_background(self, level: float) -> None:
        """What was heard before we knew of it may be the same voice."""
        self._mark_background(level)

    def note_unchecked(self) -> None:
        self.all_checked = False

    def _mark_background(self, under: float, before: float = math.inf) -> None:
        for segment in self.segments:
            stopped = segment.attempt is not None and segment.began < before
            if stopped and segment.level is not None and segment.level < under:
                segment.background = True

    @property
    def quiet(self) -> bool:
        return self.speaking_since is None

    @property
    def settled(self) -> bool:
        """The caller has made a sound and paused, and we know what it was."""
        return bool(self.segments) and all(segment.result for segment in self.segments)

    @property
    def text(self) -> str:
        return " ".join(segment.text for segment in self.segments if segment.text)

    @property
    def voiced(self) -> float:
        return sum(segment.voiced for segment in self.segments if not segment.background)

    @property
    def speech(self) -> RecognizedSpeech | None:
        worded = [segment for segment in self.segments if segment.text]
        parts = [one.result.heard for one in worded if one.result and one.result.heard]
        if not parts:
            return None
        confidence = sum(part.confidence for part in parts) / len(parts)
        first = next(one for one in self.segments if one.text or not one.background)
        began, ended = first.began, self.segments[-1].ended
        level = max((one.level for one in worded if one.level is not None), default=None)
        if self._judged[0] != self.text:
            self._judged = self.text, plain_crisis(self.text)
        text, crisis = self._judged
        return RecognizedSpeech(
            text, began, ended, self._recognized, confidence, parts[-1].provider, crisis, level
        )

    def clear(self) -> None:
        for segment in self.segments:
            self._cancel(segment)
            recognized = segment.result and segment.result.heard
            if not recognized or (not segment.text and segment.voiced > _LONGEST_NOISE):
                self.all_checked = False
        self.segments, self.speaking_since = [], None
        self.level.mid_sentence = False

    def _cancel(self, segment: SpeechSegment) -> None:
        if segment.attempt is not None and segment.result is None:
            self.effects.append(Cancel(segment.attempt))
