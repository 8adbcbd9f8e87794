"""Devices on which independent batches run side by side.

XLA's CPU client splits every small operation between all its threads, and the data then spends its time moving
between their caches. So each core gets a client of its own with one thread. These clients are private: the host
program's JAX keeps its devices and threads.
"""

import contextlib
import functools
import os
import pickle
import queue
import threading
from collections.abc import Iterable, Iterator
from typing import Any

import jax
from jax.experimental import serialize_executable
from jaxlib import xla_client

from amc_jax import runtime

_MAX_CPU_LANES = 32
_THREADS_VARIABLE = "PJRT_NPROC"  # The only way to size a client's pool. It is read as the client is made.
_making = threading.Lock()


def count() -> int:
    """An accelerator has two lanes, so that one batch is copied while another runs."""
    return min(runtime.core_count(), _MAX_CPU_LANES) if jax.default_backend() == "cpu" else 2 * jax.local_device_count()


@functools.cache
def _device(lane: int) -> Any:
    if jax.default_backend() != "cpu":
        return jax.local_devices()[lane % jax.local_device_count()]
    with _making:
        before = os.environ.get(_THREADS_VARIABLE)
        os.environ[_THREADS_VARIABLE] = "1"
        try:
            client: Any = xla_client.make_cpu_client(asynchronous=False, num_devices=1)
            return client.devices()[0]
        finally:
            if before is None:
                del os.environ[_THREADS_VARIABLE]
            else:
                os.environ[_THREADS_VARIABLE] = before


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


class Program:
    """A function of arrays that runs on any lane. On a CPU it is compiled once for each set of shapes."""

    def __init__(self, function: Any) -> None:
        self._jitted = jax.jit(function, compiler_options=runtime.compiler_options())
        self._compiled: dict[Any, dict[Any, Any]] = {}
        self._compiling = threading.Lock()

    def __call__(self, device: Any, key: Any, *args: Any) -> Any:
        """`key` must differ whenever the shapes do, and at least one argument must be on `device`."""
        if device.platform != "cpu":
            return self._jitted(*args)
        copies = self._compiled.setdefault(key, {})
        if device not in copies:
            with self._compiling:
                copies[device] = self._copy(copies.values(), device) or self._jitted.lower(*args).compile()
        return copies[device](*args)

    @staticmethod
    def _copy(compiled: Iterable[Any], device: Any) -> Any:
        """None if nothing is compiled yet, or if it calls back into Python, as `jax.debug.print` does."""
        for program in compiled:
            with contextlib.suppress(AttributeError, pickle.PicklingError):
                code, inputs, outputs = serialize_executable.serialize(program)
                return serialize_executable.deserialize_and_load(code, inputs, outputs, device.client)
        return None
