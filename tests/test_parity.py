"""Our networks against the independent PyTorch versions in third_party/."""

import contextlib
import dataclasses
import functools
import json

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import amc_jax
from amc_jax._cpu import lanes
from amc_jax._cpu.feature_map import FeatureMap
from amc_jax.config import loading
from amc_jax.inference.classifier import Classifier
from amc_jax.interop.pytorch import CONVERTIBLE
from amc_jax.layers import recurrent
from amc_jax.models import registry, weights
from amc_jax.models.summary import summarize
from amc_jax.training.step import Learner, State, variables_of
from benchmarks import contenders, parity
from benchmarks.contenders import state_of
from third_party import torch_reference

CLASSES = 11
# Compiling takes most of these tests' time, and optimising changes no value that they check.
quick_jit = functools.partial(jax.jit, compiler_options={"xla_backend_optimization_level": 0})


def shipped_architectures():
    """Every distinct architecture with a PyTorch version that a config or variant selects."""
    found = {}
    for name in loading.shipped_names():
        for variant in ("", *loading.read_config(name).variants):
            model = amc_jax.load_config(f"{name}:{variant}").model.to_dict()
            if model["name"] in CONVERTIBLE:
                found.setdefault(json.dumps(model, sort_keys=True), pytest.param(model, id=f"{name}:{variant}"))
    return list(found.values())


def make_pair(architecture, length, dtype):
    """Both networks, with the same random weights and non-trivial batch statistics."""
    torch.manual_seed(0)
    reference = torch_reference.build(num_classes=CLASSES, frame_length=length, **architecture)
    parity.randomize_norms(reference)
    model = registry.build(architecture, CLASSES)
    variables = weights.from_state_dict(state_of(reference), summarize(model, length).shapes, "the reference")
    return model, jax.tree.map(lambda x: x.astype(dtype), variables), reference.to(getattr(torch, dtype))


def batch(length, dtype, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(6, 2, length)).astype(dtype), rng.integers(CLASSES, size=6)


def torch_loss(reference, frames, labels):
    return contenders.torch_loss(reference, torch.from_numpy(frames), torch.from_numpy(labels))


def assert_close(ours, expected, tolerance):
    assert ours.keys() == expected.keys()
    for name in ours:
        np.testing.assert_allclose(ours[name], expected[name], atol=tolerance, rtol=0, err_msg=name)


def test_every_reference_is_convertible():
    assert set(CONVERTIBLE) == torch_reference.MODELS.keys() >= parity.CASES.keys()


@pytest.mark.parametrize(
    "architecture",
    [
        *shipped_architectures(),
        pytest.param(
            {"name": "residual_se", "filters": (16, 8), "pool": (2, 2), "final_pool": "max", "se_gate": "sigmoid"},
            id="other_rs_readings",
        ),
    ],
)
def test_every_block_and_the_logits_in_float32(architecture):
    length = 75 if architecture["name"] == "raff_amacnet" else 128
    model, variables, reference = make_pair(architecture, length, "float32")
    frames, _ = batch(length, "float32")
    blocks = [name for name, _ in reference.named_modules() if name == "stem" or name.rpartition(".")[0] == "blocks"]
    blocks, expected = [] if architecture["name"] not in ("raff_amacnet", "residual_se") else blocks, {}
    for name in blocks:
        reference.get_submodule(name).register_forward_hook(
            lambda _, __, y, name=name: expected.update({name: y.numpy()})
        )
    with torch.no_grad():
        expected["logits"] = reference.eval()(torch.from_numpy(frames)).numpy()

    def apply(variables, frames):
        logits, state = model.apply(variables, frames, train=False, capture_intermediates=True)
        outputs = {name: state["intermediates"][name]["__call__"][0] for name in blocks}
        as_torch = {
            k: y.array().swapaxes(1, 2) if isinstance(y, FeatureMap) else y.transpose(0, 3, 2, 1)
            for k, y in outputs.items()
        }
        return as_torch | {"logits": logits}

    with jax.default_matmul_precision("highest"):
        assert_close(quick_jit(apply)(variables, frames), expected, 1e-5)


