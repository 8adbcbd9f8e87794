"""A block's power in time and frequency, and its noise floor. White noise of power p has the level p in each cell."""

import dataclasses
import functools
import math

import numpy as np
import scipy.fft
from scipy import special

from amc_jax.recordings.stream import power

ROWS = 4  # Transforms that are averaged into one tile.
MAX_BINS = 1024
_DYNAMIC_RANGE = 1e-6  # Below this part of the strongest bin there is only the window's leakage.
_QUIET = 0.2  # The part of the time for which a burst's band must be free; in long blocks, a third of that.
_SUB_BANDS = 16


@dataclasses.dataclass(frozen=True)
class Spectrogram:
    """(tiles, bins) of power, from the lowest frequency up."""

    power: np.ndarray
    tile: int  # Samples.
    lowest: float  # The frequency of bin zero.
    spacing: float
    dc: complex

    def band(self, first_bin: float, stop_bin: float) -> tuple[float, float]:
        return self.lowest + (first_bin - 0.5) * self.spacing, self.lowest + (stop_bin - 0.5) * self.spacing


@functools.cache
def window(size: int) -> np.ndarray:
    """Hann's, with unit energy."""
    return (np.sin(np.pi * (np.arange(size) + 0.5) / size) ** 2 / math.sqrt(3 * size / 8)).astype(np.float32)


def bins_for(samples: int) -> int:
    """About as many bins as transforms."""
    return int(np.clip(2 ** math.ceil(math.log2(samples) / 2 - 0.2), 8, MAX_BINS))


def spectrogram(x: np.ndarray, bins: int) -> Spectrogram:
    """Leaves out the receiver's DC offset, as measured in the quietest tiles."""
    real = not np.iscomplexobj(x)
    size = 2 * bins if real else bins
    tiles = x[: len(x) - len(x) % (ROWS * size)].reshape(-1, ROWS * size)
    rails = tiles.view(np.float32)
    quiet = np.argsort(np.einsum("ij,ij->i", rails, rails))[: math.ceil(_QUIET * len(tiles))]
    taper = window(ROWS * size)  # A plain mean would take in what leaks from strong signals.
    dc = (tiles[quiet].mean(0) * taper).sum() / taper.sum()
    result = np.empty((len(tiles), bins), np.float32)
    step = max(2**15 // (ROWS * size), 1)  # Stays in cache.
    for first in range(0, len(tiles), step):
        rows = (tiles[first : first + step] - dc).reshape(-1, ROWS, size) * window(size)
        spectra = scipy.fft.rfft(rows)[..., :bins] if real else scipy.fft.fft(rows, overwrite_x=True)
        result[first : first + step] = power(spectra).mean(1)
    result = result if real else np.fft.fftshift(result, 1)
    result += max(_DYNAMIC_RANGE * result.mean(0).max(), 1e-30)
    return Spectrogram(result, ROWS * size, 0.0 if real else -0.5, 1 / size, complex(dc))


def receiver_gain(picture: Spectrogram) -> np.ndarray:
    """Each tile's gain, as set by an automatic control, from the quietest third of the band. It is one if steady."""
    cells = picture.power
    if picture.lowest == 0:  # Outside an audio filter, the floor is the sound card's, and the control does not move it.
        level = quiet_level(cells)[0]
        passed = level > 300 * np.quantile(level, 0.1)
        cells = cells[:, passed] if _SUB_BANDS <= passed.sum() < 0.6 * len(level) else cells
    count = min(_SUB_BANDS, cells.shape[1] // 2)
    bands = cells[:, : cells.shape[1] // count * count].reshape(len(cells), count, -1).mean(2)
    quiet = bands[:, np.argsort(bands.mean(0))[: bands.shape[1] // 3]]
    gain = np.median(quiet / np.median(quiet, 0), 1)
    error = math.sqrt(3 / (ROWS * cells.shape[1] / 3))
    return np.where(np.abs(np.log(gain)) > 4 * error, gain, 1).astype(np.float32)


def quiet_level(cells: np.ndarray) -> tuple[np.ndarray, float]:
    """Each bin's level when no burst is on, and the relative error of that."""
    run = int(np.clip(len(cells) // 16, 1, 8))
    runs = cells[: len(cells) // run * run].reshape(-1, run, cells.shape[1]).mean(1)
    rank = round((_QUIET if run == 1 else _QUIET / 3) * (len(runs) - 1))
    expected = special.gammaincinv(ROWS * run, (rank + 1) / (len(runs) + 1)) / (ROWS * run)
    level = np.partition(runs, rank, 0)[rank] / np.float32(expected)
    # A bin can be low by chance, so its neighbours may raise it. A peak must stay, so they may not lower it.
    around = np.lib.stride_tricks.sliding_window_view(np.pad(level, 2, "edge"), 5)
    return np.maximum(level, np.median(around, 1)), 1 / math.sqrt(ROWS * len(cells))
