"""Statistical tests that need no model: is this more than noise, are two bands one emitter, is it a chirp?"""

import math

import numpy as np
import scipy.fft
from scipy import ndimage

from amc_jax.recordings.stream import power

_SURPRISE = 11.5  # Noise passes each test with a chance near exp(-11.5).
_FAINTEST_LINE = 0.012  # Of the power. A receiver's resampler leaves fainter ones in its noise.
_FAINTEST_ECHO = 0.03
COARSE_KURTOSIS = 1.55  # A converter with few levels brings noise down towards this.


def _smooth(values: np.ndarray, size: int) -> np.ndarray:
    return ndimage.uniform_filter1d(values, max(size, 1), mode="wrap")


def _kurtosis(y: np.ndarray) -> float:
    envelope = power(y).astype(float)
    return float(envelope @ envelope / len(y) / (envelope.mean() ** 2 + 1e-60))


def _cyclic_contrast(feature: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """A feature's periodogram over what Gaussian noise of the same spectrum gives, or the local mean if higher."""
    periodogram = power(scipy.fft.fft(feature))
    beside = _smooth(periodogram, 61)
    local = np.minimum(np.roll(beside, 32), np.roll(beside, -32))
    contrast = periodogram / (np.maximum(expected, local) + 1e-3 * np.median(expected[expected >= expected.mean()]))
    return contrast * (periodogram > (_FAINTEST_LINE * len(feature)) ** 2)


def _echo_contrast(periodogram: np.ndarray) -> float:
    """The strongest correlation at a long lag, as from a cyclic prefix or the pitch of a voice."""
    size = len(periodogram) // 24
    level = _smooth(periodogram, size)
    flat = ndimage.minimum_filter1d(level, 2 * size + 1, mode="wrap") > 0.25 * level.max()
    if flat.mean() < 1 / 8:
        return 0.0
    ripple = np.where(flat, periodogram / (level + 1e-20) - 1, 0)
    strongest = float(power(scipy.fft.rfft(ripple))[32:].max(initial=0))
    return strongest / float(ripple @ ripple + 1) if strongest > (_FAINTEST_ECHO * flat.sum()) ** 2 else 0.0


def has_structure(y: np.ndarray, dc_frequency: float, steady_kurtosis: float) -> bool:
    """Whether y differs from Gaussian noise of any smooth spectrum, in a way that receivers do not cause.

    Clicks, changes of gain and I/Q imbalance (which shows about `dc_frequency`) do not count. Nor does
    a steady envelope, unless its kurtosis is below `steady_kurtosis`.
    """
    y = y[: scipy.fft.prev_fast_len(len(y))]
    n, envelope = len(y), power(y)
    if n < 32 or not envelope.any():
        return False
    y = y / np.sqrt(np.maximum(envelope / 8, envelope.mean()))
    envelope = power(y)
    periodogram = power(scipy.fft.fft(y)) / n
    groups = np.sort(np.roll(periodogram, n // 2)[: n // 32 * 32].reshape(-1, 32), 1)
    around = ndimage.maximum_filter1d(groups[:, 16], 3, mode="wrap")
    if (groups[:, -1] > 50 * around + 0.03 * periodogram.sum()).any():
        return True
    independent = 2 * periodogram.sum() ** 2 / (periodogram @ periodogram)
    lowest = max(1.95 - 7 / math.sqrt(independent), 1.2 * (independent > 8))  # That Gaussian noise, at two, reaches.
    if _kurtosis(y) < min(lowest, steady_kurtosis):
        return True
    correlation = scipy.fft.ifft(periodogram)
    clock = _cyclic_contrast(envelope - envelope.mean(), n * np.abs(scipy.fft.fft(power(correlation))))
    carrier = _cyclic_contrast(y * y, 2 * n * np.abs(scipy.fft.fft(correlation * correlation)))
    image = (round(2 * dc_frequency * n) + np.arange(-8, 9)) % n
    if carrier[image].max() < 0.04 * independent:
        carrier[image] = 0
    slowest = max(8, int(independent / 5))  # Receivers add slower pulses; a symbol clock is near the bandwidth.
    contrast = max(clock[slowest : n // 2].max(initial=0), carrier.max(), _echo_contrast(periodogram))
    return contrast > _SURPRISE + math.log(independent)


def envelopes_depend(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether two bands take turns, as the tones of FSK do, or rise and fall together."""
    spectra = [scipy.fft.rfft(power(y) / (power(y).mean() + 1e-37) - 1) for y in (a, b)]
    cross, energies = float(np.vdot(spectra[0], spectra[1]).real), [power(s).astype(float) for s in spectra]
    correlation = cross / math.sqrt(energies[0].sum() * energies[1].sum() + 1e-30)
    deviations = abs(cross) / math.sqrt(energies[0] @ energies[1] / 2 + 1e-30)
    return (len(a) > 64 and correlation < -0.6) or (abs(correlation) > 0.08 and deviations > 5.5)


def are_coherent(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether two bands carry the same data, as the sidebands of one carrier or the lobes of one pulse do."""

    def line_share(y: np.ndarray) -> float:
        periodogram = power(scipy.fft.fft(y / (np.abs(y).max() + 1e-30), 2 * len(y)))
        return float(2 * periodogram.max() / (periodogram.sum() + 1e-30))

    least = 0.03 + 60 / len(a) + 4 * line_share(a) ** 0.5 * line_share(b) ** 0.5  # Two carriers also give a line.
    return max(line_share(a * b), line_share(a * b.conj())) > least


def steadies_envelope(part: np.ndarray, rest: np.ndarray) -> bool:
    """Whether their sum has a steadier envelope than independent signals give, as the parts of FM or FSK do."""
    if len(part) < 128 or _kurtosis(part + rest) > COARSE_KURTOSIS:
        return False

    def cumulants(y: np.ndarray) -> np.ndarray:
        blocks = power(y[: len(y) // 16 * 16]).reshape(16, -1).astype(float)
        return (blocks * blocks).mean(1) - 2 * blocks.mean(1) ** 2

    cross = cumulants(part + rest) - cumulants(part) - cumulants(rest)
    powers = float(power(part).mean()), float(power(rest).mean())
    return bool(cross.mean() < -max(1.5 * cross.std(), 0.15 * powers[1] * (powers[1] + 2 * powers[0])))


def has_steady_envelope(frames: np.ndarray) -> bool:
    """Whether a narrow signal in the middle of (frames, length) stays on."""
    means = frames[:, : frames.shape[1] // 8 * 8].reshape(-1, 8).mean(1)
    return _kurtosis(means[means != 0]) < 1.2


def sweeps(frames: np.ndarray) -> bool:
    """Whether the frequency in (frames, length) keeps moving one way, as a chirp's does. A message turns both ways."""
    unit = frames / (np.abs(frames) + 1e-30)
    for lag in (lag for lag in (6, 9, 13, 19, 28, 42, 63, 95, 140) if 3 * lag < frames.shape[1]):
        bend = unit[:, 2 * lag :] * unit[:, lag:-lag].conj() ** 2 * unit[:, : -2 * lag]
        if abs(bend.imag.sum()) > 0.35 * np.abs(bend).sum() + 30:
            return True
    return False
