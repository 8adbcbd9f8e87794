"""The routes that `compare` times. Each is set up in a process of its own, with its best settings."""

import dataclasses
import functools
import os
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np

CLASSES = 11
# A peer predicts at whichever of these batch sizes suits it best.
PEER_BATCH_SAMPLES = {"cpu": (2**14, 2**16, 2**18), "cuda": (2**19, 2**21)}
_TRIALS = 4


@dataclasses.dataclass(frozen=True)
class Case:
    """`frames` is the batch of a training step, or the number of frames to predict."""

    name: str
    work: str  # "train" or "predict"
    architecture: dict[str, Any]
    length: int
    frames: int
    dtype: str = "float32"

    def inputs(self) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(0)
        return rng.standard_normal((self.frames, 2, self.length), np.float32), rng.integers(CLASSES, size=self.frames)


@dataclasses.dataclass(frozen=True)
class Ready:
    """`run` does `repeats` units of work and waits for them; `answer` must agree between contenders.

    `alternatives` are other ways to do the same work. The fastest is chosen once the machine is quiet.
    """

    run: Callable[[], object]
    answer: np.ndarray
    repeats: int = 1
    alternatives: tuple[Callable[[], object], ...] = ()

    def at_its_best(self) -> Self:
        runs = (self.run, *self.alternatives)
        times = [[seconds(run, turn_clock()) for run in runs] for _ in range(_TRIALS if self.alternatives else 1)]
        return dataclasses.replace(self, run=runs[np.min(times, axis=0).argmin()], alternatives=())


