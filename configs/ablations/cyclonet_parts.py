"""CycloNet without each of its branches, and without its priors."""

from ml_collections import ConfigDict

from amc_jax.config import presets
from amc_jax.config.defaults import base_config

PARTS = ("spectra", "symbols", "waveform", "priors")
VARIANTS = {"full": {}, **{f"no_{part}": {f"model.{part}": False} for part in PARTS}}


def get_config() -> ConfigDict:
    return base_config(presets.RML24, presets.CYCLONET_LONG)
