"""CycloNet without each of its branches."""

from ml_collections import ConfigDict

from amc_jax.config import presets
from amc_jax.config.defaults import base_config

VARIANTS = {"full": {}, **{f"no_{part}": {f"model.{part}": False} for part in ("spectra", "symbols", "waveform")}}


def get_config() -> ConfigDict:
    return base_config(presets.RML24, presets.CYCLONET)
