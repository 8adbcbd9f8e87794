"""Checks a compiled step's memory before it first runs, and recomputes activations if that makes it fit."""

import dataclasses
from typing import Any

import jax

from amc_jax import runtime
from amc_jax.errors import InputError
from amc_jax.progress import log
from amc_jax.training.pmapping import Steps, pmapped
from amc_jax.training.step import Learner

_ANNOUNCED_BYTES = 2e9
_USABLE = 0.9


@dataclasses.dataclass
class _TooLarge(Exception):
    """In bytes on each device. `fixed` is the part of `needed` that does not grow with the batch."""

    needed: float
    fixed: float
    free: float

    def __str__(self) -> str:
        return f"{self.needed / 1e9:,.1f} GB of memory, and {self.free / 1e9:,.1f} GB is free"


def free_bytes() -> float:
    """On each device. CPU devices share the host's memory."""
    if limit := runtime.device_memory_bytes():
        return limit - jax.local_devices()[0].memory_stats()["bytes_in_use"]
    return runtime.available_memory() / jax.local_device_count()


def _check(compiled: jax.stages.Compiled) -> None:
    if (sizes := compiled.memory_analysis()) is None:
        return
    team = len(compiled.input_shardings[0][-1].device_set) // jax.local_device_count()  # Cores that act as one device.
    state = team * sizes.output_size_in_bytes
    needed, free = team * (sizes.temp_size_in_bytes + sizes.argument_size_in_bytes) + state, _USABLE * free_bytes()
    if needed > free:
        raise _TooLarge(needed, min(3 * state, 0.99 * needed), free)
    if needed > _ANNOUNCED_BYTES:
        log.info(f"A step takes {needed / 1e9:,.1f} GB of memory.")


def _refusal(size: _TooLarge, frame_length: int, batch_size: int) -> InputError:
    fitting = int(_USABLE * batch_size * (size.free - size.fixed) / (size.needed - size.fixed))
    advice = f"use train.batch_size={fitting * jax.device_count()}" if fitting > 0 else "no batch size would fit"
    return InputError(
        f"a step on frames of {frame_length:,} samples needs {size}, even with its activations recomputed; {advice}. "
        "Shorter frames (data.frame_length) or a smaller model need less"
    )


def fitted(learner: Learner, frame_length: int, batch_size: int) -> Steps:
    """As `pmapped`, in a form that fits in memory. `batch_size` is one device's."""
    steps = pmapped(learner, frame_length, batch_size, _check)

    def call(*args: Any) -> Any:
        nonlocal learner, steps
        try:
            return steps(*args)
        except _TooLarge as size:
            if learner.recompute:
                raise _refusal(size, frame_length, batch_size) from None
            log.info(f"A step needs {size}; recomputing its activations, which is slower.")
        learner = dataclasses.replace(learner, recompute=True)
        steps = pmapped(learner, frame_length, batch_size, _check)
        return call(*args)

    return call
