"""Keeps traced programs between commands. With the compilation cached, tracing is most of a short command's time.

A program is filed under all that its trace depends on: the package's source, the libraries, JAX's settings, the
arguments' shapes and a `recipe`. No digest could follow a user's code, so whatever holds some is traced afresh.
"""

import contextlib
import dataclasses
import functools
import hashlib
import importlib.metadata
import sys
import types
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax

from amc_jax import files, runtime

KEPT = 256
_PLAIN = (bool, int, float, str, types.NoneType, jax.ShapeDtypeStruct, jax.tree_util.PyTreeDef)
_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "numpy")
_TRUSTED = ("amc_jax", "optax")


class _Foreign(Exception):
    pass


def _name(code: Any) -> str:
    """Of a function or class that stands at the top of a module whose source the key covers."""
    module, name = code.__module__, code.__qualname__
    if module.partition(".")[0] not in _TRUSTED or getattr(sys.modules[module], name, None) is not code:
        raise _Foreign
    return f"{module}.{name}"


def _described(value: Any) -> Any:
    match value:
        case _ if isinstance(value, _PLAIN):
            return value
        case type() | types.FunctionType():
            return _name(value)
        case tuple() | list():
            return list(map(_described, value))
        case frozenset():
            return sorted(map(_described, value))
        case Mapping():
            return _described(sorted(value.items()))
        case _ if dataclasses.is_dataclass(value):
            return _described([type(value), *(getattr(value, field.name) for field in dataclasses.fields(value))])
    raise _Foreign


@functools.cache
def _code() -> str:
    paths = sorted(Path(__file__).parent.rglob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
    if max(path.stat().st_mtime for path in paths) >= runtime.LOADED_AT:  # Other code may be running.
        raise _Foreign
    return " ".join([digest, *map(importlib.metadata.version, _LIBRARIES)])


def _path(recipe: Any) -> Path | None:
    """None if nothing may be kept. Only a CPU's programs are, since only those have been checked."""
    if not runtime.traces_dir or jax.default_backend() != "cpu":
        return None
    settings = sorted(item for item in jax.config.values.items() if "cache" not in item[0])
    try:
        key = repr((_code(), settings, jax.device_count(), _described(recipe)))
    except _Foreign:
        return None
    return runtime.traces_dir / hashlib.sha256(key.encode()).hexdigest()


def _read(path: Path) -> bytes | None:
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:
            path.touch()
            return stored[32:]
    return None


def _write(path: Path, data: bytes) -> bytes:
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with files.atomic_path(path) as partial:
            partial.write_bytes(hashlib.sha256(data).digest() + data)
        for old in sorted(path.parent.iterdir(), key=lambda entry: entry.stat().st_mtime)[:-KEPT]:
            old.unlink()
    return data


def stored(make: Callable[[], bytes], recipe: Any) -> bytes:
    """What `make` gives, or gave in an earlier command."""
    path = _path(recipe)
    return make() if path is None else _read(path) or _write(path, make())


def is_kept(recipe: Any) -> bool:
    return _path(recipe) is not None


def remembered(function: Callable[..., Any], recipe: Any) -> Callable[..., Any]:
    """`function`, for `jax.jit` to trace. `recipe` holds all that it reads besides its arguments."""

    @functools.wraps(function, updated=())
    def call(*args: Any) -> Any:
        if not is_kept(recipe):
            return function(*args)
        leaves, structure = jax.tree.flatten(args)
        shapes = [jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for leaf in leaves]

        def export() -> bytes:
            flat = jax.jit(lambda *leaves: function(*jax.tree.unflatten(structure, leaves)))
            return bytes(jax.export.export(flat)(*shapes).serialize())

        # The first command also runs the stored form, so that later ones find its compilation.
        return jax.export.deserialize(bytearray(stored(export, (recipe, structure, shapes)))).call(*leaves)

    return call
