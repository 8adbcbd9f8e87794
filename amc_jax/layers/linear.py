"""Dense and convolution layers, and the initialisers of PyTorch and Keras."""

import math
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from amc_jax.layers.images import Padding, row_conv
from amc_jax.layers.operations import channel_conv, conv, product

UNIFORM_BOUNDS = "uniform_bounds"  # A collection that lets `models.weights.initialize` draw on the host.

# Maps (fan in, fan out) to the bounds of uniform weights and biases.
Init = Callable[[int, int], tuple[float, float]]


def torch_init(fan_in: int, fan_out: int) -> tuple[float, float]:
    return fan_in**-0.5, fan_in**-0.5


def glorot_init(fan_in: int, fan_out: int) -> tuple[float, float]:
    return math.sqrt(6 / (fan_in + fan_out)), 0.0


def he_init(fan_in: int, fan_out: int) -> tuple[float, float]:
    return math.sqrt(6 / fan_in), 0.0


def small_init(fan_in: int, fan_out: int) -> tuple[float, float]:
    """A standard deviation of 0.02, as in vision transformers."""
    return 0.02 * math.sqrt(3), 0.0


def uniform_param(module: nn.Module, name: str, shape: tuple[int, ...], bound: float, dtype: jnp.dtype) -> Array:
    """A float32 parameter drawn from (-bound, bound), cast to the dtype of the computation."""
    value = module.param(name, lambda key: jax.random.uniform(key, shape, jnp.float32, -bound, bound))
    if module.is_initializing():
        module.sow(UNIFORM_BOUNDS, name, bound, reduce_fn=lambda _, new: new)
    return value.astype(dtype)


def weight_and_bias(
    module: nn.Module, shape: tuple[int, ...], init: Init, use_bias: bool, dtype: jnp.dtype, prefix: str = ""
) -> tuple[Array, Array]:
    """An (out, in, *kernel) weight and its bias, which is a constant zero without `use_bias`."""
    taps = math.prod(shape[2:])
    weight_bound, bias_bound = init(shape[1] * taps, shape[0] * taps)
    weight = uniform_param(module, f"{prefix}weight", shape, weight_bound, dtype)
    if not use_bias:
        return weight, jnp.zeros(shape[0], dtype)
    return weight, uniform_param(module, f"{prefix}bias", shape[:1], bias_bound, dtype)


class Dense(nn.Module):
    features: int
    use_bias: bool = True
    bounds: Init = torch_init

    @nn.compact
    def __call__(self, x: Array) -> Array:
        weight, bias = weight_and_bias(self, (self.features, x.shape[-1]), self.bounds, self.use_bias, x.dtype)
        return product(x, weight) + bias


class Conv(nn.Module):
    """A convolution along the time of (batch, length, channels). A (batch, channels) input has length one."""

    features: int
    kernel: int = 1
    stride: int = 1
    padding: tuple[int, int] = (0, 0)
    use_bias: bool = True
    bounds: Init = torch_init

    @nn.compact
    def __call__(self, x: Array) -> Array:
        shape = (self.features, x.shape[-1], self.kernel)
        weight, bias = weight_and_bias(self, shape, self.bounds, self.use_bias, x.dtype)
        if x.ndim == 2:
            return x @ weight.squeeze(2).T + bias
        return conv(x, weight, self.stride, self.padding) + bias


class DepthwiseConv(nn.Module):
    """`multiplier` filters for each channel of (batch, length, channels). No `padding` keeps the length."""

    kernel: int
    multiplier: int = 1
    padding: tuple[int, int] | None = None
    bounds: Init = torch_init

    @nn.compact
    def __call__(self, x: Array) -> Array:
        x = jnp.repeat(x, self.multiplier, axis=-1)
        weight, bias = weight_and_bias(self, (x.shape[-1], 1, self.kernel), self.bounds, True, x.dtype)
        return channel_conv(x, weight[:, 0], self.padding or ((self.kernel - 1) // 2, self.kernel // 2)) + bias


class RowConv(nn.Module):
    """A 2-D convolution of a (batch, length, rows, channels) image whose rows are I and Q.

    `kernel` and `padding` list rows first, then time; no `padding` means TensorFlow's "same".
    `stride` is along time.
    """

    features: int
    kernel: tuple[int, int]
    stride: int = 1
    padding: Padding | None = None
    use_bias: bool = True
    bounds: Init = glorot_init

    @nn.compact
    def __call__(self, x: Array) -> Array:
        shape = (self.features, x.shape[-1], *self.kernel)
        weight, bias = weight_and_bias(self, shape, self.bounds, self.use_bias, x.dtype)
        rows, time = self.padding or jax.lax.padtype_to_pads(x.shape[2:0:-1], self.kernel, (1, self.stride), "SAME")
        return row_conv(x, weight, self.stride, (rows, time)) + bias
