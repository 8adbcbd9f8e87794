"""Puts the statistical tests to excerpts of tracks."""

from collections.abc import Sequence

import numpy as np

from amc_jax.recordings import structure
from amc_jax.recordings.stream import Interval, Stream, Tuning, tune
from amc_jax.recordings.tracks import BLOCK, Track

_EXCERPT = 2**14  # Samples after tuning.


def _excerpt(stream: Stream, span: tuple[int, int], tuning: Tuning) -> tuple[np.ndarray, float]:
    half = int(min(span[1] - span[0], _EXCERPT / tuning.rate, BLOCK) / 2)
    y, rate = tune(stream, sum(span) // 2 - half, sum(span) // 2 + half, tuning)
    edge = min(len(y) // 16, 24)  # At a recording's own ends, the filter rings with whatever is strong.
    return y[edge : len(y) - edge], rate


def is_structured(stream: Stream, track: Track, span: tuple[int, int], notches: Sequence[Interval] = ()) -> bool:
    centre = sum(track.band) / 2
    tuning = Tuning(centre, 2.4 * track.width, track.band, track.main.dc)
    rest, rate = _excerpt(stream, span, tuning._replace(notches=notches))
    # A converter steadies the envelope of noise: somewhat over a wide band, and wholly if it uses only a few levels.
    few_levels = len(np.unique(stream.read(span[0], min(span[0] + 1024, stream.length)).real)) <= 6
    limit = 0 if few_levels else structure.COARSE_KURTOSIS if track.width > 0.4 else 2
    if structure.has_structure(rest, -centre / rate, limit):
        return True
    return (
        bool(notches) and not few_levels and structure.steadies_envelope(_excerpt(stream, span, tuning)[0] - rest, rest)
    )


def are_one_emitter(stream: Stream, a: Track, b: Track) -> bool:
    span = max(a.start, b.start), min(a.stop, b.stop)
    rate = 1.5 * max(a.width, b.width)
    ya, yb = (_excerpt(stream, span, Tuning(sum(t.band) / 2, rate, t.band, t.main.dc))[0] for t in (a, b))
    if structure.envelopes_depend(ya, yb) or structure.are_coherent(ya, yb):
        return True
    low, high = min(a.band[0], b.band[0]), max(a.band[1], b.band[1])
    if high - low > 2 * (a.width + b.width):
        return False
    hull = Tuning((low + high) / 2, 1.5 * (high - low), (low, high), a.main.dc)
    part, whole = _excerpt(stream, span, hull._replace(passband=a.band))[0], _excerpt(stream, span, hull)[0]
    return structure.steadies_envelope(part, whole - part)
