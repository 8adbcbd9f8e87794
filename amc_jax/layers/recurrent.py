"""LSTM and GRU layers with PyTorch's parameters and gate order, and Keras's initialisers."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from amc_jax._cpu import gru, lstm
from amc_jax._cpu.xla import materialize


def _parameters(module: nn.Module, x: Array, features: int, gate_biases: tuple[float, ...]) -> tuple[Array, ...]:
    """The (gates x features, ...) weights for the input and for the hidden state, then their biases."""
    width = len(gate_biases) * features
    values = (
        module.param("weight_ih_l0", nn.initializers.glorot_uniform(), (width, x.shape[-1]), jnp.float32),
        module.param("weight_hh_l0", nn.initializers.orthogonal(), (width, features), jnp.float32),
        module.param("bias_ih_l0", lambda _: jnp.repeat(jnp.array(gate_biases, jnp.float32), features)),
        module.param("bias_hh_l0", nn.initializers.zeros, width, jnp.float32),
    )
    return tuple(value.astype(x.dtype) for value in values)


def lstm_cell(gates: Array, cell: Array, axis: int = -1) -> tuple[Array, Array]:
    """The next hidden state and cell."""
    i, f, g, o = jnp.split(gates, 4, axis)
    cell = nn.sigmoid(f) * cell + nn.sigmoid(i) * jnp.tanh(g)
    return nn.sigmoid(o) * jnp.tanh(cell), cell


def gru_cell(from_input: Array, from_hidden: Array, hidden: Array, axis: int = -1) -> Array:
    """The next hidden state."""
    (r, z, n), (hidden_r, hidden_z, hidden_n) = jnp.split(from_input, 3, axis), jnp.split(from_hidden, 3, axis)
    candidate = jnp.tanh(n + materialize(nn.sigmoid(r + hidden_r)) * hidden_n)
    return candidate + materialize(nn.sigmoid(z + hidden_z)) * (hidden - candidate)


class LSTM(nn.Module):
    """Maps (batch, length, in) to every hidden state, (batch, length, features)."""

    features: int

    @nn.compact
    def __call__(self, x: Array) -> Array:
        weight_ih, weight_hh, bias_ih, bias_hh = _parameters(self, x, self.features, gate_biases=(0, 1, 0, 0))
        return lstm.scan(lstm_cell, x, weight_ih, weight_hh, bias_ih + bias_hh)


class GRU(nn.Module):
    """Maps (batch, length, in) to every hidden state, (batch, length, features)."""

    features: int

    @nn.compact
    def __call__(self, x: Array) -> Array:
        return gru.scan(gru_cell, x, *_parameters(self, x, self.features, gate_biases=(0, 0, 0)))
