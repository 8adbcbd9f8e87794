"""Process-wide settings for speed. Importing amc_jax applies none of them."""

import contextlib
import ctypes
import os
import platform
from pathlib import Path
from typing import Any

import platformdirs

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def keep_freed_memory() -> None:
    """Stops glibc from unmapping XLA's scratch space after each call and faulting it in for the next.

    Only the command line calls this, since a library must not change its host's allocator.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        for option, value in ((_M_TRIM_THRESHOLD, 2**31 - 1), (_M_MMAP_MAX, 0), (_M_ARENA_MAX, 1)):
            libc.mallopt(option, value)


def cache_dir() -> Path:
    return Path(os.environ.get("AMC_JAX_CACHE") or platformdirs.user_cache_dir("amc_jax"))


def reuse_compilations() -> None:
    """Turns on JAX's compilation cache, unless it is already set up or there is nowhere to put it."""
    import jax
    from jax.experimental.compilation_cache import compilation_cache

    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = cache_dir() / "compiled"
        with contextlib.suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            compilation_cache.reset_cache()
            jax.config.update("jax_compilation_cache_dir", str(folder))
            jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)


def compiler_options() -> dict[str, Any]:
    """On a CPU, orders operations to reuse buffers, which keeps them in cache, and uses the widest vectors."""
    import jax

    options = {"xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED", "xla_cpu_prefer_vector_width": 512}
    return options if jax.default_backend() == "cpu" else {}


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
