"""Boxes in time and frequency that may hold a signal: bursts above each bin's floor, and steady bumps in the floor."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np
from scipy import ndimage, special

from amc_jax.recordings.spectrogram import ROWS, Spectrogram, bins_for, quiet_level, receiver_gain, spectrogram
from amc_jax.recordings.stream import Interval, overlap

Bump = tuple[slice, float]  # Its bins, and the floor under it.
_SCALES = ((1, 3), (1, 15), (7, 1), (7, 9))  # (tiles, bins) that are averaged, finest first.
_SEED_CHANCE, _GROW_CHANCE = 1e-9, 1e-3  # That noise starts a burst in a cell, and that it extends one.
_SPLATTER = 10**-2.5  # Cells this far below a burst's peak are its skirts, and would join it to its neighbours.
_SLICE_TILES = 20
_BUMP_WINDOWS = (1 / 16, 1 / 10, 1 / 6, 1 / 4, 0.38, 0.55, 0.75, 1)  # Parts of the band.


@dataclasses.dataclass(frozen=True)
class Box:
    """A stretch of a signal.

    Attributes:
      core: the width that holds nine tenths of the power.
      power: above the floor, on average over the box.
      floor: the density of the noise under it.
      tile, spacing: the resolution with which it was found.
    """

    start: int
    stop: int
    band: Interval
    centre: float
    core: float
    power: float
    floor: float
    steady: bool
    dc: complex
    tile: int
    spacing: float

    @property
    def width(self) -> float:
        return self.band[1] - self.band[0]

    @property
    def is_line(self) -> bool:
        return self.core < 4.5 * self.spacing


def _burst_mask(ratio: np.ndarray, floor_error: float) -> np.ndarray:
    mask = np.zeros(ratio.shape, bool)
    for tiles, bins in _SCALES:
        if 2 * tiles > len(ratio) + 1 or 2 * bins > ratio.shape[1]:
            continue
        independent = max(bins / 1.9, 1)  # The window correlates neighbours.
        looks = ROWS * tiles * independent
        slack = 1 + 3 * floor_error / math.sqrt(independent)
        seed, grow = (slack * special.gammainccinv(looks, chance) / looks for chance in (_SEED_CHANCE, _GROW_CHANCE))
        # What a finer scale has found cannot spread, but still helps to bridge its own gaps.
        cells = np.where(mask, np.minimum(ratio, np.float32(grow)), ratio) if mask.any() else ratio
        smooth = ndimage.uniform_filter(cells, (tiles, bins), mode="constant", cval=1)
        if (seeds := smooth > max(seed, 1.5)).any():
            labels, count = ndimage.label((smooth > max(grow, 1.25)) | mask)
            seeded = np.zeros(count + 1, bool)
            seeded[labels[seeds]] = True
            mask |= seeded[labels]
    return mask


def _active_rows(excess: np.ndarray, part: float) -> slice:
    """From the first to the last tile that has this part of the power of a strong one."""
    rows = excess.sum(1)
    active = np.flatnonzero(rows >= part * np.sort(rows)[len(rows) * 3 // 4])
    return slice(active[0], active[-1] + 1)


def _box(picture: Spectrogram, excess: np.ndarray, tile: int, first_bin: int, floor: float, steady: bool) -> Box:
    """`excess` is the power above the floor in the cells from `tile` and `first_bin` on."""
    spectrum = excess.mean(0, dtype=np.float64) + 1e-40
    used = np.flatnonzero(spectrum > 1e-40)
    first, stop = (used[0], used[-1] + 1) if len(used) else (0, len(spectrum))
    low, high = np.searchsorted(np.cumsum(spectrum), np.array([0.05, 0.95]) * spectrum.sum())
    middle = first_bin + float(np.average(np.arange(len(spectrum)), weights=spectrum))
    return Box(
        int(tile * picture.tile),
        int((tile + len(excess)) * picture.tile),
        picture.band(first_bin + int(first), first_bin + int(stop)),
        picture.lowest + middle * picture.spacing,
        float(high + 1 - low) * picture.spacing,
        float(spectrum.sum()) * picture.spacing,
        floor,
        steady,
        picture.dc,
        picture.tile,
        picture.spacing,
    )


def _bursts(picture: Spectrogram, mask: np.ndarray, gain: np.ndarray, level: np.ndarray) -> Iterator[list[Box]]:
    labels, _ = ndimage.label(mask)
    for label, (tiles, bins) in enumerate(ndimage.find_objects(labels), 1):
        floor = gain[tiles, None] * level[bins]
        excess = np.maximum(picture.power[tiles, bins] - floor, 0) * (labels[tiles, bins] == label)
        smooth = ndimage.uniform_filter1d(excess, 3, 1)
        parts, _ = ndimage.label((smooth > _SPLATTER * smooth.max()) & (labels[tiles, bins] == label))
        for part, (rows, columns) in enumerate(ndimage.find_objects(parts), 1):
            cells = excess[rows, columns] * (parts[rows, columns] == part)
            active = _active_rows(cells, 0.03)
            noise = float(np.median(gain[tiles][rows][active]) * np.median(level[bins][columns]))
            pieces = np.array_split(np.arange(len(cells))[active], -(-(active.stop - active.start) // _SLICE_TILES))
            tile, first_bin = tiles.start + rows.start, bins.start + columns.start
            yield [_box(picture, cells[piece], tile + piece[0], first_bin, noise, False) for piece in pieces]


def _bumps(level: np.ndarray, looks: int) -> Iterator[Bump]:
    """Runs of bins that stand above their surroundings, with the floor there. Wider runs may hold narrower ones.

    An opening removes whatever is narrower than its window, and keeps slopes and the edges of a passband.
    """
    db, error = 10 * np.log10(ndimage.uniform_filter1d(level.astype(float), 3) + 1e-37), 3.5 / math.sqrt(looks)
    owner = np.full(len(db), -1)  # The start of the widest run so far that holds each bin.
    for part in _BUMP_WINDOWS:
        size = int(part * len(db)) | 1
        base = ndimage.grey_opening(db, size, mode="wrap") + 2 * error
        height = db - base
        for (run,) in ndimage.find_objects(ndimage.label(height > 2 * error + 0.5)[0]):
            width, high = run.stop - run.start, height[run] > 4.5 * error + 1
            cut_off = part < 1 and width > 0.75 * size  # The top of something wider.
            inner, fresh = len(set(owner[run].tolist()) - {-1}), (high & (owner[run] < 0)).sum()
            if not cut_off and high.any() and (inner != 1 or fresh > max(2, 0.1 * width)):
                owner[max(run.start - 1, 0) : run.stop + 1] = run.start
                yield run, float(10 ** (np.median(base[run]) / 10))


def _excursions(cells: np.ndarray, mask: np.ndarray, run: slice) -> np.ndarray | None:
    """The bursts beside a bump, if they only move its power about, as FM and drift do. A new emitter adds power."""
    labels, count = ndimage.label(mask)
    touching = np.zeros(count + 1, bool)
    touching[labels[:, max(run.start - 2, 0) : run.stop + 2]] = True
    bursts = touching[labels] & mask
    beside = bursts.any(0)
    beside[run] = False
    outer, inner = cells[:, beside].sum(1, dtype=float), cells[:, run].sum(1, dtype=float)
    if outer.std() < 0.03 * inner.mean():
        return None
    return bursts if np.cov(outer, inner, bias=True)[0, 1] < -0.5 * outer.var() else None


def _steady_part(cells: np.ndarray, mask: np.ndarray, quiet: np.ndarray) -> tuple[np.ndarray, list[Bump]]:
    """Each bin's mean outside the bursts, and the bumps in that."""
    free = (~mask).sum(0)
    level = np.where(free > 0.1 * len(cells), (cells * ~mask).sum(0) / np.maximum(free, 1), quiet).astype(np.float32)
    return level, list(_bumps(level, ROWS * int(np.median(free) + 1)))


