"""From tracks to emitters: drops the bumps that are only noise, and joins the parts of one signal."""

import bisect
import functools
from collections.abc import Iterator, Sequence

import numpy as np

from amc_jax.recordings import structure
from amc_jax.recordings.stream import Interval, Stream, Tuning, longest_pause, overlap, tune
from amc_jax.recordings.tracks import BLOCK, Track

_EXCERPT = 2**14  # Samples after tuning.
_SPUR = 0.03  # The most power, beside a burst's, that its splatter and images have.


def _excerpt(stream: Stream, span: tuple[int, int], tuning: Tuning) -> tuple[np.ndarray, float]:
    half = int(min(span[1] - span[0], _EXCERPT / tuning.rate, BLOCK) / 2)
    y, rate = tune(stream, sum(span) // 2 - half, sum(span) // 2 + half, tuning)
    edge = min(len(y) // 16, 24)  # At a recording's own ends, the filter rings with whatever is strong.
    return y[edge : len(y) - edge], rate


def _widened(track: Track) -> Interval:
    extra = 0.1 * track.width + track.main.spacing / 2
    return track.band[0] - extra, track.band[1] + extra


def is_structured(stream: Stream, track: Track, span: tuple[int, int], notches: Sequence[Interval] = ()) -> bool:
    centre = sum(track.band) / 2
    tuning = Tuning(centre, 2.4 * track.width, track.band, track.main.dc)
    rest, rate = _excerpt(stream, span, tuning._replace(notches=notches))
    if structure.has_structure(rest, -centre / rate, track.width > 0.4):
        return True
    return bool(notches) and structure.steadies_envelope(_excerpt(stream, span, tuning)[0] - rest, rest)


def _meet(a: Track, b: Track) -> bool:
    return overlap(a.band, b.band) > 0 and overlap(a.span, b.span) > 0


def _stands_alone(stream: Stream, track: Track, inner: Sequence[Track], bursts: Sequence[Track]) -> bool:
    """Whether the track has structure without the signals and bursts on it."""
    bursts = [burst for burst in bursts if _meet(burst, track)]
    span = longest_pause(track.span, [burst.span for burst in bursts])
    if span[1] - span[0] < min(track.duration / 4, BLOCK / 64):
        span = longest_pause(track.span, [burst.span for burst in bursts if burst.width > track.width / 3])
    if span[1] - span[0] < min(track.duration / 8, BLOCK / 64):
        span = track.span
    notches = [_widened(other) for other in (*inner, *bursts) if overlap(other.span, span) > 0]
    return is_structured(stream, track, span, notches)


def _real_bumps(stream: Stream, tracks: Sequence[Track]) -> list[Track]:
    """A bump that stands alone is a signal, and those on it are its parts. Any other is noise, such as a passband."""
    kept: list[Track] = []
    doubtful: list[Track] = []
    bursts = [track for track in tracks if not track.steady]
    for track in sorted((t for t in tracks if t.steady), key=lambda t: t.width):
        inner = [other for other in kept if _meet(other, track)]
        # A long track may drift or fade, so a few of its boxes are tested, each in its own band.
        boxes = [box for box in track.boxes if box.steady]
        tested = dict.fromkeys([track.main, boxes[len(boxes) // 4], boxes[3 * len(boxes) // 4]])
        if any(_stands_alone(stream, Track((box,)), inner, bursts) for box in tested):
            parts = [other for other in inner if overlap(other.span, track.span) > 0.8 * other.duration]
            kept = [*(other for other in kept if other not in parts), track]
            doubtful = [other for other in doubtful if not _meet(other, track)]
        elif not inner and track.power > track.main.floor * track.width / 2:
            doubtful.append(track)
    return kept + _lobes(stream, doubtful, kept)


def _lobes(stream: Stream, doubtful: Sequence[Track], kept: Sequence[Track]) -> list[Track]:
    """The bumps that look like noise alone, but depend on their nearest strong neighbour, as FSK's two lobes do."""
    found = []
    for track in doubtful:
        peers = [
            other
            for other in (*doubtful, *kept)
            if other is not track
            and 0.1 < other.power / track.power < 10
            and overlap(other.span, track.span) > track.duration / 2
            and 0 <= -overlap(other.band, track.band) < 12 * track.width
        ]
        if peers and _depend(stream, track, max(peers, key=lambda other: overlap(other.band, track.band))):
            found.append(track)
    return found


def _depend(stream: Stream, a: Track, b: Track) -> bool:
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


def _merged(stream: Stream, strong: Track, weak: Track) -> Track | None:
    """The emitter that both belong to, if there is one. `strong` has more energy."""
    shared_time, shared_band = overlap(strong.span, weak.span), overlap(strong.band, weak.band)
    if shared_time < min(strong.duration, weak.duration) / 2:
        goes_on = (strong.steady or weak.steady) and shared_band > min(strong.width, weak.width) / 2
        return strong.joined(weak) if goes_on and 0.25 < weak.power / strong.power < 4 else None
    if strong.steady != weak.steady:
        steady, burst = (strong, weak) if strong.steady else (weak, strong)
        if shared_band > 0:  # Fading, speech and drift move a signal's power about; a new emitter adds to it.
            part_of = burst.power < 1.5 * steady.power or burst.duration > 0.6 * steady.duration
            return strong.joined(weak) if part_of else None
    elif shared_band > 0:
        return strong.joined(weak)
    tile = 2 * strong.main.tile
    together = abs(weak.start - strong.start) < tile and abs(weak.stop - strong.stop) < tile
    touching = -shared_band < 1.5 * strong.main.spacing
    both_bursts = not (strong.steady or weak.steady) and strong.duration < 0.9 * stream.length
    if (together or touching) and both_bursts and weak.power > 0.1 * strong.power and strong.duration < 8 * tile:
        return strong.joined(weak)  # Too short to test.
    inside = strong.start - tile <= weak.start and weak.stop <= strong.stop + tile
    at_an_end = min(abs(weak.start - strong.start), abs(weak.stop - strong.stop)) <= tile
    image = abs(weak.main.centre + strong.main.centre) < strong.main.core / 2
    plain = image or weak.is_line or weak.duration < 2 * tile or weak.power < 10 * weak.main.floor * weak.width
    splatter = (at_an_end and plain and not strong.steady) or -shared_band < strong.width
    if splatter and inside and not weak.steady and weak.power < _SPUR * strong.power:
        return strong
    faint = weak.power < min(_SPUR * strong.power, 2 * weak.main.floor * weak.width)
    if inside and faint and -shared_band < strong.width / 2 and not strong.is_line:  # A side lobe.
        return strong
    near = -shared_band < 12 * max(strong.width, weak.width)
    if near and weak.duration > strong.duration / 8 and _depend(stream, strong, weak):
        return strong if weak.energy < _SPUR * strong.energy and not strong.is_line else strong.joined(weak)
    return None


def _join_pairs(stream: Stream, tracks: Sequence[Track]) -> list[Track]:
    """The strongest track takes what belongs to it, nearest first, then the next strongest, and so on."""
    by_start = sorted(tracks, key=lambda track: track.start)
    starts, stops = np.array([t.span for t in by_start]).reshape(-1, 2).T
    free, result = np.ones(len(by_start), bool), []
    for index in np.argsort([-track.energy for track in by_start]):
        if not free[index]:
            continue
        free[index], track = False, by_start[index]
        others = np.flatnonzero(free & (starts <= track.stop) & (stops >= track.start))
        for other in sorted(others, key=lambda i, track=track: -overlap(track.band, by_start[i].band)):  # type: ignore[misc]
            if merged := _merged(stream, track, by_start[other]):
                free[other], track = False, merged
        result.append(track)
    return result


def _mirrored(centre: float, beside: Sequence[Track]) -> Iterator[Track]:
    """Pairs of lines outwards from `centre`, for as long as they mirror each other."""
    nearest = sorted(beside, key=lambda track: abs(track.main.centre - centre))
    below, above = ([t for t in nearest if sign * (t.main.centre - centre) > 0] for sign in (-1, 1))
    for a, b in zip(below, above, strict=False):
        if abs(a.main.centre + b.main.centre - 2 * centre) > a.main.spacing or not 1 / 4 < a.power / b.power < 4:
            return
        yield from (a, b)


def _join_sidebands(tracks: Sequence[Track]) -> list[Track]:
    """Joins a carrier with the lines that tones of AM or FM put about it."""
    lines = sorted((track for track in tracks if track.is_line), key=lambda track: track.start)
    starts, taken, result = [line.start for line in lines], set[Track](), []
    for line in sorted(lines, key=lambda track: -track.energy):
        slack = 2 * line.main.tile + line.duration / 8
        near = lines[bisect.bisect_left(starts, line.start - slack) : bisect.bisect_right(starts, line.start + slack)]
        beside = [other for other in near if other not in taken and abs(other.stop - line.stop) <= slack]
        if line not in taken and (sidebands := list(_mirrored(line.main.centre, beside))):
            taken.update([line, *sidebands])
            result.append(functools.reduce(Track.joined, sidebands, line))
    # A carrier at zero has been taken out with the DC offset.
    weaker = [line for line in lines if line not in taken and line.steady and line.power < abs(line.main.dc) ** 2]
    if sidebands := list(_mirrored(0.0, weaker)):
        taken.update(sidebands)
        result.append(functools.reduce(Track.joined, sidebands))
    return result + [track for track in tracks if track not in taken]


def _with_interruptions(track: Track, emitters: Sequence[Track]) -> Track:
    if not track.steady:
        return track
    over = (t for t in emitters if not t.steady and overlap(t.band, track.band) > 0 and t.power > track.power)
    return Track(track.boxes, tuple(sorted(t.span for t in over)))


def find_emitters(stream: Stream, tracks: Sequence[Track]) -> list[Track]:
    emitters = _join_sidebands([*_real_bumps(stream, tracks), *(track for track in tracks if not track.steady)])
    while len(joined := _join_pairs(stream, emitters)) < len(emitters):
        emitters = joined
    return sorted((_with_interruptions(track, emitters) for track in emitters), key=lambda t: (t.start, t.band))
