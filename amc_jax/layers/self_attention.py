"""Multi-head self-attention."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from amc_jax._cpu.xla import on_cpu
from amc_jax.layers.dropout import Dropout
from amc_jax.layers.linear import Dense


class SelfAttention(nn.Module):
    """From (batch, tokens, features) to (batch, tokens, heads, width), with no projection after it.

    With `pooled`, each head gives only its mean over the width.
    """

    heads: int
    width: int
    use_bias: bool = True
    dropout: float = 0.0
    pooled: bool = False

    @nn.compact
    def __call__(self, x: Array, *, train: bool) -> Array:
        query, key, value = (
            Dense(self.heads * self.width, self.use_bias, name=name)(x).reshape(*x.shape[:2], self.heads, -1)
            for name in ("query", "key", "value")
        )
        if self.pooled and on_cpu():  # The same for half the work; a summary still counts the paper's.
            value = value.mean(3, keepdims=True)
        weights = nn.softmax(jnp.einsum("bqhw,bkhw->bhqk", query * self.width**-0.5, key))
        heads = jnp.einsum("bhqk,bkhw->bqhw", Dropout(self.dropout, train)(weights), value)
        return heads.mean(3) if self.pooled else heads
