"""A GRU's loop over time. `cell` maps (input's gates, state's gates, state, their axis) to the next state."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from amc_jax._cpu.xla import VECTOR_LANES, materialize, on_one_core


def scan(cell: Callable[..., Array], x: Array, *parameters: Array) -> Array:
    """Every hidden state of a (batch, length, in) signal, from the input's and the state's weights, then biases."""
    input_weight, hidden_weight, input_bias, hidden_bias = materialize(parameters)
    zeros, transposed = jnp.zeros((len(x), hidden_weight.shape[1]), x.dtype), materialize(hidden_weight.T)

    def in_columns(hidden: Array, given: Array) -> tuple[Array, Array]:
        """With the batch as the last axis, the weights need no repacking and each gate is one stretch of memory."""
        from_input, from_hidden = materialize((input_weight @ given, hidden_weight @ hidden))
        return (cell(from_input + input_bias[:, None], from_hidden + hidden_bias[:, None], hidden, 0),) * 2

    def in_rows(hidden: Array, from_input: Array) -> tuple[Array, Array]:
        return (cell(from_input, hidden @ transposed + hidden_bias, hidden),) * 2

    if on_one_core() and len(x) >= VECTOR_LANES:
        return lax.scan(in_columns, zeros.T, x.transpose(1, 2, 0))[1].transpose(2, 0, 1)
    return lax.scan(in_rows, zeros, x.swapaxes(0, 1) @ input_weight.T + input_bias)[1].swapaxes(0, 1)
