"""Controls over how XLA's CPU backend arranges a computation."""

import contextlib
import contextvars
import functools
from collections.abc import Iterator

import jax
import jax.numpy as jnp
from jax import Array
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import Jaxpr, JaxprEqn, Primitive, jaxprs_in_params
from jax.interpreters import ad, batching, mlir

VECTOR_LANES = 16
_FORMS = contextvars.ContextVar("forms", default="threads")


@contextlib.contextmanager
def _forms(name: str) -> Iterator[None]:
    token = _FORMS.set(name)
    try:
        yield
    finally:
        _FORMS.reset(token)


def plain_forms() -> contextlib.AbstractContextManager[None]:
    """Traces the primitives as accelerators do: as the convolutions that the papers state."""
    return _forms("plain")


def one_core_forms() -> contextlib.AbstractContextManager[None]:
    """Traces the primitives for a batch that stays in one core's cache."""
    return _forms("one core")


def on_cpu() -> bool:
    """Whether primitives take their CPU form. Accelerators get XLA's own convolutions."""
    return jax.default_backend() == "cpu" and _FORMS.get() != "plain"


def on_one_core() -> bool:
    return on_cpu() and _FORMS.get() == "one core"


@jax.jit
def _identity(x: Array) -> Array:
    return x


def _lower(x: Array, *, forward: bool, backward: bool) -> Array:
    return set_xla_metadata(_identity(x), inlineable="false") if forward else x


# A linear primitive, since a custom_vjp would forbid forward-mode derivatives.
_stored = Primitive("materialize")
_stored.def_impl(lambda x, **_: x)
_stored.def_abstract_eval(lambda x, **_: x)
ad.deflinear2(_stored, lambda g, _, forward, backward: [_stored.bind(g, forward=backward, backward=forward)])
batching.defvectorized(_stored)
mlir.register_lowering(_stored, lambda _, x, **__: [x])
mlir.register_lowering(_stored, mlir.lower_fun(_lower, multiple_results=False), platform="cpu")


def materialize[T](x: T) -> T:
    """Writes `x`, and its cotangent, to memory once. In the plain forms it leaves no trace.

    XLA otherwise recomputes an elementwise chain inside each of its consumers, often in a form that
    does not vectorise. It drops `optimization_barrier` before fusing, but cannot fuse through a call.
    """
    return jax.tree.map(functools.partial(_stored.bind, forward=True, backward=True), x) if on_cpu() else x


def materialize_cotangent(x: Array) -> Array:
    """As `materialize`, for the backward pass alone."""
    return _stored.bind(x, forward=False, backward=True) if on_cpu() else x


def pad_to_lanes(x: Array, axis: int) -> Array:
    """Zero-pads an axis to whole vectors: a product with 32 columns runs 1.6x faster than one with 30."""
    widths = [(0, 0)] * x.ndim
    widths[axis] = (0, -x.shape[axis] % VECTOR_LANES)
    return jnp.pad(x, widths)


def equations(jaxpr: Jaxpr, repeats: int = 1) -> Iterator[tuple[JaxprEqn, int]]:
    """Every operation, nested ones too, with the number of times that scans repeat it."""
    for equation in jaxpr.eqns:
        yield equation, repeats
        for inner in jaxprs_in_params(equation.params):
            yield from equations(inner, repeats * equation.params.get("length", 1))


def is_slow_in_a_loop(jaxpr: Jaxpr) -> bool:
    """Inside a loop, XLA's CPU backend runs the gradients of a convolution a hundred times slower."""
    return on_cpu() and any(equation.primitive.name == "conv_general_dilated" for equation, _ in equations(jaxpr))


def fastest_dtype(dtype: str) -> str:
    """XLA's CPU backend widens bfloat16 around each operation, so there float32 is faster as well as more exact."""
    return "float32" if dtype == "bfloat16" and on_cpu() else dtype
