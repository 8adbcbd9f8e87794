"""Chooses, among the boxes of all resolutions, one for each signal."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from amc_jax.class_names import CARRIER
from amc_jax.progress import Progress
from amc_jax.recordings.detection.boxes import Box
from amc_jax.recordings.detection.neighbours import Map
from amc_jax.recordings.detection.scan import scan, whole_band
from amc_jax.recordings.naming.by_products import Keying, without_by_products
from amc_jax.recordings.naming.candidates import SURE, Candidate, divided, examined
from amc_jax.recordings.naming.measurement import Emission, measure, with_room
from amc_jax.recordings.naming.rivals import distinct
from amc_jax.recordings.naming.unions import unions
from amc_jax.recordings.networks import in_threads
from amc_jax.recordings.stream import Stream

WORTH_THREADS = 24  # Boxes.
_TRIES = 12
_CLEAR = 3.0  # Over the floor. A fainter box may be a scrap of what a finer picture shows whole.
_PRIORS = {
    "long, narrow burst": 0.997,
    "strong burst": 0.97,
    "burst": 0.8,
    "steady": 0.8,
    "passband": 0.1,
    "whole band": 0.03,
}


def _is_clear(box: Box) -> bool:
    return box.power > _CLEAR * box.floor * box.width


def _turn(box: Box) -> tuple[int, int, int]:
    """A coarse picture sees all of a signal and its exact times, so it comes first; and a whole before its parts."""
    faint = not _is_clear(box) and box.bins < 4
    return faint, -box.grid.bins if faint else box.grid.bins, box.depth


def _boxes(candidates: Sequence[Candidate]) -> list[Box]:
    return [candidate.emission.box for candidate in candidates]


def _prior(emission: Emission) -> float:
    """That the box holds more than noise. Uneven floors and receivers' passbands are steady too."""
    box, snr_db = emission.box, emission.snr_db
    if not box.steady:
        if snr_db > 7 and box.cells > 1000 and box.width < 0.1:
            return _PRIORS["long, narrow burst"]
        return _PRIORS["strong burst" if snr_db > 10 and box.cells > 300 and box.width < 0.4 else "burst"]
    widest = 0.08 if abs(box.centre) < 0.1 * box.width else 0.4 * np.ptp(emission.stream.limits)
    return _PRIORS["steady" if 4 < snr_db < 45 and box.width < widest else "passband"]


def _fresh(boxes: Iterable[Box], found: Sequence[Candidate], length: int) -> list[Box]:
    """Those that are not accounted for by what has been examined, nor like each other."""
    named = [c for c in found if c.score > SURE and max(c.doubt, c.chance(CARRIER)) < 0.5 and not c.is_inflated]
    taken, seen, keying = Map(_boxes(named)), Map(_boxes(found)), Keying(named, length)
    closed = Map(_boxes([c for c in named if not (c.is_like_noise or c.name == "AM-DSB")]))

    def is_known(box: Box) -> bool:
        covered = (closed if _is_clear(box) else taken).covers(box)
        return covered or any(seen.like(box)) or keying.overshadows(box, beside=any(taken.near(box)))

    fresh = list(itertools.filterfalse(is_known, boxes))
    # Of steady boxes that differ only in their floors, the one on the highest is the truest.
    steady, truest = sorted((box for box in fresh if box.steady), key=lambda box: -box.floor), dict[Box, None]()
    others = Map(steady)
    for box in steady:
        if not any(other in truest for other in others.like(box)):
            truest[box] = None
    return [*truest, *(box for box in fresh if not box.steady)]


def _while_fruitful(examine: Callable[[Box], Candidate], boxes: Iterable[Box]) -> Iterator[Candidate]:
    """The strongest first. Speech and splatter fall into any number of scraps, none of which is a signal."""
    ranked, first, size = sorted(boxes, key=lambda box: -box.power * box.duration), 0, _TRIES
    while batch := in_threads(examine, ranked[first : first + size], WORTH_THREADS):
        yield from batch
        if not any(c.score > SURE and c.emission.box.cells > 40 and not c.is_tone for c in batch):
            return
        first, size = first + size, min(2 * size, 4 * _TRIES)


def _examine_all(stream: Stream, boxes: Sequence[Box]) -> list[Candidate]:
    found = list[Candidate]()
    with Progress("naming", len(boxes), unit="boxes") as progress:
        for _, group in itertools.groupby(sorted(boxes, key=_turn), _turn):
            fresh = _fresh(turn := list(group), found, stream.length)
            around = Map(_boxes([c for c in found if c.doubt < 0.5 < c.score]) + fresh)

            def examine(box: Box, around: Map = around) -> Candidate:
                emission = measure(stream, box, around.room(box))
                return examined(emission, _prior(emission))

            tangles = Map(_boxes([c for c in found if c.doubt < 0.5]))
            tangled = {box: None for box in fresh if tangles.covers(box)}
            found += in_threads(examine, (box for box in fresh if box not in tangled), WORTH_THREADS)
            found += _while_fruitful(examine, tangled)
            progress.advance(len(turn))
    return found


def select(stream: Stream) -> tuple[list[Candidate], float]:
    """The signals; and if there is none, the probability that the stream holds only noise."""
    stream = stream.in_memory()
    found = _examine_all(stream, scan(stream))
    quiet = min((c.doubt if c.doubt > 0.5 else max(1 - c.score, 0.5) for c in found), default=1.0)
    kept = distinct([c for c in found if c.doubt < 0.5])
    more = unions(kept)
    if not any(c.is_whole or c.emission.box.width > 0.2 for c in kept + more):
        band = examined(measure(stream, whole_band(stream), (np.inf, np.inf), edges=False), _PRIORS["whole band"])
        doubt = max(band.doubt, band.chance(CARRIER), band.misfit)
        quiet, more = min(quiet, doubt), [*more, band] if doubt < 0.3 else more
    kept = without_by_products(distinct(kept + more), found)
    final = Map(_boxes(kept))

    def finished(candidate: Candidate) -> list[Candidate]:
        emission = with_room(candidate.emission, final.room(candidate.emission.box))
        return divided(dataclasses.replace(candidate, emission=emission))

    return [part for parts in in_threads(finished, kept, WORTH_THREADS) for part in parts], quiet
