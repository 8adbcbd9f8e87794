"""The shipped model. `make model` simulates its training set, names that file in data.path, and packs the result."""

from ml_collections import ConfigDict

from amc_jax.config import presets
from amc_jax.config.defaults import base_config


def get_config() -> ConfigDict:
    return base_config(
        presets.CYCLONET,
        {
            "simulation.frame_length": 1024,
            "data.validation_fraction": 0.03,
            "data.test_fraction": 0.03,
            "model.widths": (32, 48, 64, 64),
            "model.strides": (2, 2, 2, 2),
            "model.hidden": 112,
            "train.epochs": 10,
            "train.weight_decay": 0.02,
        },
    )
