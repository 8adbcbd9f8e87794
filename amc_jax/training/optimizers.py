"""The state of training, and the two ways to update it: our AdamW on packed vectors, and any of Optax's on the tree."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from amc_jax.models.weights import COLLECTIONS, Variables, pack, unpack

type Objective = Callable[[Array], tuple[Array, Array]]  # From packed parameters to the loss and its gradient.


class State(NamedTuple):
    """The same on every device. Each tree is packed into one vector.

    Attributes:
      optimizer: the leaves of a user's optimiser's state, in which case Adam's vectors are empty.
    """

    step: Any
    params: Any
    batch_stats: Any
    adam_mean: Any
    adam_square: Any
    optimizer: tuple[Any, ...] = ()

    @classmethod
    def start(cls, variables: Variables) -> State:
        params = pack(variables["params"])
        return cls(np.int32(0), params, pack(variables["batch_stats"]), np.zeros_like(params), np.zeros_like(params))


jax.export.register_namedtuple_serialization(State, serialized_name="amc_jax.State")


@dataclasses.dataclass(frozen=True)
class AdamW:
    """It treats every weight alike, so it runs on one vector."""

    weight_decay: float = 0.0
    epsilon: float = 1e-8

    def start(self, variables: Variables) -> State:
        return State.start(variables)

    def update(self, state: State, rate: Array, gradient: Array, loss: Array, objective: Objective) -> State:
        adam = optax.ScaleByAdamState(state.step, state.adam_mean, state.adam_square)
        direction, adam = optax.scale_by_adam(eps=self.epsilon).update(gradient, adam)
        params = state.params - rate * (direction + self.weight_decay * state.params)
        return state._replace(params=params, adam_mean=adam.mu, adam_square=adam.nu)


def _is_key(leaf: Any) -> bool:
    return jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _leaves(tree: Any) -> tuple[Array, ...]:
    return tuple(jax.random.key_data(x) if _is_key(x) else x for x in map(jnp.asarray, jax.tree.leaves(tree)))


@dataclasses.dataclass(frozen=True)
class Custom:
    """Any Optax optimiser. It sees the parameters as their tree, which masks and layer-wise rules need.

    Attributes:
      make: from this step's learning rate to the optimiser.
      shapes: of the parameters.
    """

    make: Callable[[Any], optax.GradientTransformation]
    shapes: Any
    peak_rate: float

    def first_state(self, variables: Variables) -> State:
        """As `start`, for JAX to trace."""
        vectors, none = (pack(variables[name], jnp) for name in COLLECTIONS), jnp.zeros(0, jnp.float32)
        leaves = _leaves(self.make(self.peak_rate).init(variables["params"]))
        return State(jnp.int32(0), *vectors, none, none, leaves)  # type: ignore[call-arg]

    def start(self, variables: Variables) -> State:
        return jax.device_get(jax.jit(self.first_state)(variables))

    def _restored(self, leaves: tuple[Array, ...], fresh: Any) -> Any:
        """Leaves in the structure of `fresh`. A state that stores its settings gets those of this step."""

        def stores_settings(node: Any) -> bool:
            return hasattr(node, "hyperparams")

        def current(old: Any, new: Any) -> Any:
            return old._replace(hyperparams=new.hyperparams) if stores_settings(old) else old

        likes, structure = jax.tree.flatten(fresh)
        pairs = zip(leaves, map(jnp.asarray, likes), strict=True)
        typed = [
            jax.random.wrap_key_data(x, impl=jax.random.key_impl(like)) if _is_key(like) else x for x, like in pairs
        ]
        return jax.tree.map(current, jax.tree.unflatten(structure, typed), fresh, is_leaf=stores_settings)

    def update(self, state: State, rate: Array, gradient: Array, loss: Array, objective: Objective) -> State:
        @jax.custom_jvp  # For line searches. Autodiff through the devices' mean would give each its own gradient.
        def value(vector: Array) -> Array:
            return objective(vector)[0]

        @value.defjvp
        def _(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
            loss, slope = objective(*primals)
            return loss, slope @ tangents[0]

        optimizer = optax.with_extra_args_support(self.make(rate))
        params, grad = unpack(state.params, self.shapes), unpack(gradient, self.shapes)
        before = self._restored(state.optimizer, optimizer.init(params))
        extra = {"value": loss, "grad": grad, "value_fn": lambda tree: value(pack(tree, jnp))}
        updates, after = optimizer.update(grad, before, params, **extra)
        leaves = tuple(new.astype(old.dtype) for new, old in zip(_leaves(after), state.optimizer, strict=True))
        return state._replace(params=pack(optax.apply_updates(params, updates), jnp), optimizer=leaves)
