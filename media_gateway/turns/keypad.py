"""Keys. Only a lone 0 means anything, and no other key is kept, as it may be part of a PIN."""

import math
from dataclasses import dataclass

from media_gateway.turns.timing import Timing


@dataclass
class Keypad:
    timing: Timing
    last_press: float = -math.inf
    lone_zero: bool = False
    """The latest run of keys is a 0 so far."""
    unanswered_run: bool = False
    """The latest run is anything else, and the caller has not been told that it does nothing."""

    def press(self, key: str, at: float) -> bool:
        """True when a run turns out not to be a lone 0, which is once however long it is."""
        fresh = at - self.last_press > self.timing.key_run
        known = self.unanswered_run and not fresh
        self.last_press, self.lone_zero = at, fresh and key == "0"
        self.unanswered_run = not self.lone_zero
        return self.unanswered_run and not known