@pytest.mark.parametrize("name", ["raff_amacnet", "residual_se", "awn", "mcldnn", "resnet", "cnn4", "gru2"])
def test_predict_in_several_batches(name):
    """`predict` has forms of its own for whole batches."""
    _, variables, reference = make_pair({"name": name}, 128, "float32")
    frames = np.random.default_rng(0).normal(size=(270 if name == "resnet" else 70, 2, 128)).astype(np.float32)
    with torch.no_grad():
        expected = reference.eval()(torch.from_numpy(frames)).numpy()
    for _ in ("compiled", "from the compilation cache"):
        logits = Classifier({"name": name}, tuple("ABCDEFGHIJK"), 128, "none", variables).logits(frames)
        np.testing.assert_allclose(logits, expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("architecture", "length"),
    [
        ({"name": "raff_amacnet"}, 75),
        ({"name": "raff_amacnet", "widths": (10,), "branches": 2, "mfs": False, "eca": False, "aff": False}, 32),
        ({"name": "residual_se", "dropout": 0.0}, 128),
        ({"name": "awn", "dropout": 0.0, "levels": 2}, 32),
        ({"name": "mcldnn", "dropout": 0.0}, 16),
        ({"name": "resnet"}, 64),
    ],
    ids=lambda value: value["name"] if isinstance(value, dict) else None,
)
def test_loss_gradients_and_batch_statistics_in_float64(architecture, length):
    model, variables, reference = make_pair(architecture, length, "float64")
    frames, labels = batch(length, "float64")
    loss = torch_loss(reference.train(), frames, labels)
    loss.backward()
    expected = state_of(reference) | {name: p.grad.numpy() for name, p in reference.named_parameters()}
    learner = Learner(model, variables, normalize="none", dtype="float64")
    with jax.enable_x64():
        gradient, statistics, scores = jax.device_get(
            quick_jit(learner.gradients)(State.start(variables), 0, frames, labels)
        )
    assert scores[0] == pytest.approx(loss.item(), abs=1e-8)
    assert_close(weights.to_state_dict(variables_of(gradient, statistics, variables)), expected, 1e-8)


@pytest.mark.parametrize("name", parity.CASES)
def test_whole_networks_in_their_accelerator_form(monkeypatch, name):
    """By the check that `make accelerator` runs."""
    smaller = {"raff_amacnet": {"widths": (12, 12)}, "residual_se": {"filters": (32, 32)}}.get(name, {})
    case = dataclasses.replace(parity.CASES[name], length=32, architecture=parity.CASES[name].architecture | smaller)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(lanes, "borrow", lambda: contextlib.nullcontext(jax.devices()[0]))
    monkeypatch.setattr(jax, "jit", lambda f, **_: quick_jit(f))
    state = parity.random_state(case)
    errors = parity.errors(parity.amc_jax(case, state), parity.pytorch(case, state, "float64"))
    assert all(errors[part] < limit / 10 for part, limit in parity.TOLERANCES.items()), errors


@pytest.mark.parametrize(
    "architecture", [{"name": "raff_amacnet"}, {"name": "residual_se", "dropout": 0.0}], ids=["raff", "rs"]
)
def test_twenty_adam_steps_in_float64(architecture):
    model, variables, reference = make_pair(architecture, 32, "float64")
    optimizer, state = torch.optim.Adam(reference.parameters(), lr=1e-3), State.start(variables)
    step = quick_jit(Learner(model, variables, normalize="none", dtype="float64").step)
    for i in range(20):
        frames, labels = batch(32, "float64", seed=i)
        optimizer.zero_grad()
        (loss := torch_loss(reference, frames, labels)).backward()
        optimizer.step()
        with jax.enable_x64():
            state, scores = jax.device_get(step(state, 0, 1e-3, frames, labels))
        assert scores[0] == pytest.approx(loss.item(), abs=1e-8)
    assert_close(
        weights.to_state_dict(variables_of(state.params, state.batch_stats, variables)), state_of(reference), 1e-8
    )


@pytest.mark.parametrize("name", ["LSTM", "GRU"])
def test_recurrent_layers(name):
    reference = getattr(torch.nn, name)(3, 5, batch_first=True)
    x = np.random.default_rng(0).normal(size=(2, 9, 3)).astype(np.float32)
    layer: nn.Module = getattr(recurrent, name)(5)
    ours = layer.apply({"params": state_of(reference)}, jnp.asarray(x))
    np.testing.assert_allclose(ours, reference(torch.from_numpy(x))[0].detach(), atol=1e-6)
