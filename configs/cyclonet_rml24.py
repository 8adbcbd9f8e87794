"""CycloNet on the 11 satellite classes of RML24. Without data.path, on a simulation of it."""

from ml_collections import ConfigDict

from amc_jax.config import presets
from amc_jax.config.defaults import base_config


def get_config() -> ConfigDict:
    return base_config(presets.RML24, presets.CYCLONET_LONG)
