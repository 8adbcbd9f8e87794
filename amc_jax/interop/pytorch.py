"""PyTorch state dicts. Our variables already have their names and shapes, so no tensor is rearranged."""

import collections
import hashlib
import json
import pickle
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from amc_jax import class_names, files
from amc_jax.config.presets import BASELINES, LEADERS
from amc_jax.errors import InputError
from amc_jax.inference.classifier import Classifier
from amc_jax.models.weights import to_state_dict

CONVERTIBLE = ("raff_amacnet", "residual_se", *BASELINES, *LEADERS)  # Those in third_party/.
_WRAPPER_PREFIXES = ("module.", "_orig_mod.", "model.")  # DataParallel, torch.compile, Lightning.
_USUAL_KEYS = ("state_dict", "model_state_dict", "model")
_AWN_2016 = ("16QAM", "64QAM", "8PSK", "WBFM", "BPSK", "CPFSK", "AM-DSB", "GFSK", "PAM4", "QPSK", "AM-SSB")
# The AWN authors' 2016.10a_AWN.pkl and 2018.01a_AWN.pkl, by the digest of their tensors.
_PUBLISHED = {"1b72d972f1a86db9": _AWN_2016, "71e6e47efdbdf6a0": class_names.RADIOML_2018}


def _torch() -> Any:
    try:
        import torch
    except ImportError:
        raise InputError("converting needs PyTorch: install the `torch` extra") from None
    return torch


def check_convertible(name: str) -> None:
    if name not in CONVERTIBLE:
        raise InputError(f"{name} has no PyTorch version; these convert: {', '.join(CONVERTIBLE)}")


def _find_state_dict(checkpoint: Any, path: Path) -> Mapping[str, Any]:
    def candidates(value: Any, trail: tuple[str, ...]) -> dict[tuple[str, ...], Any]:
        if not isinstance(value, Mapping) or len(trail) > 3:
            return {}
        tensors = [key for key, item in value.items() if isinstance(item, _torch().Tensor)]
        if any(isinstance(key, str) and key.endswith(".weight") for key in tensors):
            return {trail: value}
        return {k: v for key, item in value.items() for k, v in candidates(item, (*trail, str(key))).items()}

    found = candidates(checkpoint, ())
    usual = [trail for trail in found if trail and trail[-1] in _USUAL_KEYS]
    if len(found) != 1 and len(usual) != 1:
        places = ", ".join("/".join(trail) for trail in found)
        raise InputError(
            f"{path} holds several state dicts ({places}); save one alone" if found else f"{path} holds no state dict"
        )
    return found[(usual or list(found))[0]]


def read_state_dict(path: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """A checkpoint's tensors under bare names, and the classes and scaling if `write_state_dict` made it."""
    torch = _torch()
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        with warnings.catch_warnings(action="ignore"):
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path} is not plain weights, and loading more could run code; save model.state_dict()"
        ) from error
    except Exception as error:
        raise InputError(f"{path} is truncated, or is not a PyTorch checkpoint ({error!r:.80})") from error
    tensors = _find_state_dict(checkpoint, path)
    notes = json.loads(getattr(tensors, "_metadata", {}).get("amc_jax", {}).get("notes", "{}"))
    state = {
        name: value.detach().to(torch.float32).numpy()
        for name, value in tensors.items()
        if isinstance(value, torch.Tensor) and not name.endswith("num_batches_tracked")
    }
    while prefix := next((p for p in _WRAPPER_PREFIXES if all(name.startswith(p) for name in state)), None):
        state = {name.removeprefix(prefix): value for name, value in state.items()}
    return state, notes


def _digest(state: Mapping[str, np.ndarray]) -> str:
    return hashlib.sha256(b"".join(state[name].astype("<f4").tobytes() for name in sorted(state))).hexdigest()[:16]


def published_conventions(state: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """The classes and scaling of weights whose authors published them; nothing for any others."""
    classes = _PUBLISHED.get(_digest(state))
    return {"classes": classes, "normalize": "none"} if classes else {}


def check_architecture(notes: Mapping[str, Any], architecture: Mapping[str, Any], source: str) -> None:
    """Refuses settings other than those noted, since some change the network and not the shapes of its weights."""
    given = json.loads(json.dumps(architecture))
    for name, value in notes.get("architecture", {}).items():
        if name != "dropout" and given.get(name, value) != value:
            raise InputError(f"{source} was written with model.{name}={value}, and the config has {given[name]}")


def write_state_dict(classifier: Classifier, path: Path) -> None:
    """Saves a bare state dict, which `load_state_dict` takes as it is."""
    check_convertible(classifier.architecture["name"])
    torch = _torch()
    state: Any = collections.OrderedDict()
    for name, value in to_state_dict(classifier.variables).items():
        state[name] = torch.tensor(value)
        if name.endswith("running_var"):
            state[name.replace("running_var", "num_batches_tracked")] = torch.tensor(0)
    notes = {name: getattr(classifier, name) for name in ("classes", "normalize", "frame_length", "architecture")}
    state._metadata = {"amc_jax": {"notes": json.dumps(notes)}}  # PyTorch carries this along and ignores it.
    with files.atomic_path(path) as partial:
        torch.save(state, partial)
