"""A network's variables, layers and cost, found by tracing it without computing anything."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.extend.core

from amc_jax._cpu.xla import equations
from amc_jax.errors import InputError
from amc_jax.models.weights import Variables, trace_init


@dataclasses.dataclass(frozen=True)
class Layer:
    path: tuple[str, ...]
    kind: str
    output_shape: tuple[int, ...]  # For one frame.
    parameters: int


@dataclasses.dataclass(frozen=True)
class Summary:
    shapes: Variables
    layers: list[Layer]
    parameters: int
    macs: int  # Multiply-accumulates of the convolutions and dense layers, for one frame.
    widest: int  # The elements of the largest array that a layer returns, for one frame.


def count(tree: Any) -> int:
    return sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(tree))


def macs_of(jaxpr: jax.extend.core.Jaxpr) -> int:
    total = 0
    for equation, repeats in equations(jaxpr):
        shapes = [getattr(var.aval, "shape", ()) for var in (*equation.invars, *equation.outvars)]
        if equation.primitive.name == "dot_general":
            contracted = equation.params["dimension_numbers"][0][0]
            total += repeats * math.prod(shapes[-1]) * math.prod(shapes[0][axis] for axis in contracted)
        elif equation.primitive.name == "conv_general_dilated":
            outputs = shapes[1][equation.params["dimension_numbers"].rhs_spec[0]]
            total += repeats * math.prod(shapes[-1]) * math.prod(shapes[1]) // outputs
    return total


def summarize(model: nn.Module, frame_length: int) -> Summary:
    """Traces the model on one frame, and refuses settings or a length that it cannot work with."""
    calls: list[tuple[tuple[str, ...], str, tuple[int, ...]]] = []

    def record(method: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        result = method(*args, **kwargs)
        output = result[0] if isinstance(result, tuple) else result
        if context.method_name == "__call__":
            calls.append((context.module.path, type(context.module).__name__, tuple(getattr(output, "shape", ())[1:])))
        return result

    try:
        with nn.intercept_methods(record):
            traced = jax.jit(lambda: trace_init(model, jax.random.key(0), frame_length)[0]).trace()
    except (ValueError, TypeError, ZeroDivisionError, IndexError) as error:
        raise InputError(
            f"{type(model).__name__} cannot be built for frames of {frame_length} samples: {error}"
        ) from error
    shapes = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), traced.out_info)

    def parameters(path: tuple[str, ...]) -> int:
        tree = shapes["params"]
        for name in path:
            tree = tree.get(name, {})
        return count(tree)

    layers = [Layer(path, kind, shape, parameters(path)) for path, kind, shape in calls]
    widest = max(2 * frame_length, *(math.prod(layer.output_shape) for layer in layers))
    return Summary(shapes, layers, count(shapes["params"]), macs_of(traced.jaxpr.jaxpr), widest)
