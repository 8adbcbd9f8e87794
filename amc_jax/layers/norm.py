"""Normalisation layers, with PyTorch's parameters and running statistics."""

import math

import flax.linen as nn
import jax.numpy as jnp
from jax import Array, lax

from amc_jax.layers import device_axis
from amc_jax.layers.operations import moments, settled


class BatchNorm(nn.Module):
    """Normalises each channel, the last axis, over the batch of all devices.

        y = weight (x - mean) / sqrt(variance + epsilon) + bias

    `momentum` is the weight of the old running value. Inside a `pmap` or `shard_map`, training statistics span all
    its devices, whatever its axis is called. `axis_name` chooses the axes instead; `()` keeps each device to itself,
    as when the devices hold different models.

    >>> x = jnp.array([[1.0], [3.0]])
    >>> y, variables = BatchNorm(train=True).init_with_output(jax.random.key(0), x)
    >>> y.round().tolist()
    [[-1.0], [1.0]]
    """

    train: bool
    momentum: float = 0.9
    epsilon: float = 1e-5
    axis_name: device_axis.AxisName = None

    @nn.compact
    def __call__(self, x: Array) -> Array:
        channels = x.shape[-1]
        weight = self.param("weight", nn.initializers.ones, channels, jnp.float32)
        bias = self.param("bias", nn.initializers.zeros, channels, jnp.float32)
        running_mean = self.variable("batch_stats", "running_mean", jnp.zeros, channels, jnp.float32)
        running_var = self.variable("batch_stats", "running_var", jnp.ones, channels, jnp.float32)
        mean, var = running_mean.value, running_var.value
        if self.train:
            mean, var = moments(x := settled(x))
            count = math.prod(x.shape[:-1])
            if not self.is_initializing() and device_axis.size(self.axis_name) > 1:
                means, variances = lax.all_gather(jnp.stack([mean, var]), device_axis.names(self.axis_name), axis=1)
                mean, var, count = means.mean(0), variances.mean(0) + means.var(0), count * len(means)
            running_mean.value += (1 - self.momentum) * (mean - running_mean.value)
            running_var.value += (1 - self.momentum) * (var * count / max(count - 1, 1) - running_var.value)
        gain = weight * lax.rsqrt(var + self.epsilon)
        return (x * gain + (bias - mean * gain)).astype(x.dtype)


class LayerNorm(nn.Module):
    """Normalises over the last axis. Without `centred` it is RMSNorm, which has no bias. Flax's names differ."""

    centred: bool = True

    @nn.compact
    def __call__(self, x: Array) -> Array:
        weight = self.param("weight", nn.initializers.ones, x.shape[-1], jnp.float32)
        if not self.centred:
            return (nn.RMSNorm(1e-5, use_scale=False)(x) * weight).astype(x.dtype)
        bias = self.param("bias", nn.initializers.zeros, x.shape[-1], jnp.float32)
        return (nn.LayerNorm(1e-5, use_scale=False, use_bias=False)(x) * weight + bias).astype(x.dtype)
