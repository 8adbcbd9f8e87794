"""The adaptive multi-rate atrous convolution of RAFF-AMACNet (section 3.2.1)."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from amc_jax.layers.atrous_conv import atrous
from amc_jax.layers.feature_map import FeatureMap
from amc_jax.layers.linear import Dense, torch_init, weight_and_bias


class MFS(nn.Module):
    """Multi-scale feature selection: one gate for each branch (equations 4 to 7)."""

    branches: int

    @nn.compact
    def __call__(self, x: FeatureMap) -> FeatureMap:
        def mlp(name: str, pooled: Array) -> Array:
            return Dense(self.branches, name=f"{name}.2")(nn.relu(Dense(self.branches, name=f"{name}.0")(pooled)))

        batch, _, channels = x.shape
        mean = x.mean().reshape(batch, -1, self.branches).mean(1)
        gate = nn.sigmoid(mlp("mean_mlp", mean) + mlp("max_mlp", x.group_max(self.branches)))
        self.sow("intermediates", "branch_weights", gate)
        return x * jnp.tile(gate, channels // self.branches)


class AMAC(nn.Module):
    """Parallel convolutions with dilations 1, 3, 5, ..., interleaved in (channel, branch) order, then MFS."""

    features: int
    branches: int = 6
    kernel: int = 5
    mfs: bool = True

    @nn.compact
    def __call__(self, x: FeatureMap) -> FeatureMap:
        if self.features % self.branches:
            raise ValueError(f"a width of {self.features} cannot be shared between {self.branches} branches")
        if self.kernel % 2 == 0:
            raise ValueError(f"the atrous kernel must be odd, not {self.kernel}")
        shape = (self.features // self.branches, x.shape[-1], self.kernel)
        branches = [
            weight_and_bias(self, shape, torch_init, True, x.dtype, f"branches.{n}.") for n in range(self.branches)
        ]
        weights, biases = (jnp.stack(part) for part in zip(*branches, strict=True))
        y = atrous(weights, x.values(), dilations=tuple(range(1, 2 * self.branches, 2)))
        x = FeatureMap.of(y.reshape(self.features, *y.shape[2:])) + biases.T.ravel()
        return MFS(self.branches, name="mfs")(x) if self.mfs else x