def seconds(run: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    started = clock()
    run()
    return clock() - started


def turn_clock() -> Callable[[], float]:
    """On one core, processor time is the wall time less what other programs took."""
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    on_gpu = (torch and torch.cuda.is_available()) or (jax and jax.default_backend() != "cpu")
    return time.process_time if os.process_cpu_count() == 1 and not on_gpu else time.perf_counter


def _has_dropout(case: Case) -> bool:
    return bool(case.architecture.get("dropout"))


def amc_jax(case: Case, state: dict[str, np.ndarray]) -> Ready:
    """Training as the command line does it; prediction as a library call, with the default allocator."""
    from amc_jax import runtime

    if case.work == "train":
        runtime.keep_freed_memory()
    import jax

    from amc_jax.inference.classifier import Classifier
    from amc_jax.models import registry, weights
    from amc_jax.models.summary import summarize
    from amc_jax.training.network_run import steps_per_call
    from amc_jax.training.pmapping import pmapped
    from amc_jax.training.step import Learner, Plan, State

    runtime.reuse_compilations()
    model, (frames, labels) = registry.build(case.architecture, CLASSES), case.inputs()
    summary = summarize(model, case.length)
    variables = weights.from_state_dict(state, summary.shapes, "the reference")
    classifier = Classifier(case.architecture, tuple("ABCDEFGHIJK"), case.length, "none", variables, case.dtype)
    if case.work == "predict":
        return Ready(lambda: classifier.predict(frames), classifier.predict(frames))

    room = steps_per_call(summary.macs, case.frames, case.length)
    steps = pmapped(Learner(model, summary.shapes, "none", dtype=case.dtype), case.length, case.frames)
    plan = Plan(np.uint32(0), np.int32(room), np.full(room, 1e-3, np.float32))
    batches = [np.stack([x] * room)[None] for x in (frames, labels.astype(np.int32))]
    batches[0] = jax.pmap(lambda x: x)(batches[0])  # On the device, as the peers' frames and those of a real run are.
    start = State.start(variables)

    def run() -> np.ndarray:
        return jax.device_get(steps(start, plan, *batches))[1][0, 0]

    return Ready(run, classifier.predict(frames[:1]) if _has_dropout(case) else run(), room)


def torch_device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def torch_loss(model: Any, frames: Any, labels: Any) -> Any:
    import torch

    logits, penalty = model.logits_and_penalty(frames) if hasattr(model, "logits_and_penalty") else (model(frames), 0)
    return torch.nn.functional.cross_entropy(logits, labels) + penalty


def state_of(model: Any) -> dict[str, np.ndarray]:
    return {k: v.cpu().numpy().copy() for k, v in model.state_dict().items() if "num_batches" not in k}


def reference(case: Case, state: dict[str, np.ndarray] | None = None) -> Any:
    import torch

    from third_party import torch_reference

    torch.manual_seed(0)
    torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False
    model = torch_reference.build(num_classes=CLASSES, frame_length=case.length, **case.architecture)
    if state:
        model.load_state_dict({name: torch.from_numpy(value) for name, value in state.items()}, strict=False)
    return model.eval()


def _at_each_batch_size(case: Case, predict: Callable[[list[np.ndarray]], np.ndarray]) -> Ready:
    frames = case.inputs()[0]
    sizes = {min(samples // case.length, case.frames) for samples in PEER_BATCH_SAMPLES[torch_device()]}
    runs = [functools.partial(predict, [frames[i : i + size] for i in range(0, len(frames), size)]) for size in sizes]
    answers = [run() for run in runs]
    return Ready(runs[0], answers[0], alternatives=tuple(runs[1:]))


def _captured(step: Callable[[], Any]) -> tuple[Callable[[], Any], float]:
    """A whole training step, optimiser included, as one CUDA graph; and the loss of the first step."""
    import torch

    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        losses = [step().item() for _ in range(3)]
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        loss = step()

    def replay() -> Any:
        graph.replay()
        return loss

    replay.captured = step  # The graph uses the memory of its model, optimiser and inputs.
    return replay, losses[0]


def _pytorch(
    case: Case, state: dict[str, np.ndarray], *, tuned: bool = True, compiled: bool = False, captured: bool = False
) -> Ready:
    if tuned:
        from amc_jax.runtime import keep_freed_memory

        keep_freed_memory()
    import torch

    device = torch_device()
    model = reference(case, state).to(device)
    if tuned:
        model = model.to(memory_format=torch.channels_last)
    autocast = torch.autocast(device, torch.bfloat16, enabled=case.dtype == "bfloat16", cache_enabled=not captured)
    graphs = compiled and device == "cuda" and not captured
    options = {"triton.cudagraphs": graphs, "freezing": case.work == "predict"}
    optimise = (lambda f: torch.compile(f, dynamic=False, options=options)) if compiled else lambda f: f
    begin = torch.compiler.cudagraph_mark_step_begin if graphs else lambda: None

    def predict(network: Any, batches: list[np.ndarray]) -> np.ndarray:
        probabilities = []
        with torch.no_grad(), autocast:
            for batch in batches:
                begin()
                probabilities.append(network(torch.from_numpy(batch).to(device, non_blocking=True)).float().softmax(1))
        return torch.cat(probabilities).cpu().numpy()

    if case.work == "predict":
        return _at_each_batch_size(case, functools.partial(predict, optimise(model)))

    before = predict(model, [case.inputs()[0][:1]])
    frames, labels = (torch.from_numpy(x).to(device) for x in case.inputs())
    optimizer = torch.optim.Adam(model.train().parameters(), 1e-3, fused=tuned or None, capturable=captured)
    objective = optimise(torch_loss)

    def step() -> Any:
        begin()
        optimizer.zero_grad()
        with autocast:
            loss = objective(model, frames, labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    advance, first_loss = _captured(step) if captured else (step, step().item())
    repeats = 1 if device == "cpu" else 64  # A GPU is waited for as seldom as ours is.

    def run() -> float:
        for _ in range(repeats - 1):
            advance()
        return advance().item()

    return Ready(run, before if _has_dropout(case) else np.array(first_loss), repeats)


def onnx_runtime(case: Case, state: dict[str, np.ndarray]) -> Ready:
    import onnxruntime
    import torch

    model, exported = torch.nn.Sequential(reference(case, state), torch.nn.Softmax(1)).eval(), {}
    providers = [
        p for p in ("CUDAExecutionProvider", "CPUExecutionProvider") if p in onnxruntime.get_available_providers()
    ]

    def predict_batch(batch: np.ndarray) -> np.ndarray:
        if len(batch) not in exported:  # Static shapes let it optimise further.
            with warnings.catch_warnings(action="ignore"):
                graph = torch.onnx.export(model, (torch.from_numpy(batch),), input_names=["x"], verbose=False)
            exported[len(batch)] = onnxruntime.InferenceSession(graph.model_proto.SerializeToString(), None, providers)
        return exported[len(batch)].run(None, {"x": batch})[0]

    return _at_each_batch_size(case, lambda batches: np.concatenate([predict_batch(batch) for batch in batches]))


CONTENDERS: dict[str, Callable[[Case, dict[str, np.ndarray]], Ready]] = {
    "amc_jax": amc_jax,
    "eager": functools.partial(_pytorch, tuned=False),
    "eager_tuned": _pytorch,
    "compile": functools.partial(_pytorch, compiled=True),
    "compile_graph": functools.partial(_pytorch, compiled=True, captured=True),
    "onnxruntime": onnx_runtime,
}


def enters(name: str, case: Case, device: str) -> bool:
    """Whether a contender has a route for the case."""
    if name == "compile_graph":
        return (case.work, device) == ("train", "cuda")
    return name != "onnxruntime" or (case.work, case.dtype) == ("predict", "float32")
