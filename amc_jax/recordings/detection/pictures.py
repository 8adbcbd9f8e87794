"""Spectrograms at several resolutions."""

import functools
from typing import NamedTuple

import numpy as np
import scipy.fft

from amc_jax.signals.bands import window

LEVELS = (64, 512, 4096, 32768)  # Bins.
TRANSFORMS = 4  # That fit end to end in one column.
LEAST_COLUMNS = 4
_CACHED_SAMPLES = 2**17


class Grid(NamedTuple):
    """One resolution. Audio has its bins between zero and half the sample rate."""

    bins: int
    real: bool

    @property
    def size(self) -> int:
        """Of a transform."""
        return self.bins * (1 + self.real)

    @property
    def column(self) -> int:
        """In samples."""
        return TRANSFORMS * self.size

    @property
    def zero_bin(self) -> int:
        return 0 if self.real else self.bins // 2


def grids(length: int, real: bool) -> list[Grid]:
    """Those that a stream is long enough for, coarsest in frequency first."""
    first, *finer = (Grid(bins, real) for bins in LEVELS)
    return [first, *(grid for grid in finer if length >= LEAST_COLUMNS * grid.column)]


@functools.cache
def _taper(grid: Grid, transforms: int) -> np.ndarray:
    """For the rails of a column. It also averages, and its alternating signs put the lowest frequency first."""
    taper = window(grid.size) / np.float32(transforms**0.5)
    return np.tile(taper if grid.real else (taper * np.resize(np.float32([1, -1]), grid.size)).repeat(2), transforms)


def _mean_power(rows: np.ndarray, grid: Grid, out: np.ndarray) -> None:
    """From (columns, transforms, size) samples to (columns, bins)."""
    tapered = rows.reshape(len(rows), -1).view(np.float32) * _taper(grid, rows.shape[1])
    rows = tapered.view(rows.dtype).reshape(rows.shape)
    rails = (scipy.fft.rfft(rows) if grid.real else scipy.fft.fft(rows, overwrite_x=True)).view(np.float32)
    squares = np.einsum("ctf,ctf->cf", rails, rails)[:, : 2 * grid.bins]
    np.add(squares[:, ::2], squares[:, 1::2], out=out)


def picture(x: np.ndarray, grid: Grid, overlapped: bool) -> np.ndarray:
    """(columns, bins) of power density, from the lowest frequency up.

    `overlapped` also uses the samples that the window hides, for twice the work. A last, partial column reaches back.
    """
    x = np.ascontiguousarray(x, np.float32 if grid.real else np.complex64)
    whole, rest = divmod(len(x), grid.column)
    windows = np.lib.stride_tricks.sliding_window_view(x, grid.size)
    result, step = np.empty((whole + bool(rest), grid.bins), np.float32), max(_CACHED_SAMPLES // grid.column, 1)
    for first in range(0, whole, step):
        stop = min(first + step, whole)
        rows = x[first * grid.column : stop * grid.column].reshape(-1, TRANSFORMS, grid.size)
        if overlapped:
            starts = np.arange(first, stop)[:, None] * grid.column + np.arange(2 * TRANSFORMS) * (grid.size // 2)
            rows = windows[np.clip(starts - grid.size // 4, 0, len(windows) - 1)]
        _mean_power(rows, grid, result[first:stop])
    if rest:
        starts = np.linspace(max(len(x) - grid.column, 0), len(windows) - 1, 2 * TRANSFORMS).astype(int)
        _mean_power(windows[starts][None], grid, result[-1:])
    return result
