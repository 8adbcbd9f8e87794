"""Trains one network from its config, or resumes it, and predicts the test frames with its best epoch."""

import contextlib
import dataclasses
import sys
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from amc_jax.config.defaults import CONTRASTIVE
from amc_jax.datasets.splits import Part
from amc_jax.errors import InputError
from amc_jax.evaluation.metrics import Predictions
from amc_jax.inference.classifier import Classifier, log_softmax
from amc_jax.inference.forward import Forward, Placed
from amc_jax.models import registry, weights
from amc_jax.models.summary import Summary, summarize
from amc_jax.progress import log
from amc_jax.stopping import StopRequest, deferred_signals
from amc_jax.training import cluster, fine_tuning, learners
from amc_jax.training.checkpoints import Checkpoints, Snapshot
from amc_jax.training.data import Batches, RunData
from amc_jax.training.loop import Loop, predict_shared
from amc_jax.training.step import Learner, variables_of
from amc_jax.training.unchanged import Witness
from amc_jax.training.validating import validation_of

_CPU_CALL_MACS = 1.5e10  # About a second of steps on two cores: the delay before a signal is honoured.
_CALL_BYTES = 2**26
_MAX_CALL_STEPS = 64


@dataclasses.dataclass(frozen=True)
class Outcome:
    """`classifier` is None, and `history` empty, for a classical method; `predictions` is None in pre-training."""

    predictions: Predictions | None
    cost: dict[str, float]
    classifier: Classifier | None = None
    history: list[dict[str, float]] = dataclasses.field(default_factory=list)
    probe_logits: np.ndarray | None = None


def check_network(config: ConfigDict, classes: int, frame_length: int) -> Summary:
    summary = summarize(registry.build(config.model, classes), frame_length)
    if (shape := summary.layers[-1].output_shape) != (classes,):
        raise InputError(
            f"model {config.model.name} must return {classes} logits for each frame, not the shape {shape}"
        )
    return summary


def steps_per_call(macs: int, batch_size: int, frame_length: int) -> int:
    by_memory = _CALL_BYTES * jax.process_count() // (8 * batch_size * frame_length)
    by_time = _CPU_CALL_MACS // (max(macs, 1) * batch_size) if jax.default_backend() == "cpu" else _MAX_CALL_STEPS
    return int(np.clip(min(by_memory, by_time), 1, _MAX_CALL_STEPS))


def _batches(config: ConfigDict, data: RunData, summary: Summary) -> Batches:
    train, batch_size = data.part(Part.TRAIN), config.train.batch_size
    if len(train) < batch_size:
        batch_size = len(train) - len(train) % jax.device_count()
        if not batch_size:
            raise InputError(f"{len(train)} training frames cannot be shared between {jax.device_count()} devices")
        log.info(f"The training part is smaller than train.batch_size; using batches of {batch_size}.")
    room = min(steps_per_call(summary.macs, batch_size, train.frame_length), len(train) // batch_size)
    return Batches(train, batch_size, room, config.seed, config.simulation.endless)


def _ms_per_frame(forward: Forward, placed: Placed, frames: np.ndarray) -> float:
    times: list[float] = []
    while len(times) < 2 or (len(times) < 5 and sum(times[1:]) < 0.5):
        started = time.perf_counter()
        forward.logits(placed, frames)
        times.append(time.perf_counter() - started)
    return 1e3 * min(times) / len(frames)


def _board(folder: Path) -> Any:
    """tensorboardX loads PyTorch, if it finds that, for one annotation: 1.5 s and 500 MB. So it does not find it."""
    modules: dict[str, Any] = sys.modules
    hidden = modules.setdefault("torch", None) is None
    try:
        from tensorboardX import SummaryWriter
    finally:
        if hidden:
            del modules["torch"]
    return SummaryWriter(str(folder))


def train_network(
    config: ConfigDict, data: RunData, summary: Summary, learner: Learner, source: Classifier | None, workdir: Path
) -> Outcome:
    """`source` is the model of `train.init_from`."""
    classes, length = learners.outputs(config, data.dataset.classes), data.dataset.frame_length
    architecture = config.model.to_dict()
    model = registry.build(architecture, len(classes))
    settings = (config.data.normalize, config.train.dtype, config.train.matmul_precision)
    forward, validation = Forward(model, *settings), data.part(Part.VALIDATION)
    witness = Witness(config, forward, summary.shapes, validation)
    checkpoints = Checkpoints(workdir / "checkpoints") if cluster.is_primary() else None
    snapshot = checkpoints.restore() if checkpoints else None
    if payload := cluster.from_primary(snapshot.to_bytes() if snapshot else b""):
        snapshot = Snapshot.from_bytes(payload)
        witness.check(snapshot, workdir)
        log.info(f"Resuming from step {snapshot.state.step}.")
    else:
        variables = weights.initialize(model, config.seed, length)
        state = learner.optimizer.start(
            fine_tuning.inherit(variables, source, architecture, classes, length) if source else variables
        )
        snapshot = Snapshot(state, (state.params, state.batch_stats))

    with contextlib.ExitStack() as stack:
        stop = stack.enter_context(deferred_signals())
        board = checkpoints and stack.enter_context(_board(workdir / "tensorboard"))

        def record(entry: dict[str, float]) -> None:
            if board:
                for name in entry.keys() - {"epoch"}:
                    board.add_scalar(name, entry[name], entry["epoch"])
                board.flush()

        def save(snapshot: Snapshot) -> None:
            if checkpoints:
                checkpoints.save(witness.signed(snapshot))

        batches = _batches(config, data, summary)
        judge = validation_of(learner, validation, batches.batch_size)
        Loop(config, learner, forward, batches, judge, snapshot, stop, save, record).run()

    test, variables = data.part(Part.TEST), variables_of(*snapshot.best, summary.shapes)
    placed = Placed(variables)
    predictions = None
    if config.train.objective != CONTRASTIVE:
        logits = predict_shared(forward, placed, test, "testing", StopRequest())
        assert logits is not None
        predictions = Predictions(test, log_softmax(logits))
    timed = test.read(np.arange(6 * forward.batch_size(len(test), length, placed.size)) % len(test))
    cost = {
        "parameters": summary.parameters,
        "macs": summary.macs,
        "ms_per_frame": _ms_per_frame(forward, placed, timed),
    }
    cost |= {f"{activity}_seconds": seconds for activity, seconds in snapshot.seconds.items()}
    record_of_data = data.provenance(config) if cluster.is_primary() else None
    classifier = Classifier(architecture, classes, length, settings[0], variables, *settings[1:], record_of_data)
    return Outcome(predictions, cost, classifier, snapshot.history, witness.probe_logits(*snapshot.best))
