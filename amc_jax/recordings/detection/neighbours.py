"""How boxes lie to each other."""

from collections.abc import Iterator, Sequence

import numpy as np

from amc_jax.recordings.detection.boxes import Box
from amc_jax.signals.bands import Interval


class Map:
    """Boxes, to be looked up by time."""

    def __init__(self, boxes: Sequence[Box]) -> None:
        self._boxes = sorted(boxes, key=lambda box: box.start)
        columns = [(b.start, b.stop, b.centres.min() - 3 * b.width, b.centres.max() + 3 * b.width) for b in self._boxes]
        self._start, self._stop, self._low, self._high = np.reshape(columns, (-1, 4)).T
        self._reached = np.maximum.accumulate(self._stop)

    def during(self, box: Box) -> list[Box]:
        first, last = np.searchsorted(self._reached, box.start), np.searchsorted(self._start, box.stop)
        return [self._boxes[index] for index in first + np.flatnonzero(self._stop[first:last] > box.start)]

    def near(self, box: Box, slack: int = 0) -> Iterator[tuple[Box, int, int, float]]:
        """Those on at the same time and close in frequency: each with the time shared, and how far above it lies."""
        first, last = np.searchsorted(self._reached, box.start - slack), np.searchsorted(self._start, box.stop + slack)
        low, high = box.centres.min() - 2 * box.width, box.centres.max() + 2 * box.width
        close = (self._low[first:last] < high) & (self._high[first:last] > low)
        for index in first + np.flatnonzero(close & (self._stop[first:last] > box.start - slack)):
            other = self._boxes[index]
            start, stop = max(other.start - slack, box.start), min(other.stop + slack, box.stop)
            if other is not box and stop > start:
                yield other, start, stop, other.centre_at((start + stop) / 2) - box.centre_at((start + stop) / 2)

    def covers(self, box: Box) -> bool:
        """Whether boxes that are not much narrower lie on it for much of its time, or account for its energy."""
        covered, energy, reached, least_width = 0, 0.0, box.start, 0.3 * (box.bins > 2.5)
        for other, start, stop, distance in self.near(box, box.grid.column):
            if abs(distance) < max(0.65 * other.width, 0.5 * box.width) and other.width > least_width * box.width:
                covered, reached = covered + max(stop - max(start, reached), 0), max(reached, stop)
                energy += (stop - start) * other.power * min(box.width / other.width, 1)
        explained = energy > 0.75 * box.power * box.duration
        return covered > box.duration * ((0.2 if explained else 0.45) if box.steady else 0.85 * (not explained))

    def like(self, box: Box) -> Iterator[Box]:
        for other, start, stop, distance in self.near(box):
            together = stop - start > 0.9 * max(box.duration, other.duration) - 2 * box.grid.column
            if together and 0.75 < box.width / other.width < 1.33 and abs(distance) < 0.15 * box.width:
                yield other

    def room(self, box: Box) -> Interval:
        room = [np.inf, np.inf]
        for other, start, stop, distance in self.near(box):
            gap = abs(distance) - (box.width + other.width) / 2
            if gap > 0 and stop - start > box.duration * min(0.1, 0.003 * box.power / other.power):
                room[distance > 0] = min(room[distance > 0], box.width / 2 + max(gap / 2, gap - 0.3 * other.width))
        return room[0], room[1]
