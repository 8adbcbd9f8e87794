"""What amc_jax does to the process that it runs in: JAX's settings, the compilation cache, and the CPU lanes."""

import dataclasses

import jax
import numpy as np
import psutil
import pytest
from jax.experimental.compilation_cache import compilation_cache

from amc_jax import cli, runtime
from amc_jax._cpu import lanes
from amc_jax._cpu.xla import plain_forms
from amc_jax.models import registry, weights
from amc_jax.models.summary import summarize
from amc_jax.training.objectives import Supervised
from amc_jax.training.optimizers import AdamW, State
from amc_jax.training.pmapping import pmapped
from amc_jax.training.step import Learner, Plan
from tests.helpers import finish, start, tiny_flags

AS_A_LIBRARY = """
import json, sys, jax, numpy, amc_jax
model, config, data, workdir = sys.argv[1:]
before = dict(jax.config.values)
amc_jax.load(model).predict(numpy.ones((1, 2, 32)))
config = amc_jax.load_config(config, {"model.name": "knn", "data.path": data, "report": False})
amc_jax.train_and_evaluate(config, workdir)
print(json.dumps([name for name, value in jax.config.values.items() if before.get(name, value) != value]))
"""
FILLING_THE_CACHE = """
from amc_jax import runtime
runtime.COMPILED_BYTES = 20_000
runtime.reuse_compilations()
import jax
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
for size in range(1, 30):
    jax.jit(jax.lax.sin).lower(jax.ShapeDtypeStruct((size,), "float32")).compile()
"""


def test_the_library_leaves_its_hosts_settings_alone(trained, tones, tmp_path):
    cache = tmp_path / "cache"
    process = start(trained, "rs_rml2016c", tones, tmp_path / "run", program=AS_A_LIBRARY, AMC_JAX_CACHE=str(cache))
    assert finish(process).json() == [] and not cache.exists()


def test_the_cache_is_capped(tmp_path):
    assert (result := finish(start(program=FILLING_THE_CACHE, AMC_JAX_CACHE=str(tmp_path)))).status == 0, result.err
    sizes = [path.stat().st_size for path in tmp_path.glob("compiled/*-cache")]
    assert 1 < len(sizes) < 29 and sum(sizes) <= 20_000


@pytest.mark.parametrize(
    ("coordinator", "cached"), [(None, True), ("127.0.0.1:1", True), ("auto", False), ("node1:1234", False)]
)
def test_commands_use_the_cache_unless_they_span_hosts(monkeypatch, tmp_path, coordinator, cached):
    calls = []
    monkeypatch.setattr(runtime, "reuse_compilations", lambda: calls.append("cache"))
    monkeypatch.setattr(cli.train, "run", lambda _: calls.append("run"))  # Nothing is contacted.
    cli.main(["train", *tiny_flags("", tmp_path), *([f"--coordinator={coordinator}"] if coordinator else [])])
    assert calls == ["cache"] * cached + ["run"]


def test_a_lane_is_one_thread_whatever_the_cores(monkeypatch):
    """Fails if JAX stops reading the variable that sizes a client's pool."""

    def threads_of_a_client(size):
        before = {thread.id for thread in psutil.Process().threads()}
        with monkeypatch.context() as patch:
            patch.setattr(lanes, "_THREADS", size)
            devices.append(lanes._device.__wrapped__(0))
        return len({thread.id for thread in psutil.Process().threads()} - before)

    devices = []
    assert threads_of_a_client(9) >= threads_of_a_client(lanes._THREADS) + 8
    assert devices[0].client is not jax.devices()[0].client


@pytest.fixture
def use_cache():
    def use(folder, min_seconds=0):
        compilation_cache.reset_cache()
        jax.config.update("jax_compilation_cache_dir", folder)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", min_seconds)

    before = jax.config.jax_compilation_cache_dir, jax.config.jax_persistent_cache_min_compile_time_secs
    yield use
    use(*before)


