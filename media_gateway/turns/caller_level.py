"""How loud the caller speaks. The machine learns it, and the segmenter reads it."""

from dataclasses import dataclass

# In dBFS, of the louder syllables: speech at the telephone network's nominal -26 dBov.
_NOMINAL = -21.0
# In dB. Sentences differ by up to this, and a larger step means that the caller has moved.
_USUAL_STEP = 7


@dataclass
class CallerLevel:
    learned: float | None = None
    """In dBFS, from their utterances. A sound with no words, such as a cough, teaches none."""
    unanswered_prompts: int = 0
    """Each makes it likelier that the caller has become too soft for us."""
    mid_sentence: bool = False
    """They have paused, and their words lead us to wait for more."""

    @property
    def expected(self) -> float:
        return _NOMINAL if self.learned is None else self.learned

    def learn(self, level: float | None) -> None:
        self.answered()
        if level is not None:
            steady = self.learned is not None and abs(level - self.learned) < _USUAL_STEP
            self.learned = (self.expected + level) / 2 if steady else level

    def answered(self) -> None:
        self.unanswered_prompts = 0

    def prompted(self) -> None:
        self.unanswered_prompts += 1
