import subprocess
import sys
import zipfile

import pytest

from amc_jax import cli, load_config
from amc_jax.config import loading
from tests.helpers import ROOT


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--config.train.epoch=3", ["train.epoch", "train.epochs?"]),
        ("--config.train.epochs=0", ["train.epochs", "at least 1"]),
        ("--config.train.epochs=2.5", ["train.epochs", "int"]),
        ("--config.train.learning_rate=nan", ["train.learning_rate"]),
        ("--config.train.augment.flip=maybe", ["train.augment.flip"]),
        ("--config.data.split=shuffled", ["data.split", "blocks"]),
        ("--config.data.path=", ["data.path"]),
        ("--config.data.path=nowhere.h5", ["nowhere.h5", "no such file"]),
        ("--config.data.test_fraction=0.95", ["data.test_fraction"]),
        ("--config.data.classes=BPSK,bpsk", ["BPSK twice"]),
        ("--config.data.classes=BPSK,LoRa", ["no class LoRa"]),
        ("--config.data.frames_per_cell=1000000000", ["frames_per_cell", "limit"]),
        ("--config.model.name=raff", ["unknown model"]),
        ("--config.model.width=30", ["model.width", "widths?"]),
        ("--config.model.widths=30,-6", ["model.widths"]),
        ("--config.model.widths=31", ["31", "6 branches"]),
        ("--config.simulation.rolloff=0.5,0.2", ["simulation.rolloff"]),
        ("--config.simulation.samples_per_symbol=0.5", ["simulation.samples_per_symbol"]),
        ("--config.simulation.doppler_hz=600000", ["simulation.doppler_hz"]),
        ("--config=raff_rml24:papre", ["variant", "paper?"]),
        ("--config=configs/missing.py", ["no config file"]),
        ("--config.train.epochs", ["needs a value"]),
        ("stray", ["stray"]),
    ],
)
def test_mistakes_are_named_and_write_nothing(command, tmp_path, flags, words):
    assert command("train", "--config=raff_rml24", f"--workdir={tmp_path / 'run'}", flags).refused(*words)
    assert not (tmp_path / "run").exists()


def test_a_typo_inside_a_config_file(command, tmp_path):
    source = (loading.SHIPPED / "quickstart.py").read_text().replace("train.epochs", "train.epocs")
    (tmp_path / "mine.py").write_text(source)
    assert command("describe", f"--config={tmp_path / 'mine.py'}").refused("mine.py, line", "train.epochs?")


def test_overrides_as_people_type_them():
    typed = {
        "data.classes": "('qam16', 'soqpsk')",
        "data.snr_db": "[0, 18]",
        "train.epochs": "1e1",
        "model.mfs": "False",
    }
    config = load_config("raff_rml24", typed | {"simulation.samples_per_symbol": "4.5", "model.widths": "30,60"})
    assert (config.data.classes, config.data.snr_db, config.train.epochs) == (("16QAM", "SOQPSK-TG"), (0, 18), 10)
    assert (config.model.mfs, config.model.widths, config.simulation.samples_per_symbol) == (False, (30, 60), (4.5,))


def test_paper_variants_restore_the_papers():
    def recipe(spec):
        c = load_config(spec)
        assert not any(c.train.augment.values())
        return (
            c.train.learning_rate,
            c.train.batch_size,
            c.train.epochs,
            c.data.split,
            c.data.test_fraction,
            c.data.normalize,
        )

    for name in ("raff_rml24", "raff_rml2016a", "raff_rml2016c", "raff_rml2018"):
        assert recipe(f"{name}:paper") == (1e-3, 32, 100, "random", 0.1, "minmax")
    for name in ("rs_rml2016a", "rs_rml2016c"):
        assert recipe(f"{name}:paper") == (1e-4, 512, 100, "random", 0.3, "none")
    assert all(load_config(name).data.split == "blocks" for name in loading.shipped_names())


def test_describe(command):
    result = command(
        "describe", "--config", ROOT / "configs/raff_rml24.py", "--config.model.eca", "false", "--json"
    ).json()
    assert result["parameters"] == 123_041
    assert {"path": ["blocks.3"], "kind": "RAFF", "output_shape": [128, 60], "parameters": 40_728} in result["layers"]


def test_help_and_import_need_no_jax():
    verbs = [verb.__name__.rpartition(".")[2] for verb in cli.VERBS]
    code = f"""
import contextlib, sys, amc_jax.cli
for verb in {verbs}:
    with contextlib.suppress(SystemExit):
        amc_jax.cli.main([verb, "--help"])
assert not {{"jax", "numpy", "torch"}} & sys.modules.keys()"""
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert all(f"usage: amc-jax {verb}" in out for verb in verbs)


def test_the_wheel_carries_the_configs_and_the_model(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    code = "from amc_jax.config.loading import *; print(SHIPPED, load_config('raff_depth:1').model.widths)"
    out = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert out.split() == [str(tmp_path / "amc_jax/configs"), "(30,)"]
    assert (tmp_path / "amc_jax/shipped/cyclonet_recordings.npz").is_file()
