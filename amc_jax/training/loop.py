"""The training loop: steps, validation and checkpoints, epoch by epoch."""

import contextlib
import dataclasses
import functools
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from amc_jax.config.functions import has_own_rate
from amc_jax.datasets.dataset import Dataset
from amc_jax.errors import InputError, Interrupted
from amc_jax.inference.forward import Forward, Placed
from amc_jax.progress import Progress, log
from amc_jax.stopping import StopRequest
from amc_jax.training import cluster, memory, schedule
from amc_jax.training.checkpoints import Snapshot
from amc_jax.training.data import Batches
from amc_jax.training.pmapping import Steps
from amc_jax.training.step import Learner, Plan, variables_of
from amc_jax.training.validating import Validation


@dataclasses.dataclass
class Loop:
    """Advances `snapshot` until the run is finished. Every process of a job runs the same loop.

    Attributes:
      save: writes a checkpoint.
      record: receives each validated epoch's entry of the history.
    """

    config: ConfigDict
    learner: Learner
    forward: Forward
    batches: Batches
    validation: Validation
    snapshot: Snapshot
    stop: StopRequest
    save: Callable[[Snapshot], None]
    record: Callable[[dict[str, float]], None]
    _saved_at: float = dataclasses.field(default_factory=time.monotonic)

    def run(self) -> None:
        train, snapshot = self.config.train, self.snapshot
        while not schedule.is_finished(snapshot.history, train.epochs, train.patience):
            epoch = len(snapshot.history) + 1
            if snapshot.state.step < epoch * self.batches.steps_per_epoch:
                self._train(epoch)
            self._validate(epoch)
            self.record(snapshot.history[-1])
            self._checkpoint(force=True)

    @functools.cached_property
    def _steps(self) -> Steps:
        each = self.batches.batch_size // jax.device_count()
        return memory.fitted(self.learner, self.batches.train.frame_length, each)

    @contextlib.contextmanager
    def _timed(self, activity: str) -> Iterator[None]:
        started, seconds = time.monotonic(), self.snapshot.seconds
        yield
        seconds[activity] = seconds.get(activity, 0.0) + time.monotonic() - started

    def _learning_rates(self, steps: np.ndarray) -> np.ndarray:
        train = self.config.train
        total_steps = train.epochs * self.batches.steps_per_epoch
        return train.learning_rate * schedule.rate_factors(train.schedule, steps, total_steps, self.snapshot.history)

    def _diverged(self) -> InputError:
        return InputError(
            f"the loss or the weights became non-finite near step {self.snapshot.state.step}. The last good "
            "checkpoint, if there is one, is kept; lower train.learning_rate, or scale the data"
        )

    def _checkpoint(self, *, force: bool = False) -> None:
        """Saves when it is time or a signal came, and then honours the signal. All processes decide alike."""
        due = time.monotonic() - self._saved_at >= self.config.train.checkpoint_seconds
        signal_number, due = cluster.gather(np.array([self.stop.signal_number, due], np.int32)).max(0)
        if force or due or signal_number:
            with self._timed("checkpoints"):
                self.save(self.snapshot)
            self._saved_at = time.monotonic()
        if signal_number:
            message = f"Stopped and saved at step {self.snapshot.state.step}; the same command resumes."
            raise Interrupted(int(signal_number), message)

    def _train(self, epoch: int) -> None:
        snapshot, batch_size, per_epoch = self.snapshot, self.batches.batch_size, self.batches.steps_per_epoch
        label, total = f"epoch {epoch}/{self.config.train.epochs}", self.config.train.epochs * per_epoch * batch_size
        calls: Any = self.batches.rest_of_epoch(int(snapshot.state.step))
        with Progress(label, total, int(snapshot.state.step) * batch_size) as progress, contextlib.closing(calls):
            while (step := int(snapshot.state.step)) < epoch * per_epoch:
                with self._timed("waiting_for_data"):
                    steps, frames, labels = jax.block_until_ready(next(calls))
                rates = self._learning_rates(step + np.arange(self.batches.room)).astype(np.float32)
                plan = Plan(np.uint32(self.config.seed), np.int32(steps), rates)
                first = "_steps" not in vars(self)
                with self._timed("first_call" if first else "steps"):
                    state, scores = jax.device_get(self._steps(snapshot.state, plan, frames, labels))
                if not all(
                    np.isfinite(part).all() for part in (scores, state.params, state.batch_stats, state.adam_square)
                ):
                    raise self._diverged()
                if first:
                    log.info(f"Step {step + 1}: loss {scores[0, 0]:.4f}")
                    progress.restart_clock(steps * batch_size)
                snapshot.state = state
                for row in scores[:steps].tolist():  # One at a time, so that the sum does not depend on `room`.
                    snapshot.sums = [total + value for total, value in zip(snapshot.sums, row, strict=True)]
                progress.advance(steps * batch_size, f"loss {scores[:steps, 0].mean():.4f}")
                self._checkpoint()

    def _validate(self, epoch: int) -> None:
        snapshot, state = self.snapshot, self.snapshot.state
        placed = Placed(variables_of(state.params, state.batch_stats, self.learner.shapes))
        with self._timed("validation"):
            outputs = predict_shared(self.forward, placed, self.validation.frames, "validating", self.stop)
        if outputs is None:
            self._checkpoint()
        assert outputs is not None
        if not np.isfinite(outputs).all():
            raise self._diverged()
        loss, accuracy = self.validation.score(outputs)
        entry = {
            "epoch": epoch,
            "learning_rate": float(self._learning_rates(np.array([state.step - 1]))[0]),
            "train_loss": snapshot.sums[0] / self.batches.steps_per_epoch,
            "train_accuracy": snapshot.sums[1] / self.batches.steps_per_epoch,
            "validation_loss": loss,
            "validation_accuracy": accuracy,
        }
        if has_own_rate(self.config.train.optimizer):
            del entry["learning_rate"]
        snapshot.history.append(entry)
        snapshot.sums = [0.0, 0.0]
        if schedule.best_epoch(snapshot.history) == epoch:
            snapshot.best = state.params, state.batch_stats
        log.info(
            f"epoch {epoch}/{self.config.train.epochs}: training loss {entry['train_loss']:.4f}, validation loss "
            f"{entry['validation_loss']:.4f}, validation accuracy {entry['validation_accuracy']:.2%}"
        )


def predict_shared(
    forward: Forward, placed: Placed, dataset: Dataset, label: str, stop: StopRequest
) -> np.ndarray | None:
    """Every frame's logits, each computed by one process; None if any process was asked to stop."""
    shares = np.array_split(np.arange(len(dataset)), jax.process_count())
    own = np.zeros((len(shares[0]), forward.outputs), np.float32)
    done = 0
    for _, frames in dataset.blocks(label, shares[jax.process_index()]):
        if stop.signal_number:
            break
        own[done : done + len(frames)] = forward.logits(placed, frames)
        done += len(frames)
    if cluster.gather(np.array(stop.signal_number, np.int32)).any():
        return None
    return np.concatenate([part[: len(share)] for part, share in zip(cluster.gather(own), shares, strict=True)])
