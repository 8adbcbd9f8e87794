"""Devices on which independent batches run side by side.

XLA's CPU client splits every small operation between all its threads, and the data then spends its time moving
between their caches. So each core gets a client of its own with one thread. These clients are private: the host
program's JAX keeps its devices and threads. JAX has no public way to make them, so a test counts their threads.
"""

import collections
import contextlib
import functools
import os
import pickle
import queue
import threading
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import jax
from jax.experimental import serialize_executable
from jaxlib import xla_client

from amc_jax import runtime, traces

_MAX_CPU_LANES = 32
_CALLS_PER_LOAD = 64
_BATCH_SAMPLES = 2**12  # Small enough that activations stay in cache and the allocator reuses their space.
_WEIGHTS_PER_SAMPLE = 64
_FEW_FRAMES, _WIDEST_ELEMENTS = 32, 2**21
_TEAM_FRAMES, _TEAM_MACS, _TEAM_MACS_PER_WEIGHT = 8, 10**7, 256  # At least, for each device.
_THREADS = 1
_THREADS_VARIABLE = "PJRT_NPROC"  # The only way to size a client's pool. It is read as the client is made.
_making = threading.Lock()


def count() -> int:
    """An accelerator has two lanes, so that one batch is copied while another runs."""
    return min(runtime.core_count(), _MAX_CPU_LANES) if jax.default_backend() == "cpu" else 2 * jax.local_device_count()


def batch_frames(model: Any, weights: int, frame_length: int, widest: Callable[[], int]) -> int:
    """The frames in a CPU lane's batch: as few as pay for a call's fixed costs.

    Those are rearranging the weights, and starting each operation. A network of many light operations says how
    many samples pay for them in its `CPU_BATCH_SAMPLES`. A large network's batch also keeps its `widest` array of
    a frame from outgrowing the memory that the allocator reuses.
    """
    for_weights = 1 << min(weights // _WEIGHTS_PER_SAMPLE, 2**16).bit_length() >> 1  # A power of two.
    frames = max(max(for_weights, getattr(model, "CPU_BATCH_SAMPLES", _BATCH_SAMPLES)) // frame_length, 1)
    if for_weights <= _BATCH_SAMPLES or frames <= _FEW_FRAMES:
        return frames
    return min(frames, max(1 << (_WIDEST_ELEMENTS // widest()).bit_length() >> 1, _FEW_FRAMES))


@functools.cache
def _device(lane: int) -> Any:
    if jax.default_backend() != "cpu":
        return jax.local_devices()[lane % jax.local_device_count()]
    with _making:
        before = os.environ.get(_THREADS_VARIABLE)
        os.environ[_THREADS_VARIABLE] = str(_THREADS)
        try:
            client: Any = xla_client.make_cpu_client(asynchronous=False, num_devices=1)
            return client.devices()[0]
        finally:
            if before is None:
                del os.environ[_THREADS_VARIABLE]
            else:
                os.environ[_THREADS_VARIABLE] = before


def team_size(batch_size: int, macs: int, weights: int) -> int:
    """How many CPU devices are to share a training batch. Each updates all the weights, which its share must repay."""
    if jax.default_backend() != "cpu" or jax.device_count() > 1:
        return 1
    shares = {size: batch_size // size for size in range(2, count() + 1) if batch_size % size == 0}
    least_macs = max(_TEAM_MACS_PER_WEIGHT * weights, _TEAM_MACS)
    return max((n for n, frames in shares.items() if frames >= _TEAM_FRAMES and frames * macs >= least_macs), default=1)


@functools.cache
def team(size: int) -> list[Any]:
    """Devices of one client. Each takes a part of a batch through the whole step, where threads would split each
    small operation and leave the loops of an LSTM to one core."""
    with _making:  # An asynchronous client would take a call's scratch memory before it has freed the last one's.
        client: Any = xla_client.make_cpu_client(asynchronous=False, num_devices=size)
    return list(client.devices())


@functools.cache
def _free() -> queue.LifoQueue[int]:
    lanes = queue.LifoQueue[int]()
    for lane in reversed(range(count())):
        lanes.put(lane)
    return lanes


@contextlib.contextmanager
def borrow() -> Iterator[Any]:
    """The device of a free lane; the last used, whose cache is warm."""
    with _making:
        free = _free()
    lane = free.get()
    try:
        yield _device(lane)
    finally:
        free.put(lane)


def _copy(compiled: jax.stages.Compiled, device: Any) -> jax.stages.Compiled | None:
    """The same machine code on another CPU lane. None where it has to be compiled, or fetched from JAX's cache."""
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return None  # What came from that cache loses its machine code when it is serialised again.
    try:
        code, inputs, outputs = serialize_executable.serialize(compiled)
    except AttributeError, TypeError, ValueError, pickle.PicklingError:  # It calls back into Python.
        return None
    return serialize_executable.deserialize_and_load(code, inputs, outputs, device.client, [device])


class Program:
    """A function of arrays that runs on any lane. Each lane loads its own copy for each `key`.

    `recipe` is that of `traces.remembered`.
    """

    def __init__(self, function: Callable[..., Any], recipe: Any) -> None:
        self._jitted = jax.jit(traces.remembered(function, recipe), compiler_options=runtime.compiler_options())
        self._copies: dict[Hashable, dict[Any, Any]] = collections.defaultdict(dict)
        self._compiling = threading.Lock()

    def __call__(self, device: Any, key: Hashable, *args: Any) -> Any:
        """At least one argument must be on `device`. Calls with one `key` must agree in their shapes and dtypes."""
        if device.platform != "cpu":
            return self._jitted(*args)
        copies = self._copies[key]
        if device not in copies:
            with self._compiling:  # One lane compiles, and the others copy from it.
                first = next(iter(copies.values()), None)
                copies[device] = (first and _copy(first, device)) or self._jitted.lower(*args).compile()
        return copies[device](*args)

    def lanes_for(self, key: Hashable, calls: int) -> int:
        """Loading a copy takes as long as dozens of calls, so on a CPU a short job adds one lane to those it has."""
        loaded = max(len(self._copies[key]), 1) if jax.default_backend() == "cpu" else count()
        return min(count(), calls, loaded + 1 + calls // _CALLS_PER_LOAD)
