"""CycloNet on RadioML 2016.04C. Without data.path, on a simulation of it."""

from ml_collections import ConfigDict

from amc_jax.config import presets
from amc_jax.config.defaults import base_config


def get_config() -> ConfigDict:
    return base_config(presets.RML2016C, presets.CYCLONET_SHORT)
