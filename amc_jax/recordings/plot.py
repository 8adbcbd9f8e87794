"""A spectrogram with each signal boxed and labelled."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
import scipy.fft
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from amc_jax import files
from amc_jax.evaluation.figures import STYLE
from amc_jax.recordings.recording import View
from amc_jax.recordings.results import Signal, percent
from amc_jax.recordings.spectrogram import bins_for, window
from amc_jax.recordings.stream import Stream, power

_COLUMNS = 1200
_MAX_PANELS = 8
_MAX_LABELS = 40


def _picture(stream: Stream) -> np.ndarray:
    """(bins, columns) in dB. A column is the mean of up to 16 transforms."""
    size = min(bins_for(stream.length) * (1 + stream.real), 1024)
    depth = int(np.clip(stream.length // (size * _COLUMNS), 1, 16))
    starts = np.linspace(0, stream.length - depth * size, min(_COLUMNS, 4 * stream.length // size), dtype=int).tolist()
    rows = (stream.read(start, start + depth * size).reshape(depth, size) for start in starts)
    cells = scipy.fft.fftshift([power(scipy.fft.fft(row * window(size))).mean(0) for row in rows], 1)
    return 10 * np.log10(cells[:, size // 2 * stream.real :].T + 1e-20)


def _panel(axes: Axes, view: View, signals: Sequence[Signal]) -> None:
    rate, centre = view.sample_rate_hz or 1, (view.centre_frequency_hz or 0) if view.sample_rate_hz else 0
    db = _picture(view.stream)
    span = view.start / rate, (view.start + view.stream.length) / rate
    band = centre - rate / 2 * (not view.stream.real), centre + rate / 2
    lowest = max(np.quantile(db, 0.2), db.max() - 70)
    axes.imshow(db, "magma", origin="lower", aspect="auto", extent=(*span, *band), vmin=lowest)
    for rank, signal in enumerate(sorted(signals, key=lambda signal: -signal.energy_fraction)):
        height, left = signal.bandwidth_cycles_per_sample * rate, signal.start_sample / rate
        bottom = centre + signal.offset_cycles_per_sample * rate - height / 2
        axes.add_patch(Rectangle((left, bottom), signal.duration_samples / rate, height, fill=False, color="cyan"))
        if rank < _MAX_LABELS:
            label, shade = (
                f"{signal.modulation} {percent(signal.confidence)}",
                {"color": "black", "alpha": 0.6, "pad": 1},
            )
            axes.annotate(
                label, (left, min(bottom + height, band[1])), (3, 3), "data", "offset points", color="white", bbox=shade
            )
    units = ("s", "Hz") if view.sample_rate_hz else ("samples", "cycles per sample")
    axes.set(xlabel=f"Time ({units[0]})", ylabel=f"Frequency ({units[1]})", xlim=span)
    axes.set_ylim(*(centre + edge * rate for edge in view.stream.limits))
    if view.sample_rate_hz:
        axes.ticklabel_format(axis="y", useOffset=False, style="plain")


def draw(path: Path, title: str, found: Sequence[tuple[View, Sequence[Signal]]]) -> None:
    """One panel for each channel and tuning; of many, those with most energy."""
    shown = sorted(found, key=lambda part: -sum(signal.energy_fraction for signal in part[1]))[:_MAX_PANELS]
    shown.sort(key=lambda part: (part[0].start, part[0].channel))
    with matplotlib.rc_context(STYLE), files.atomic_path(path) as partial:
        figure = Figure((11, 1 + 4 * len(shown)), layout="constrained")
        for axes, (view, signals) in zip(figure.subplots(len(shown), squeeze=False).flat, shown, strict=True):
            _panel(axes, view, signals)
            axes.set_title(f"{title}, channel {view.channel}" if any(v.channel for v, _ in found) else title)
        figure.savefig(partial, format=path.suffix[1:].lower(), dpi=130)
