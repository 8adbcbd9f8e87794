"""Tells the steady bumps that are signals from those that are shaped noise."""

from collections.abc import Sequence

from amc_jax.recordings.probes import are_one_emitter, is_structured
from amc_jax.recordings.stream import Interval, Stream, longest_pause, overlap
from amc_jax.recordings.tracks import BLOCK, Track


def _widened(track: Track) -> Interval:
    extra = 0.1 * track.width + track.main.spacing / 2
    return track.band[0] - extra, track.band[1] + extra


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
        if peers and are_one_emitter(stream, track, max(peers, key=lambda other: overlap(other.band, track.band))):
            found.append(track)
    return found


def signal_bumps(stream: Stream, tracks: Sequence[Track]) -> list[Track]:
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
