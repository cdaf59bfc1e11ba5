"""The time at which each frame is shown. Frames need not come at a fixed rate."""

from fractions import Fraction

RESTART = 1.0  # seconds; stamps that go back further belong to another recording, as in joined transport streams
TICK = 0.001


class Clock:
    """Turns the frames' time stamps into seconds from the first frame, which always rise."""

    def __init__(self, rate: Fraction) -> None:
        self._step = float(1 / rate)
        self._now = -self._step
        self._offset: float | None = None

    def __call__(self, stamp: float | None) -> float:
        if stamp is None:
            self._now += self._step
            return self._now
        if self._offset is None or stamp + self._offset < self._now - RESTART:
            self._offset = self._now + self._step - stamp
        self._now = max(stamp + self._offset, self._now + min(TICK, self._step))
        return self._now
