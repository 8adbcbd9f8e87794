"""A learner's steps, pmapped over every device, or over the cores of a CPU."""

import functools
import json
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from amc_jax import runtime, traces
from amc_jax._cpu import lanes
from amc_jax._cpu.xla import is_slow_in_a_loop, on_cpu
from amc_jax.layers import device_axis
from amc_jax.models import registry
from amc_jax.models.summary import count, macs_of
from amc_jax.training.objectives import Supervised
from amc_jax.training.optimizers import State
from amc_jax.training.step import Learner, Plan

type Steps = Callable[[State, Plan, Any, Any], tuple[State, Any]]
type Check = Callable[[jax.stages.Compiled], None]


def _survey(learner: Learner, frame_length: int, batch_size: int) -> tuple[bool, int]:
    """On a CPU: whether its steps must be called one by one, and the multiply-accumulates of a frame."""
    frames = jax.ShapeDtypeStruct((batch_size, 2, frame_length), np.float32)

    def survey() -> bytes:
        jaxpr = jax.make_jaxpr(functools.partial(learner.model.apply, train=False))(learner.shapes, frames).jaxpr
        return json.dumps([is_slow_in_a_loop(jaxpr), macs_of(jaxpr) // batch_size]).encode()

    return json.loads(traces.stored(survey, (_survey, learner.model, frames))) if on_cpu() else (False, 0)


def pmapped(learner: Learner, frame_length: int, batch_size: int, check: Check = lambda _: None) -> Steps:
    """`learner.steps`, for frames and labels with a leading axis of local devices. `batch_size` is one device's.

    In a job of one process, `check` sees the compiled program before it runs.
    """
    singly, macs = _survey(learner, frame_length, batch_size)
    # A user's network or loss might take statistics of the batch, and see only a core's share of it.
    is_ours = type(learner.model) in registry.BUILT_IN.values()
    is_ours &= getattr(learner.objective, "loss", Supervised.loss) is Supervised.loss
    size = lanes.team_size(batch_size, macs, count(learner.shapes)) if is_ours else 1
    program = _pmap(learner, singly, lanes.team(size) if size > 1 else None, check)
    steps = functools.partial(_one_by_one, program) if singly else program

    def shared(x: Any) -> np.ndarray:
        return np.asarray(x).reshape(x.shape[1], size, -1, *x.shape[3:]).swapaxes(0, 1)

    return steps if size == 1 else lambda state, plan, *batches: steps(state, plan, *map(shared, batches))


def _one_by_one(step: Callable[..., Any], state: State, plan: Plan, frames: Any, labels: Any) -> tuple[State, Any]:
    frames, rows = np.asarray(frames), []
    for i in range(plan.steps):
        state, row = step(state, plan.seed, plan.learning_rates[i], frames[:, i], labels[:, i])
        rows.append(row)
    return state, np.array(rows)


def _pmap(learner: Learner, singly: bool, team: list[Any] | None, check: Check) -> Callable[..., Any]:
    """Compiles on the first call with our options, which `jax.pmap` takes only ahead of time."""
    function, in_axes = (learner.step, (None, None, None, 0, 0)) if singly else (learner.steps, (None, None, 0, 0))
    program: Any = jax.pmap(function, device_axis.NAME, in_axes=in_axes, out_axes=None, devices=team)
    if jax.process_count() > 1:  # Only a plain call turns each process's share into a global array.
        return program
    if traces.is_kept(recipe := (learner, singly)):
        mesh = Mesh(team or jax.devices(), device_axis.NAME)
        whole, split = (NamedSharding(mesh, PartitionSpec(*names)) for names in ((), mesh.axis_names))
        places = tuple(whole if axis is None else split for axis in in_axes)
        program = jax.jit(traces.remembered(program, recipe), in_shardings=places, out_shardings=whole)
    compiled = None

    def call(*args: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            compiled = program.lower(*args).compile(runtime.compiler_options())
            runtime.return_freed_memory()
            check(compiled)
        return compiled(*args)

    return call
