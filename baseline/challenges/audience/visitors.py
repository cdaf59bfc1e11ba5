"""From tracks of faces to people, who keep their id if they return soon. Only past frames are used."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from baseline.challenges.audience.estimates import FEMALE, MALE, NOT_PROVIDED
from baseline.core.boxes import one_to_one

# Times are in seconds.
RETURN_WITHIN = 10.0
LOST_AFTER = 0.5  # a track waits this long for its face; after that, appearance decides
LOOK_EVERY = 0.5
FIRST_LOOKS, KEPT_LOOKS = 2, 10
LONGEST_WAIT = 1.0  # for a face at the border to come into full view
RECEDING = 0.15  # shrinking by this share per second is walking away: 1.3 m/s, up to 9 m from the camera
TREND_OVER = 1.0
# For the given rows of the frame's faces: unit features, and (years, female minus male) if there is a model.
Look = Callable[[list[int]], tuple[np.ndarray, np.ndarray | None]]


@dataclass(eq=False)
class Visitor:
    first_seen: float
    last_seen: float = 0.0
    last_look: float = 0.0
    id: int | None = None
    track: int = 0
    looks: deque[np.ndarray] = field(default_factory=lambda: deque(maxlen=KEPT_LOOKS))
    guesses: np.ndarray = field(default_factory=lambda: np.zeros(3))  # sums of years, gender scores and ones
    sizes: deque[tuple[float, float]] = field(default_factory=deque)  # recent times and log sizes of the face

    def fields(self) -> tuple[int, int, int]:
        """The id, age and gender."""
        years, female, guesses = self.guesses
        assert self.id is not None
        if not guesses:
            return self.id, NOT_PROVIDED, NOT_PROVIDED
        return self.id, max(round(years / guesses), 0), FEMALE if female > 0 else MALE

    def walks_away(self) -> bool:
        while self.sizes and self.sizes[0][0] < self.last_seen - TREND_OVER:
            self.sizes.popleft()
        if not self.sizes or self.sizes[-1][0] - self.sizes[0][0] < TREND_OVER * 0.6:
            return False
        times, sizes = (np.array(self.sizes) - np.mean(self.sizes, 0)).T
        return times @ sizes / (times @ times) < -RECEDING

    def likeness(self, earlier: "Visitor") -> float:
        return float((np.array(self.looks) @ np.array(earlier.looks).T).max(1).mean())


class Visitors:
    """Those seen in the last seconds. Everyone else is forgotten, features included."""

    def __init__(self, same_person: float) -> None:
        self.same_person = same_person
        self.by_track: dict[int, Visitor] = {}
        self._ids = count(1)

    def update(self, now: float, tracks: np.ndarray, boxes: np.ndarray, whole: np.ndarray, look: Look) -> list[Visitor]:
        """The visitor of each tracked face. `whole` marks the faces that the frame's border does not cut."""
        horizon = now - RETURN_WITHIN - 2 * LONGEST_WAIT
        self.by_track = {track: one for track, one in self.by_track.items() if one.last_seen > horizon}
        present = [self.by_track.setdefault(track, Visitor(now, track=track)) for track in tracks.tolist()]
        due = []
        for row, visitor in enumerate(present):
            visitor.last_seen = now
            if whole[row]:
                visitor.sizes.append((now, np.log(boxes[row, 2:]).mean()))
            if visitor.id is None:
                is_due = whole[row] or now - visitor.first_seen >= LONGEST_WAIT
            else:
                is_due = whole[row] and now - visitor.last_look >= LOOK_EVERY
            if is_due:
                due.append(row)
        if due:
            self._remember(now, [present[row] for row in due], *look(due))
        self._identify([one for one in present if one.id is None and len(one.looks) >= FIRST_LOOKS])
        return present

    def _remember(self, now: float, visitors: list[Visitor], features: np.ndarray, guesses: np.ndarray | None) -> None:
        for row, visitor in enumerate(visitors):
            visitor.last_look = now
            visitor.looks.append(features[row])
            if guesses is not None:
                visitor.guesses += [*guesses[row], 1]

    def _identify(self, newcomers: list[Visitor]) -> None:
        """A newcomer may be anyone who left before they came."""
        pairs = [
            (new, old, likeness)
            for new in newcomers
            for old in self.by_track.values()
            if old.id is not None
            and 0 < new.first_seen - old.last_seen <= RETURN_WITHIN
            and (likeness := new.likeness(old)) >= self.same_person
        ]
        table = np.array([(new.track, old.track, likeness) for new, old, likeness in pairs]).reshape(-1, 3)
        for at in one_to_one(*table.T):
            new, old, _ = pairs[at]
            old.looks.extend(new.looks)
            new.id, new.looks, new.guesses = old.id, old.looks, old.guesses + new.guesses
            del self.by_track[old.track]
        for new in newcomers:
            new.id = new.id or next(self._ids)
