"""From tracks to emitters: joins the parts of one signal."""

import bisect
import functools
from collections.abc import Iterator, Sequence

import numpy as np

from amc_jax.recordings.bumps import signal_bumps
from amc_jax.recordings.probes import are_one_emitter
from amc_jax.recordings.stream import Stream, overlap
from amc_jax.recordings.tracks import Track

_SPUR = 0.03  # The most power, beside a burst's, that its splatter and images have.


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
    beside = -shared_band < (3 * strong.width if together else 1.5 * strong.main.spacing)
    too_short_to_test = not (strong.steady or weak.steady) and strong.duration * strong.main.core < 200
    if beside and too_short_to_test and weak.power > 0.1 * strong.power:
        return strong.joined(weak)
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
    if near and weak.duration > strong.duration / 8 and are_one_emitter(stream, strong, weak):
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
        for other in others[np.argsort([-overlap(track.band, by_start[i].band) for i in others], kind="stable")]:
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
    emitters = _join_sidebands([*signal_bumps(stream, tracks), *(track for track in tracks if not track.steady)])
    while len(joined := _join_pairs(stream, emitters)) < len(emitters):
        emitters = joined
    return sorted((_with_interruptions(track, emitters) for track in emitters), key=lambda t: (t.start, t.band))
