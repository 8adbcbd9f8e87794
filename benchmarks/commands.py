"""Times each command on a small and a large simulated input with an empty compilation cache, and the small one warm."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.contenders import seconds

# The config and the frames in each cell. The large file has 24 classes, 26 SNRs and half a gigabyte.
SIZES = {"small": ("raff_rml2016a", 10), "large": ("raff_rml2018", 100)}


def commands(config: str, frames_per_cell: int) -> dict[str, str]:
    train = f"--config={config} --config.data.path=data.h5 --config.data.frames_per_cell=10 --config.train.epochs=1"
    sweep = "sweep --config=raff_branches --variants=2 --seeds=2 --config.data.path=data.h5 --config.data.classes="
    sweep += " --config.data.symbol_rate_hz=None --config.data.frames_per_cell=10 --config.train.epochs=1"
    return {
        "simulate": f"simulate --config={config} --config.simulation.frames_per_cell={frames_per_cell} --out=data.h5",
        "inspect": "inspect data.h5",
        "train, 10 frames a cell": f"train {train} --config.report=false --workdir=bare",
        "the same with its report": f"train {train} --workdir=run",
        "evaluate, every frame": "evaluate --model=run --data=data.h5 --split=all",
        "convert --to_torch": "convert --model=run --to_torch=model.pt",
        "convert --from_torch": f"convert --config={config} --from_torch=model.pt --out=model.npz",
        "sweep, two runs": f"{sweep} --workdir=sweep",
        "sweep --tables_only": f"{sweep} --workdir=sweep --tables_only",
    }


def run(line: str, folder: Path, cache: Path) -> None:
    command, environment = [sys.executable, "-m", "amc_jax", *line.split()], os.environ | {"AMC_JAX_CACHE": str(cache)}
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(result.stderr)


def main() -> None:
    for size, settings in SIZES.items():
        with tempfile.TemporaryDirectory() as root:
            folder, cache = Path(root, "work"), Path(root, "cache")
            for state in ("empty", "warm") if size == "small" else ("empty",):
                folder.mkdir()
                for name, line in commands(*settings).items():
                    elapsed = seconds(lambda: run(line, folder, cache))  # noqa: B023
                    print(f"{size} (simulated), {state} cache: {name:<26}{elapsed:6.1f} s", flush=True)
                shutil.rmtree(folder)


if __name__ == "__main__":
    main()
