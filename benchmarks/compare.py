"""Times amc_jax beside PyTorch and ONNX Runtime, interleaved, on the same weights and inputs."""

import argparse
import contextlib
import dataclasses
import fnmatch
import multiprocessing
import os
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from benchmarks.contenders import CLASSES, CONTENDERS, Case, reference, seconds

TURN_S = 0.25
SETTLE_S = 0.05  # Lets the last contender's threads stop spinning.
PREDICTED_SAMPLES = 2**18
ABLATIONS = ("raff_modules", "raff_depth", "raff_channels", "raff_branches", "rs_structure")


def cases() -> Iterator[Case]:
    from amc_jax.config.loading import load_config, read_config

    def both(name: str, spec: str, length: int, batch: int) -> Iterator[Case]:
        architecture = load_config(spec).model.to_dict()
        yield Case(f"{name}/train", "train", architecture, length, batch)
        yield Case(f"{name}/predict", "predict", architecture, length, PREDICTED_SAMPLES // length)

    for length in (2048, 1024, 128):
        yield from both(f"papers/raff{length}", "raff_rml24", length, 32)
        yield Case(f"papers/raff{length}/one_frame", "predict", load_config("raff_rml24").model.to_dict(), length, 1)
    yield from both("papers/rs", "rs_rml2016a", 128, 512)
    for name in ("awn", "mcldnn", "resnet"):
        yield from both(f"baselines/{name}", f"baselines/rml2016a:{name}", 128, 32)
    papers = [load_config(spec).model for spec in ("raff_rml24", "rs_rml2016a")]
    for name in ABLATIONS:
        for spec in (f"{name}:{variant}" for variant in read_config(name).variants):
            if load_config(spec).model not in papers:
                yield from both(f"ablations/{spec}", spec, *((128, 512) if name == "rs_structure" else (2048, 32)))


def serve(name: str, case: Case, state: dict[str, np.ndarray], pipe: Connection) -> None:
    """Sets a contender up, then times one turn for each request."""
    started = time.perf_counter()
    ready = CONTENDERS[name](case, state)
    ready.run()
    pipe.send((ready.answer, time.perf_counter() - started))
    while pipe.recv():
        times = [seconds(ready.run)]
        while sum(times) < TURN_S:
            times.append(seconds(ready.run))
        pipe.send(1e3 * np.median(times) / ready.repeats)
    # Linux's peak for this process alone; getrusage would include the parent's.
    pipe.send(int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024)


def floor_ms(case: Case) -> float:
    """The network's arithmetic at the rate of one large float32 product. A backward pass counts as two forward."""
    import jax

    from amc_jax.models import registry
    from amc_jax.models.summary import summarize

    x, product = jax.numpy.ones((2048, 2048)), jax.jit(lambda x: jax.numpy.dot(x, x, precision="highest"))
    macs_per_s = 2048**3 / min(seconds(lambda: product(x).block_until_ready()) for _ in range(4))
    macs = summarize(registry.build(case.architecture, CLASSES), case.length).macs
    return 1e3 * macs * case.frames * (3 if case.work == "train" else 1) / macs_per_s


def measure(case: Case, names: list[str], rounds: int) -> None:
    state = {k: v.numpy() for k, v in reference(case).state_dict().items() if "num_batches" not in k}
    context, pipes, answers, setup_s = multiprocessing.get_context("spawn"), {}, {}, {}
    with contextlib.ExitStack() as stack:
        for name in names:
            pipes[name], theirs = context.Pipe()
            (process := context.Process(target=serve, args=(name, case, state, theirs))).start()
            stack.callback(process.kill)
            theirs.close()
            answers[name], setup_s[name] = pipes[name].recv()
            tolerance = 1e-4 if case.dtype == "float32" else 5e-2
            np.testing.assert_allclose(answers[name], answers["amc_jax"], atol=tolerance, err_msg=name)

        def ask(name: str, more: bool) -> float:
            time.sleep(SETTLE_S)
            pipes[name].send(more)
            return pipes[name].recv()

        turns = np.array([[ask(name, True) for name in names] for _ in range(rounds)])
        memory_mb = {name: ask(name, False) for name in names}
    low, median, high = np.percentile(turns, (25, 50, 75), axis=0)
    floor = floor_ms(case)
    print(f"\n{case.name}: {case.frames} x {case.length}, {case.dtype}; floor {floor:.2f} ms")
    print(f"{'':<12}{'median ms':>10}{'quartiles':>20}{'/ ours':>8}{'/ floor':>8}{'peak MB':>9}{'set-up s':>9}")
    for i, name in enumerate(names):
        timing = f"{median[i]:>10.2f}{f'{low[i]:.2f} to {high[i]:.2f}':>20}{median[i] / median[0]:>8.2f}"
        print(f"{name:<12}{timing}{median[i] / floor:>8.1f}{memory_mb[name]:>9.0f}{setup_s[name]:>9.1f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["papers/*"], help="cases, such as 'papers/raff2048/*' or '*'")
    parser.add_argument("--peers", default=",".join(list(CONTENDERS)[1:]))
    parser.add_argument("--dtype", choices=("float32", "bfloat16"), default="float32")
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # The contenders share one GPU.
    for case in cases():
        if any(fnmatch.fnmatch(case.name, pattern) for pattern in args.patterns):
            has_onnx = (case.work, args.dtype) == ("predict", "float32")
            peers = [name for name in args.peers.split(",") if name != "onnxruntime" or has_onnx]
            measure(dataclasses.replace(case, dtype=args.dtype), ["amc_jax", *peers], args.rounds)


if __name__ == "__main__":
    main()
