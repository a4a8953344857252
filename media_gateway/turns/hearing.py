"""The caller's speech that has not yet become an utterance."""

from dataclasses import dataclass, field

from media_gateway.turns.endings import Patience
from media_gateway.turns.events import Action, Cancel, OpenStretch, Recognize, Recognized
from media_gateway.turns.timing import Timing

# Seconds. Sound with no words that outlasts a cough may be speech that nobody has checked.
_LONGEST_NOISE = 1.0


@dataclass
class Stretch:
    """Speech that is recognised as one piece. It may hold pauses, and each pause is a new take."""

    began: float
    ended: float
    voiced: float = 0
    take: int | None = None
    result: Recognized | None = None

    @property
    def text(self) -> str:
        return self.result.heard.text.strip() if self.result and self.result.heard else ""


@dataclass(frozen=True)
class Speech:
    """The caller's words before redaction, which must not leave the machine."""

    text: str = field(repr=False)
    began: float
    ended: float
    recognized: float
    confidence: float
    provider: str | None


@dataclass
class Hearing:
    timing: Timing
    patience: Patience
    actions: list[Action]
    stretches: list[Stretch] = field(default_factory=list)
    speaking_since: float | None = None
    last_sound: float = 0
    all_checked: bool = True
    """No speech has gone unrecognised, so none can hide a card number."""
    _takes: int = 0
    _recognized: float = 0

    def start(self, at: float) -> None:
        if self.speaking_since is not None:
            return
        self.speaking_since = at
        if self.text or (self.stretches and not self.settled):
            self.patience.went_on_after(at - self.last_sound)
        latest = self.stretches[-1] if self.stretches else None
        if latest is None or at - latest.began > self.timing.long_stretch:
            self.stretches.append(Stretch(at, at))
            self.actions.append(OpenStretch())
            return
        # The words so far are recognised again with what follows, which gives them context.
        self._cancel(latest)
        latest.take = latest.result = None

    def stop(self, at: float) -> None:
        if self.speaking_since is None:
            return
        self._takes += 1
        latest = self.stretches[-1]
        latest.voiced += at - self.speaking_since
        latest.ended, latest.take = at, self._takes
        self.speaking_since, self.last_sound = None, at
        self.actions.append(Recognize(self._takes))

    def recognized(self, result: Recognized, at: float) -> None:
        for stretch in self.stretches:
            if stretch.take == result.take:
                stretch.result, self._recognized = result, at

    @property
    def quiet(self) -> bool:
        return self.speaking_since is None

    @property
    def settled(self) -> bool:
        """The caller has made a sound and paused, and we know what it was."""
        return bool(self.stretches) and all(stretch.result for stretch in self.stretches)

    @property
    def text(self) -> str:
        return " ".join(stretch.text for stretch in self.stretches if stretch.text)

    @property
    def voiced(self) -> float:
        return sum(stretch.voiced for stretch in self.stretches)

    @property
    def speech(self) -> Speech | None:
        results = (stretch.result for stretch in self.stretches if stretch.text)
        parts = [result.heard for result in results if result and result.heard]
        if not parts:
            return None
        confidence = sum(part.confidence for part in parts) / len(parts)
        first, last = self.stretches[0], self.stretches[-1]
        return Speech(
            self.text, first.began, last.ended, self._recognized, confidence, parts[-1].provider
        )

    def clear(self) -> None:
        for stretch in self.stretches:
            self._cancel(stretch)
            recognized = stretch.result and stretch.result.heard
            if not recognized or (not stretch.text and stretch.voiced > _LONGEST_NOISE):
                self.all_checked = False
        self.stretches, self.speaking_since = [], None

    def _cancel(self, stretch: Stretch) -> None:
        if stretch.take is not None and stretch.result is None:
            self.actions.append(Cancel(stretch.take))