def check_on_three_lanes(also=lambda x: None):
    program = lanes.Program(lambda w, x: (also(x), jax.numpy.tanh(x @ w))[1], also)
    x = np.float32([[1, 2], [3, -4]])
    for device in map(lanes._device, range(3)):
        result = program(device, "key", jax.device_put(x / 8, device), x)
        assert result.device is device
        np.testing.assert_allclose(result, np.tanh(x @ x / 8), rtol=1e-6)


def test_without_a_cache_lanes_share_one_compilation(monkeypatch, use_cache):
    compiled, seen, compile_ = [], [], jax.stages.Lowered.compile
    monkeypatch.setattr(jax.stages.Lowered, "compile", lambda self: compiled.append(self) or compile_(self))
    use_cache(None)
    check_on_three_lanes()
    assert len(compiled) == 1
    check_on_three_lanes(lambda x: jax.debug.callback(seen.append, x))
    assert len(seen) == 3


def test_lanes_run_what_the_cache_holds(use_cache, tmp_path):
    use_cache(str(tmp_path))
    for _ in ("compiled", "fetched"):
        check_on_three_lanes()
    assert len(list(tmp_path.glob("*lambda*-cache"))) == 1


@pytest.mark.parametrize("kept", [False, True])
def test_a_team_of_cores_takes_the_steps_of_one_device(monkeypatch, tmp_path, kept):
    """With batch statistics, dropout and mixup, each of which spans the batch."""
    monkeypatch.setattr(runtime, "traces_dir", tmp_path if kept else None)
    model = registry.build({"name": "residual_se", "filters": (8,), "kernels": (3,), "hidden": ()}, 2)
    variables, rng = weights.initialize(model, 0, 16), np.random.default_rng(0)
    learner = Learner(model, summarize(model, 16).shapes, objective=Supervised(mixup=0.4), optimizer=AdamW(0, 1e-2))
    batches = rng.normal(size=(1, 3, 8, 2, 16)).astype(np.float32), rng.integers(2, size=(1, 3, 8), dtype=np.int32)
    plan, results, devices = Plan(np.uint32(0), np.int32(3), np.full(3, 0.01, np.float32)), [], []
    for size in (1, 2):
        monkeypatch.setattr(lanes, "team_size", lambda *_, size=size: size)
        results.append(pmapped(learner, 16, 8)(State.start(variables), plan, *batches))
        devices.append(len(results[-1][0].params.devices()))
    own = dataclasses.replace(learner, objective=Supervised(lambda logits, _: logits.var()))
    assert len(pmapped(own, 16, 8)(State.start(variables), plan, *batches)[0].params.devices()) == 1
    assert devices == [1, 2] and any(tmp_path.iterdir()) == kept
    for alone, shared in zip(*map(jax.tree.leaves, results), strict=True):
        np.testing.assert_allclose(shared, alone, atol=1e-5)


def test_a_team_divides_the_batch_and_repays_its_weights(monkeypatch):
    monkeypatch.setattr(runtime, "core_count", lambda: 6)
    assert [lanes.team_size(batch, 10**7, 10**5) for batch in (8, 32, 37, 50, 600)] == [1, 4, 1, 5, 6]
    assert lanes.team_size(32, 10**7, 10**7) == 1


def test_bfloat16_is_used_on_accelerators_and_not_on_a_cpu():
    model = registry.build({"name": "raff_amacnet", "widths": (4,), "branches": 2}, 2)
    variables = weights.initialize(model, 0, 16)
    frames = np.random.default_rng(0).normal(size=(8, 2, 16)).astype(np.float32)

    def loss(dtype):
        learner = Learner(model, variables, dtype=dtype)
        return float(jax.jit(learner.gradients)(State.start(variables), 0, frames, np.arange(8) % 2)[2][0])

    assert loss("bfloat16") == (exact := loss("float32"))
    with plain_forms():
        assert 1e-6 < abs(loss("bfloat16") - exact) < 0.05
