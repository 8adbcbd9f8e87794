"""AMC-Net (Zhang, Wang, Feng and Yang, 2023): a learned spectral mask, convolutions, and attention over channels."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array, lax

from amc_jax.layers.dropout import Dropout
from amc_jax.layers.linear import Conv, Dense
from amc_jax.layers.norm import BatchNorm
from amc_jax.layers.operations import unit_norm
from amc_jax.layers.self_attention import SelfAttention

HEADS = 2


class AMCNet(nn.Module):
    num_classes: int
    dropout: float = 0.5

    @nn.compact
    def __call__(self, frames: Array, *, train: bool) -> Array:
        length = frames.shape[2]

        def masked(name: str, part: Array) -> Array:
            hidden = nn.relu(Dense(length // 4, name=f"{name}.0")(part))
            return part * jnp.tanh(Dense(length, name=f"{name}.1")(hidden))

        def conv(name: str, x: Array, filters: int, kernel: int) -> Array:
            x = Conv(filters, kernel, padding=(kernel // 2,) * 2, name=f"{name}.conv")(x)
            return BatchNorm(train, name=f"{name}.norm")(nn.relu(x))

        spectra = jnp.fft.fft(frames.astype(jnp.float32))  # Of I and of Q, each alone.
        correction = jnp.fft.ifft(lax.complex(masked("real", spectra.real), masked("imaginary", spectra.imag))).real
        x = unit_norm(frames + correction, 2).swapaxes(1, 2).astype(frames.dtype)
        x = jnp.concatenate([conv(f"scales.{kernel}", x, 12, kernel) for kernel in (3, 5, 7)], -1)
        for layer, filters in enumerate((64, 128, 256)):
            x = conv(f"convs.{layer}", x, filters, 3)
        fusion = SelfAttention(HEADS, length // HEADS, dropout=self.dropout, pooled=True, name="fusion")
        x = fusion(x.swapaxes(1, 2), train=train)
        x = Dropout(self.dropout, train)(Dense(512, name="hidden")(x.swapaxes(1, 2).reshape(len(x), -1)))
        slope = self.param("slope", nn.initializers.constant(0.25), 1, jnp.float32).astype(x.dtype)
        return Dense(self.num_classes, name="head")(nn.leaky_relu(x, slope))
