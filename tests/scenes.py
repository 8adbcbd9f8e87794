"""Signals for tests of recordings, written without the project's simulator."""

import numpy as np
from scipy import signal


def noise(length, seed=0):
    return np.random.default_rng(seed).normal(size=(length, 2)) @ np.array([1, 1j]) / 2**0.5


def psk(length, sps, order=4, seed=1, rolloff=0.35):
    """Unit power, shaped in the frequency domain."""
    count = -(-length // sps)
    impulses = np.kron(
        np.exp(2j * np.pi * np.random.default_rng(seed).integers(order, size=count) / order), np.eye(1, sps)[0]
    )
    edge = np.clip((np.abs(np.fft.fftfreq(len(impulses))) * sps - (1 - rolloff) / 2) / rolloff, 0, 1)
    x = np.fft.ifft(np.fft.fft(impulses) * np.cos(np.pi / 2 * edge))[:length]
    return x / x.std()


def bits(length, sps, seed=2):
    return np.repeat(np.random.default_rng(seed).integers(2, size=-(-length // sps)), sps)[:length]


def fsk(length, sps, index):
    return np.exp(1j * np.pi * index / sps * np.cumsum(2 * bits(length, sps) - 1))


def audio(length, top, seed=3):
    x = signal.sosfilt(signal.butter(6, (top / 8, top), "bandpass", fs=1, output="sos"), noise(length, seed).real)
    return x / np.abs(x).max()


def place(scene, x, start, carrier, level):
    scene[start : start + len(x)] += level**0.5 * x * np.exp(2j * np.pi * carrier * np.arange(len(x)))
    return scene


def burst_scene():
    """A QPSK burst of 8 samples per symbol from 10,000 to 22,000, at 0.2 of the rate and 18 dB, with a DC offset."""
    return place(noise(40_000) + 0.5, psk(12_000, 8), 10_000, 0.2, 8)
