"""Traced programs are kept between commands, and never stand in for other code."""

import dataclasses
import itertools
import time

import jax
import numpy as np
import pytest

from amc_jax import runtime, traces
from amc_jax.models.baselines.gru2 import GRU2
from amc_jax.training.objectives import Supervised
from tests.helpers import assert_same_run, tiny_flags


@pytest.fixture
def folder(monkeypatch, tmp_path):
    monkeypatch.setenv("AMC_JAX_CACHE", str(tmp_path))
    monkeypatch.setattr(runtime, "traces_dir", tmp_path / "traced")
    return runtime.traces_dir


def scaled(factor, recipe, size=2):
    """A program whose factor is left out of its recipe, so that the answer shows which trace ran."""
    return float(jax.jit(traces.remembered(lambda x: factor * x, recipe))(np.ones(size, np.float32))[0])


def test_a_trace_serves_only_its_own_recipe_shapes_settings_and_source(folder, monkeypatch):
    factors = itertools.count(3)
    assert scaled(1, GRU2(2)) == scaled(2, GRU2(2)) == 1
    for recipe, size in ((GRU2(3), 2), (GRU2(2), 5), (Supervised(), 2), (Supervised(mixup=0.1), 2)):
        assert scaled(factor := next(factors), recipe, size) == scaled(0, recipe, size) == factor
    with jax.default_matmul_precision("bfloat16"):
        assert scaled(20, GRU2(2)) == 20
    monkeypatch.setattr(traces, "_code", lambda: "edited")
    assert scaled(21, GRU2(2)) == 21


class Mine(GRU2):
    pass


@pytest.mark.parametrize("recipe", [Mine(2), dataclasses.replace(Supervised(), loss=lambda *_: 0), np.ones(2)])
def test_a_users_code_is_traced_afresh(folder, recipe):
    assert [scaled(1, recipe), scaled(2, recipe)] == [1, 2] and not folder.exists()


def test_nothing_is_kept_of_source_that_was_edited_after_it_was_loaded(folder, monkeypatch):
    monkeypatch.setattr(traces, "_code", traces._code.__wrapped__)
    monkeypatch.setattr(runtime, "LOADED_AT", 0.0)
    assert not traces.is_kept("recipe")
    monkeypatch.setattr(runtime, "LOADED_AT", time.time())
    assert traces.is_kept("recipe")


def test_a_damaged_trace_is_replaced_and_old_ones_are_dropped(folder, monkeypatch):
    scaled(1, "recipe")
    (path,) = folder.iterdir()
    path.write_bytes(path.read_bytes()[:-1])
    assert scaled(2, "recipe") == scaled(3, "recipe") == 2
    monkeypatch.setattr(traces, "KEPT", 2)
    for number in range(4):
        traces.stored(lambda: b"data", number)
    assert len(list(folder.iterdir())) == 2


def test_a_run_from_kept_traces_is_the_same_run(folder, command, tones, trained, tmp_path):
    for name in ("first", "second"):
        assert command("train", *tiny_flags(tones, tmp_path / name)).status == 0
        assert_same_run(trained, tmp_path / name)
    assert len(list(folder.iterdir())) >= 3


def test_a_users_config_could_patch_the_package_so_it_keeps_none(folder, command, tmp_path):
    (config := tmp_path / "mine.py").write_text("from amc_jax.config.defaults import base_config as get_config\n")
    assert command("describe", f"--config={config}", "--config.model.name=ann").status == 0
    assert not traces.is_kept("recipe")
