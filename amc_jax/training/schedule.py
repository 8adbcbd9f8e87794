"""The learning rate, the best epoch and early stopping, as pure functions of the step and the history."""

from collections.abc import Mapping, Sequence

import numpy as np

History = Sequence[Mapping[str, float]]
WARMUP_STEPS = 100
PLATEAU_EPOCHS = 3


def best_epoch(history: History) -> int:
    """The epoch, counted from one, of the best validation accuracy; of equals, the lowest loss."""
    return int(max(history, key=lambda h: (h["validation_accuracy"], -h["validation_loss"]))["epoch"])


def best_validation(history: History) -> dict[str, float]:
    best = history[best_epoch(history) - 1]
    return {name: best[name] for name in ("validation_accuracy", "validation_loss")}


def is_finished(history: History, epochs: int, patience: int) -> bool:
    return len(history) >= epochs or (bool(history) and 0 < patience <= len(history) - best_epoch(history))


def rate_factors(schedule: str, steps: np.ndarray, total_steps: int, history: History) -> np.ndarray:
    """The learning rate at each step, as a fraction of its peak."""
    if schedule == "cosine":
        warmup = max(min(WARMUP_STEPS, total_steps // 10), 1)
        # Optax's schedules run in JAX, where they cost every command 0.6 s of compiling.
        return np.minimum((steps + 1) / warmup, 1) * (1 + np.cos(np.pi * np.minimum(steps / total_steps, 1))) / 2
    # Optax's reduce_on_plateau has a state that checkpoints would have to hold; the history already tells it.
    halvings, lowest, stale = 0, np.inf, 0
    for epoch in history if schedule == "plateau" else ():
        stale = 0 if epoch["validation_loss"] < lowest else stale + 1
        lowest = min(lowest, epoch["validation_loss"])
        halvings += stale > 0 and stale % PLATEAU_EPOCHS == 0
    return np.full(len(steps), 0.5**halvings)
