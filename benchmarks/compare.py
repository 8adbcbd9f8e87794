"""Times amc_jax beside PyTorch and ONNX Runtime, interleaved, on the same weights and inputs."""

import argparse
import contextlib
import dataclasses
import fnmatch
import os
import sys
import time
from collections.abc import Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.contenders import (
    CLASSES,
    CONTENDERS,
    Case,
    Ready,
    enters,
    reference,
    seconds,
    state_of,
    torch_device,
    turn_clock,
)
from benchmarks.workers import Worker, recording_errors, until

TURN_S = 0.25
SETTLE_S = 0.05  # Lets the last contender's threads stop spinning.
TURN_LIMIT_S = 120
TOLERANCES = {"float32": 1e-4, "bfloat16": 5e-2}
PREDICTED_SAMPLES = {"cpu": 2**18, "cuda": 2**22}
ABLATIONS = ("raff_modules", "raff_depth", "raff_channels", "raff_branches", "rs_structure")


def cases(device: str) -> Iterator[Case]:
    from amc_jax.config.loading import load_config, read_config
    from amc_jax.config.presets import BASELINES, LEADERS

    def both(name: str, spec: str, length: int, batch: int) -> Iterator[Case]:
        architecture = load_config(spec).model.to_dict()
        yield Case(f"{name}/train", "train", architecture, length, batch)
        yield Case(f"{name}/predict", "predict", architecture, length, PREDICTED_SAMPLES[device] // length)

    for length in (2048, 1024, 128):
        yield from both(f"papers/raff{length}", "raff_rml24", length, 32)
        yield Case(f"papers/raff{length}/one_frame", "predict", load_config("raff_rml24").model.to_dict(), length, 1)
    yield from both("papers/rs", "rs_rml2016a", 128, 512)
    for name in BASELINES:
        yield from both(f"baselines/{name}", f"baselines/rml2016a:{name}", 128, 32)
    for name in LEADERS:
        yield from both(f"leaders/{name}", f"baselines/rml2016a:{name}", 128, 32)
    papers = [load_config(spec).model for spec in ("raff_rml24", "rs_rml2016a")]
    for name in ABLATIONS:
        for spec in (f"{name}:{variant}" for variant in read_config(name).variants):
            if load_config(spec).model not in papers:
                yield from both(f"ablations/{spec}", spec, *((128, 512) if name == "rs_structure" else (2048, 32)))


def chosen_cases(patterns: list[str], dtype: str, device: str) -> list[Case]:
    matches = (case for case in cases(device) if any(fnmatch.fnmatch(case.name, pattern) for pattern in patterns))
    return [dataclasses.replace(case, dtype=dtype) for case in matches]


_ready: list[Ready] = []  # In a worker: its one contender.


def _set_up(name: str, case: Case, state: dict[str, np.ndarray]) -> tuple[np.ndarray, float]:
    started = time.perf_counter()
    _ready.append(ready := CONTENDERS[name](case, state))
    ready.run()
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()  # Leaves the other contenders what cuDNN's trials took.
    return ready.answer, time.perf_counter() - started


def _warm_up() -> None:
    _ready[0] = _ready[0].at_its_best()


def _turn_ms() -> float:
    times = [seconds(_ready[0].run, turn_clock())]
    while sum(times) < TURN_S:
        times.append(seconds(_ready[0].run, turn_clock()))
    return 1e3 * float(np.median(times)) / _ready[0].repeats


def _peak_mb() -> float:
    """Linux's peak for this process alone; getrusage would include the parent's."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


class Race(contextlib.ExitStack):
    """The contenders of one case, each in its own process. One that fails drops out, with an `error` in its row."""

    def __init__(self, case: Case) -> None:
        super().__init__()
        self.case, self._state = case, state_of(reference(case))
        self.rows: dict[str, dict[str, Any]] = {}
        self._workers: dict[str, Worker] = {}
        self._setups: dict[str, Future[Any]] = {}
        self._first_answer: np.ndarray | None = None

    def enter(self, name: str) -> None:
        """Starts to set a contender up."""
        self.rows[name], self._workers[name] = {}, self.enter_context(Worker())
        self._setups[name] = self._workers[name].submit(_set_up, name, self.case, self._state)

    @contextlib.contextmanager
    def _at_risk(self, name: str) -> Iterator[None]:
        with recording_errors(self.rows[name]):
            yield
        if "error" in self.rows[name]:
            self._workers.pop(name).close()

    def await_setups(self, deadline: float | None = None) -> None:
        """Also checks that every contender answers as the first did. `deadline` is on the monotonic clock."""
        for name in list(self._setups):
            with self._at_risk(name):
                answer, self.rows[name]["setup_s"] = self._setups.pop(name).result(until(deadline))
                self._first_answer = answer if self._first_answer is None else self._first_answer
                difference = float(np.abs(answer - self._first_answer).max())
                self.rows[name] |= {"difference": difference, "agrees": difference <= TOLERANCES[self.case.dtype]}

    def time(self, rounds: int) -> None:
        for name, worker in list(self._workers.items()):
            with self._at_risk(name):
                worker.submit(_warm_up).result(TURN_LIMIT_S)
        for _ in range(rounds):
            for name, worker in list(self._workers.items()):
                with self._at_risk(name):
                    time.sleep(SETTLE_S)
                    turn_ms = worker.submit(_turn_ms).result(TURN_LIMIT_S)
                    self.rows[name].setdefault("turns_ms", []).append(turn_ms)
        for name, worker in list(self._workers.items()):
            with self._at_risk(name):
                row = self.rows[name]
                row |= {"median_ms": float(np.median(row["turns_ms"])), "peak_mb": worker.submit(_peak_mb).result()}

    def table(self) -> str:
        case, ours = self.case, self.rows.get("amc_jax", {}).get("median_ms", np.nan)
        lines = [
            f"\n{case.name}: {case.frames} x {case.length}, {case.dtype}",
            f"{'':<14}{'median ms':>10}{'quartiles':>20}{'/ ours':>8}{'peak MB':>9}{'set-up s':>9}",
        ]
        for name, row in self.rows.items():
            if "error" in row:
                lines.append(f"{name:<14}failed: {row['error']}")
                continue
            low, median, high = np.percentile(row["turns_ms"], (25, 50, 75))
            timing = f"{median:>10.2f}{f'{low:.2f} to {high:.2f}':>20}{median / ours:>8.2f}"
            warning = "" if row["agrees"] else f"  ANSWER DIFFERS by {row['difference']:.1e}"
            lines.append(f"{name:<14}{timing}{row['peak_mb']:>9.0f}{row['setup_s']:>9.1f}{warning}")
        return "\n".join(lines)

    def succeeded(self) -> bool:
        return all(row.get("agrees") and "error" not in row for row in self.rows.values())


def floor_ms(case: Case) -> float:
    """The network's arithmetic at the rate of one large float32 product. A backward pass counts as two forward."""
    import jax

    from amc_jax.models import registry
    from amc_jax.models.summary import summarize

    x, product = jax.numpy.ones((2048, 2048)), jax.jit(lambda x: jax.numpy.dot(x, x, precision="highest"))
    macs_per_s = 2048**3 / min(seconds(lambda: product(x).block_until_ready()) for _ in range(4))
    macs = summarize(registry.build(case.architecture, CLASSES), case.length).macs
    return 1e3 * macs * case.frames * (3 if case.work == "train" else 1) / macs_per_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["papers/*"], help="cases, such as 'papers/raff2048/*' or '*'")
    parser.add_argument("--peers", default=",".join(list(CONTENDERS)[1:]))
    parser.add_argument("--dtype", choices=TOLERANCES, default="float32")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--predicted", type=int, metavar="N", help="predict at most N frames, to finish sooner")
    args = parser.parse_args()
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # The contenders share one GPU.
    device, succeeded = torch_device(), True
    for case in chosen_cases(args.patterns, args.dtype, device):
        if args.predicted and case.work == "predict":
            case = dataclasses.replace(case, frames=min(case.frames, args.predicted))
        with Race(case) as race:
            for name in ("amc_jax", *args.peers.split(",")):
                if enters(name, case, device):
                    race.enter(name)
                    race.await_setups()  # One at a time, so that each has the whole machine.
            race.time(args.rounds)
        print(f"{race.table()}\n{'floor':<14}{floor_ms(case):>10.2f}", flush=True)
        succeeded &= race.succeeded()
    sys.exit(not succeeded)


if __name__ == "__main__":
    main()
