"""The simulator as a dataset. Nothing is stored: frame i is a function of the seed and i."""

import contextlib
import dataclasses
import functools
import json
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from amc_jax import runtime, traces
from amc_jax.datasets.dataset import Dataset, check_size
from amc_jax.datasets.frames import Frames
from amc_jax.errors import InputError, suggest
from amc_jax.simulation.link import Link, simulate_frame
from amc_jax.simulation.modulations import MODULATIONS

SIGNAL_VERSION = 1  # Raise it when the same settings start to give other frames.
_BLOCK_SAMPLES = 2**17  # Frames are made in blocks that stay in cache.
_GPU_BLOCK_SAMPLES = 2**21  # For calls that fill at least half of one.


@dataclasses.dataclass(frozen=True)
class Simulation:
    """Frame i has class i % classes, and SNRs cycle after the classes; so a longer dataset extends a shorter."""

    classes: tuple[str, ...]
    snr_db: tuple[float, ...]
    link: Link

    def cell(self, rows: Any) -> tuple[Any, Any]:
        """The indices of the class and of the SNR."""
        return rows % len(self.classes), rows // len(self.classes) % len(self.snr_db)

    def generate(self, seed: Array, rows: Array) -> tuple[Array, dict[str, Array]]:
        """Frames (*rows.shape, 2, length) and their true parameters, as a pure function."""

        def one(row: Array) -> tuple[Array, dict[str, Array]]:
            label, snr = self.cell(row)
            key = jax.random.fold_in(jax.random.key(seed), row)
            snr_db = jnp.array(self.snr_db, jnp.float32)[snr]
            return simulate_frame(key, label.astype(jnp.int32), snr_db, self.classes, self.link)

        # Whole blocks only, so that every frame goes through the same code whatever the batch size.
        size = self.block_frames(rows.size)
        padded = jnp.pad(rows.ravel(), (0, -rows.size % size)).reshape(-1, size)
        blocks = jax.lax.map(jax.vmap(one), padded)
        return jax.tree.map(
            lambda x: x.reshape(-1, *x.shape[2:])[: rows.size].reshape(rows.shape + x.shape[2:]), blocks
        )

    def block_frames(self, frames: int) -> int:
        large = jax.default_backend() == "gpu" and 2 * frames * self.link.frame_length >= _GPU_BLOCK_SAMPLES
        return max((_GPU_BLOCK_SAMPLES if large else _BLOCK_SAMPLES) // self.link.frame_length, 1)


def _host() -> Any:
    """The CPU, where the devices are TPUs: those are slow at the simulator's gathers. Otherwise None."""
    return jax.local_devices(backend="cpu")[0] if jax.default_backend() == "tpu" else None


@functools.cache
def _compiled(simulation: Simulation) -> Any:
    return jax.jit(traces.remembered(simulation.generate, simulation), compiler_options=runtime.compiler_options())


class SimulatedFrames(Frames):
    def __init__(self, simulation: Simulation, seed: int, frames: int) -> None:
        self.simulation, self.seed, self._frames = simulation, seed, frames
        self.frame_length = simulation.link.frame_length

    def __len__(self) -> int:
        return self._frames

    def read_with_parameters(self, rows: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        size = self.simulation.block_frames(len(rows))
        padded = np.pad(rows.astype(np.uint32), (0, -len(rows) % size)).reshape(-1, size)
        with jax.default_device(host) if (host := _host()) else contextlib.nullcontext():
            blocks = [_compiled(self.simulation)(self.seed, block) for block in padded]
        return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(rows)], *blocks)

    def read(self, rows: np.ndarray) -> np.ndarray:
        return self.read_with_parameters(rows)[0]

    @functools.cached_property
    def _pmapped(self) -> Any:
        generate = traces.remembered(self.simulation.generate, self.simulation)
        return jax.pmap(lambda seed, rows: generate(seed, rows)[0], in_axes=(None, 0))

    def read_for_devices(self, rows: np.ndarray) -> Any:
        """The frames of (local devices, ...) rows, made where they will be used if that is quick."""
        if _host():
            return self.read(rows.ravel()).reshape(*rows.shape, 2, self.frame_length)
        return self._pmapped(self.seed, rows.astype(np.uint32))


def simulated_dataset(simulation: Simulation, seed: int, frames_per_cell: int) -> Dataset:
    for name in simulation.classes:
        if name not in MODULATIONS:
            raise InputError(f"the simulator has no class {name}{suggest(name, MODULATIONS)}")
    if not simulation.classes or not simulation.snr_db:
        raise InputError("simulation.classes and simulation.snr_db cannot be empty")
    frames = frames_per_cell * len(simulation.classes) * len(simulation.snr_db)
    try:
        check_size(frames, simulation.link.frame_length)
    except InputError as error:
        raise InputError(f"frames_per_cell is too large: {error}") from error
    rows = np.arange(frames)
    labels, snr = simulation.cell(rows)
    recipe = {"version": SIGNAL_VERSION, "seed": seed, **dataclasses.asdict(simulation)}
    return Dataset(
        SimulatedFrames(simulation, seed, frames),
        rows,
        labels.astype(np.int32),
        simulation.classes,
        np.array(simulation.snr_db, np.float32)[snr],
        simulation=json.loads(json.dumps(recipe)),
    )