def detect(x: np.ndarray) -> list[list[Box]]:
    """The candidates in one block of samples. A long burst comes in slices, which follow its drift."""
    picture = spectrogram(x, bins_for(len(x)))
    gain = receiver_gain(picture)
    cells = picture.power / gain[:, None]
    quiet, error = quiet_level(cells)
    mask = _burst_mask(cells / quiet, error) if len(cells) >= 4 else np.zeros(cells.shape, bool)
    level, bumps = _steady_part(cells, mask, quiet)
    touched = [run for run, _ in bumps if mask[:, max(run.start - 2, 0) : run.stop + 2].any()]
    if moved := [bursts for run in touched if (bursts := _excursions(cells, mask, run)) is not None]:
        mask &= ~np.any(moved, 0)
        level, bumps = _steady_part(cells, mask, quiet)
    found = list(_bursts(picture, mask, gain, level))
    for run, floor in bumps:
        active = _active_rows(np.maximum(cells[:, run].mean(1, keepdims=True) - floor, 0), 0.03)
        usual_gain = float(np.median(gain))
        excess = usual_gain * np.maximum(level[run] - floor, 1e-3 * floor)
        excess = np.broadcast_to(excess, (active.stop - active.start, len(excess)))
        found.append([_box(picture, excess, active.start, run.start, floor * usual_gain, True)])
    end = len(cells) * picture.tile  # The samples after the last whole tile go with it.
    return [[dataclasses.replace(b, stop=len(x)) if b.stop == end else b for b in boxes] for boxes in found]


def within(box: Box, band: Interval) -> Box | None:
    """The box cut to `band`, or None if they share less than half of each."""
    if overlap(box.band, band) < min(box.width, band[1] - band[0]) / 2:
        return None
    cut = max(box.band[0], band[0]), min(box.band[1], band[1])
    return dataclasses.replace(box, band=cut, centre=float(np.clip(box.centre, *cut)))
