"""An emitter's edges in time, path in frequency, bandwidth and SNR, measured on its own band."""

import dataclasses
import math
from collections.abc import Iterator, Sequence

import numpy as np
import scipy.fft

from amc_jax.recordings.spectrogram import window
from amc_jax.recordings.stream import Interval, Stream, Tuning, longest_pause, power, tune
from amc_jax.recordings.tracks import Track

_PIECE = 2**11  # Samples after tuning.
_MAX_PIECES = 16
_MAX_PATH_POINTS = 256
MAX_READ = 2**23  # Samples of the stream that one step reads for one signal.
_SIDEBANDS = 2e-3  # The least power, beside a carrier's, that counts as modulation.


@dataclasses.dataclass(frozen=True)
class Emission:
    """A measured signal.

    Attributes:
      times, centres: its path, as points to interpolate.
      width: what conditioning scales by: the band with 96% of the power, apart from a carrier's.
      bandwidth: the same for 99%.
      floor: the density of the noise.
      bare: whether it is one line without sidebands.
    """

    track: Track
    start: int
    stop: int
    times: np.ndarray
    centres: np.ndarray
    width: float
    floor: float
    dc: complex
    bandwidth: float = 0.0
    power: float = 0.0
    bare: bool = False

    @property
    def centre(self) -> float:
        return float(np.interp((self.start + self.stop) / 2, self.times, self.centres))

    @property
    def energy(self) -> float:
        return self.power * (self.stop - self.start)

    @property
    def snr_db(self) -> float:
        return 10 * math.log10(self.power / (self.floor * self.bandwidth))

    def tuning(self, start: int, stop: int, rate: float, passed: float) -> Tuning:
        """Follows the path over this stretch, and passes a band `passed` wide."""
        first, last = np.interp((start, stop), self.times, self.centres).tolist()
        centre, drift = (first + last) / 2, (last - first) / (stop - start)
        return Tuning(centre, rate, (centre - passed / 2, centre + passed / 2), self.dc, drift)

    def stretches(self, size: float, most: int) -> list[tuple[int, int]]:
        """Stretches of `size` samples that cover it while nothing stronger does; at most `most`, spread evenly."""
        span = self.start, self.stop
        pause = longest_pause(span, self.track.interruptions)
        first, stop = pause if (pause[1] - pause[0]) * self.width > 8 else span
        size = min(math.ceil(size), stop - first)
        count = min(math.ceil((stop - first) / size - 0.25), most, max(MAX_READ // size, 2))
        starts = np.linspace(first, stop - size, count) if count > 1 else [(first + stop - size) / 2]
        return [(int(start), int(start) + size) for start in starts]


def _course(track: Track) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Times, and the centre and width of all the boxes that are on at each."""
    boxes = [box for box in track.boxes if box.power > 0.1 * track.main.power and box.stop - box.start > 8 * box.tile]
    start, stop, low, high, centre = np.array([(b.start, b.stop, *b.band, b.centre) for b in boxes]).reshape(-1, 5).T
    times = np.unique(start + stop) / 2
    times = times[:: max(len(times) // _MAX_PATH_POINTS, 1)]
    rows = []
    for time in times:
        on = (start <= time) & (time < stop)
        lowest, highest = low[on].min(), high[on].max()
        rows.append((centre[on][0] if on.sum() == 1 else (lowest + highest) / 2, highest - lowest))
    centres, widths = np.reshape(rows, (-1, 2)).T
    return times, centres, widths


def _outline(track: Track) -> Emission:
    """The path and width that the boxes give."""
    main = track.main
    times, centres, width = np.zeros(1), np.array([sum(track.band) / 2]), track.width
    middles, path, widths = _course(track)
    # A drift goes far, and mostly one way.
    if len(path) >= 3 and np.ptp(path) > max(np.median(widths), 0.6 * np.abs(np.diff(path)).sum()):
        slopes = np.diff(path)[[0, -1]] / np.diff(middles)[[0, -1]]
        ends = path[[0, -1]] + slopes * (np.array(track.span) - middles[[0, -1]])
        times, centres = np.r_[track.start, middles, track.stop], np.r_[ends[0], path, ends[1]]
        width = 1.3 * float(np.median(widths))
    width = width * (1 if track.steady else 1.15) + main.spacing  # A bump's band reaches the floor; a burst's may not.
    return Emission(track, track.start, track.stop, times, centres, width, main.floor, main.dc)


def _edge(stream: Stream, emission: Emission, near: int, rising: bool) -> int:
    """The step in power that lies within a tile or two of `near`."""
    tile, track = emission.track.main.tile, emission.track
    outside, inside = tile, min(2 * tile, track.duration)
    start, stop = (near - outside, near + inside) if rising else (near - inside, near + outside)
    start, stop = max(start, 0), min(stop, stream.length)
    y, rate = tune(stream, start, stop, emission.tuning(start, stop, 2 * emission.width, emission.width))
    noise = emission.floor * emission.width
    threshold = max(math.sqrt(noise * (noise + track.power)), 0.15 * track.power)
    surplus = np.minimum(power(y), 6 * threshold) - threshold
    quiet = int(np.r_[0, np.cumsum(surplus if rising else surplus[::-1])].argmin()) / rate
    return round(start + quiet if rising else stop - quiet)


def _spectra(stream: Stream, emission: Emission) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """The pieces' middles, the offsets from the path, each piece's density there, and the segments averaged in all."""
    rate = 1.25 * emission.width
    shortest = (256 if len(emission.times) > 1 else 1400) / rate  # Many pieces show a drift; long ones, fine detail.
    longest = max((emission.stop - emission.start) / _MAX_PIECES, shortest)
    stretches = emission.stretches(min(_PIECE / rate, MAX_READ / _MAX_PIECES, longest), _MAX_PIECES)
    densities, segments = [], 0
    for start, stop in stretches:
        y, exact = tune(stream, start, stop, emission.tuning(start, stop, rate, emission.width))
        y = np.pad(y, (0, max(16 - len(y), 0)))
        size = int(np.clip(2 ** math.floor(math.log2((stop - start) * rate / 5 + 1)), 16, 256))
        rows = np.lib.stride_tricks.sliding_window_view(y, size)[:: size // 2]
        densities.append(scipy.fft.fftshift(power(scipy.fft.fft(rows * window(size))).mean(0, dtype=float)) / exact)
        segments += len(rows)
    return np.mean(stretches, 1), (np.arange(size) / size - 0.5) * exact, np.array(densities), segments


def _residual_drift(times: np.ndarray, offsets: np.ndarray, excess: np.ndarray) -> np.polynomial.Polynomial | None:
    """A smooth curve through the pieces' centres, if they follow one closely."""
    weights = excess.sum(1)
    used = weights > 0.1 * np.median(weights)
    if used.sum() < 6:
        return None
    centres = excess[used] @ offsets / weights[used]
    curve = np.polynomial.Polynomial.fit(times[used], centres, 3 if used.sum() >= 12 else 1)
    return curve if np.ptp(curve(times[used])) > 10 * np.std(centres - curve(times[used])) else None


def _occupied(offsets: np.ndarray, weights: np.ndarray, share: float) -> Interval:
    edges = np.r_[offsets, 2 * offsets[-1] - offsets[-2]] - (offsets[1] - offsets[0]) / 2
    low, high = np.interp([(1 - share) / 2, (1 + share) / 2], np.r_[0, np.cumsum(weights)] / weights.sum(), edges)
    return float(low), float(high)


def _is_wandering_line(densities: np.ndarray, floor: float) -> bool:
    """Whether each of many pieces is one line. No path is exact, so their mean could look like modulation."""
    peaks, bins = densities.argmax(1), np.arange(densities.shape[1])
    excess = np.maximum(densities - 3 * floor, 0)
    in_line = (excess * (np.abs(bins - peaks[:, None]) <= len(bins) // 24)).sum(1) > 0.995 * excess.sum(1)
    return len(densities) >= 6 and np.ptp(peaks) > 1 and in_line.mean() > 0.8


def _banded(emission: Emission, offsets: np.ndarray, density: np.ndarray, segments: int) -> Emission | None:
    """The emission with the band and power that its spectrum shows."""
    excess, error = density - emission.floor, emission.floor / math.sqrt(segments)
    weights = np.maximum(excess - 2 * error, 0) * (np.abs(offsets) <= emission.width / 2)
    if not weights.any():
        return None
    total, peak = max(excess[weights > 0].sum(), excess.sum()), int(weights.argmax())
    rest = np.where(np.abs(np.arange(len(weights)) - peak) > 3, weights, 0)
    carrier = weights[peak] > 4 * rest.max() and len(weights) >= 64
    bare = bool(carrier and rest.sum() < max(_SIDEBANDS * total, 0.15 * error * len(weights)))
    if carrier and not bare:
        weights = np.minimum(weights, rest.max())
    (low, high), outer = _occupied(offsets, weights, 0.96), _occupied(offsets, weights, 0.99)
    return dataclasses.replace(
        emission,
        centres=emission.centres + (low + high) / 2,
        width=emission.width if bare else max(high - low, emission.width / 16),
        bandwidth=outer[1] - outer[0],
        power=float(total * (offsets[1] - offsets[0])),
        bare=bare,
    )


def measure(stream: Stream, track: Track) -> Emission | None:
    """None if nothing stands above the noise after all."""
    outline = _outline(track)
    start = _edge(stream, outline, track.start, True) if track.start or not track.steady else 0
    stop = _edge(stream, outline, track.stop, False) if track.stop < stream.length or not track.steady else track.stop
    if (stop - start) * outline.width < 8:
        return None
    outline = dataclasses.replace(outline, start=start, stop=stop)
    times, offsets, densities, segments = _spectra(stream, outline)
    if curve := _residual_drift(times, offsets, np.maximum(densities - 1.5 * outline.floor, 0)):
        grid = np.linspace(start, stop, 257)
        path = np.interp(grid, outline.times, outline.centres) + curve(grid)
        outline = dataclasses.replace(outline, times=grid, centres=path)
        _, offsets, densities, segments = _spectra(stream, outline)
    emission = _banded(outline, offsets, densities.mean(0), segments)
    if emission and _is_wandering_line(densities, outline.floor):
        emission = dataclasses.replace(emission, width=outline.width, bare=True)
    elif emission and emission.width < outline.width / 10:  # The boxes took in a strong signal's far skirts.
        outline = dataclasses.replace(emission, width=4 * emission.width)
        _, offsets, densities, segments = _spectra(stream, outline)
        emission = _banded(outline, offsets, densities.mean(0), segments)
    if emission and track.steady and np.abs(emission.centres).max() < 0.1 * emission.width:
        return dataclasses.replace(emission, dc=0j)  # What lies at zero may be its own carrier.
    return emission


def neighbours(emissions: Sequence[Emission]) -> Iterator[list[Emission]]:
    """For each, the others that are on at the same time, just beside it."""
    starts, stops, centres, widths = (
        np.array([(e.start, e.stop, e.centre, e.width) for e in emissions]).reshape(-1, 4).T
    )
    for start, stop, centre, width in zip(starts, stops, centres, widths, strict=True):
        distance = np.abs(centres - centre) / (widths + width)
        near = (starts < stop) & (stops > start) & (distance > 0.5) & (distance < 1.4)
        yield [emissions[index] for index in np.flatnonzero(near).tolist()]
