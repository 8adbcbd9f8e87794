"""Trains a network for a fixed time, with a schedule that ends when the time does."""

import itertools
import time
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from amc_jax.datasets.dataset import Dataset
from amc_jax.datasets.parts import Part
from amc_jax.evaluation.metrics import cross_entropy
from amc_jax.inference.classifier import Classifier, log_softmax
from amc_jax.inference.forward import Forward, Placed
from amc_jax.models import registry, weights
from amc_jax.training import learners, network_run, schedule
from amc_jax.training.data import RunData
from amc_jax.training.optimizers import State
from amc_jax.training.pmapping import pmapped
from amc_jax.training.step import Plan, variables_of

_LEAST_CALLS = 40  # So that the last one overruns by little.


def clock() -> float:
    """Processor time, which other programs hardly change. On an accelerator, wall time."""
    return time.process_time() if jax.default_backend() == "cpu" else time.perf_counter()


def _shuffled(frames: int, batch_size: int, seed: int) -> Iterator[np.ndarray]:
    for epoch in itertools.count():
        order = np.random.default_rng([seed, epoch]).permutation(frames)
        yield from order[: frames - frames % batch_size].reshape(-1, batch_size)


class Trainer:
    """One config's compiled step. Only steps and the reading of their frames are timed."""

    def __init__(self, config: ConfigDict, data: RunData) -> None:
        self.config, self.train, self.validation = config, data.part(Part.TRAIN), data.part(Part.VALIDATION)
        classes, length, self.batch_size = self.train.classes, self.train.frame_length, config.train.batch_size
        if self.batch_size > len(self.train):
            raise SystemExit(f"{len(self.train)} training frames do not fill a batch of {self.batch_size}")
        self.summary = network_run.check_network(config, len(classes), length)
        self.model = registry.build(config.model, len(classes))
        self.forward = Forward(self.model, config.data.normalize, config.train.dtype, config.train.matmul_precision)
        self.room = network_run.steps_per_call(self.summary.macs, self.batch_size, length)
        self.learner = learners.make_learner(config, classes, self.summary.shapes, length)
        self.steps = pmapped(self.learner, length, self.batch_size)

    def _advance(self, state: State, seed: int, batches: np.ndarray, rates: np.ndarray) -> State:
        spare = (0, self.room - len(batches))
        frames = self.train.read(batches.ravel()).reshape(*batches.shape, 2, -1)
        frames = np.pad(frames, (spare, (0, 0), (0, 0), (0, 0)))
        labels = np.pad(self.train.labels[batches].astype(np.int32), (spare, (0, 0)))
        plan = Plan(np.uint32(seed), np.int32(len(batches)), rates.astype(np.float32))
        return jax.device_get(self.steps(state, plan, frames[None], labels[None]))[0]

    def log_probabilities(self, variables: weights.Variables, part: Dataset) -> np.ndarray:
        placed = Placed(variables)
        return np.concatenate([log_softmax(self.forward.logits(placed, x)) for _, x in part.blocks("scoring")])

    def _validated(self, variables: weights.Variables, number: int) -> dict[str, float]:
        scores, labels = self.log_probabilities(variables, self.validation), self.validation.labels
        accuracy, loss = (scores.argmax(1) == labels).mean(), cross_entropy(scores, labels).mean()
        return {"epoch": number, "validation_accuracy": float(accuracy), "validation_loss": float(loss)}

    def run(self, seed: int, seconds: float) -> tuple[Classifier, dict[str, Any]]:
        """The weights that validated best, of those after each epoch and the last; and a record of the run."""
        train, per_epoch = self.config.train, len(self.train) // self.batch_size
        state = self.learner.optimizer.start(best := weights.initialize(self.model, seed, self.train.frame_length))
        self._advance(state, seed, np.arange(self.batch_size)[None], np.zeros(self.room))  # Compiles.
        order, history, spent = _shuffled(len(self.train), self.batch_size, seed), [], 0.0
        numbers = np.arange(self.room)
        while spent < seconds:
            step = int(state.step)
            total = round(step * seconds / spent) if step else 10 * schedule.WARMUP_STEPS
            count = int(np.clip(min(total // _LEAST_CALLS, total - step, per_epoch - step % per_epoch), 1, self.room))
            rates = train.learning_rate * schedule.rate_factors(train.schedule, step + numbers, total, history)
            batches, started = np.stack([next(order) for _ in range(count if step else 1)]), clock()
            state = self._advance(state, seed, batches, rates)
            spent += clock() - started
            if spent >= seconds or state.step % per_epoch == 0:
                variables = variables_of(state.params, state.batch_stats, self.summary.shapes)
                history.append(self._validated(variables, len(history) + 1))
                best = variables if schedule.best_epoch(history) == len(history) else best
        record = {"seconds": spent, "epochs": int(state.step) / per_epoch, "parameters": self.summary.parameters}
        described = self.config.model.to_dict(), self.train.classes, self.train.frame_length
        return Classifier(*described, self.config.data.normalize, best), record | {"history": history}
