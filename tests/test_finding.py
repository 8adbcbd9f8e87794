"""Finding, measuring and naming signals in scenes whose truth is known."""

import numpy as np
import pytest
from scipy import signal

import amc_jax
from amc_jax.recordings.detection import scan
from amc_jax.recordings.stream import Stream, Tuning, tune
from benchmarks import outsiders
from benchmarks.recordings import calibration_error
from tests.scenes import audio, bits, burst_scene, fsk, noise, place, psk


def only_signal(x, **options):
    (found,) = amc_jax.classify(x, **options).signals
    return found


def test_tuning_keeps_a_tone_and_removes_its_neighbour():
    n = np.arange(20_000)
    x = (np.exp(2j * np.pi * 0.203 * n) + np.exp(2j * np.pi * 0.23 * n)).astype(np.complex64)
    y, rate = tune(Stream.of(x), 5000, 15_000, Tuning(0.2, 0.1, (0.19, 0.21)))
    assert rate == pytest.approx(0.1, rel=0.02) and len(y) == int(10_000 * rate)
    np.testing.assert_allclose(np.abs(y), 1, atol=0.02)
    assert np.angle(y[1:] / y[:-1]).mean() / (2 * np.pi) * rate == pytest.approx(0.003, abs=1e-4)


def test_a_burst_is_measured():
    found = only_signal(burst_scene(), sample_rate_hz=1e6, centre_frequency_hz=4e8)
    assert (found.modulation, found.energy_fraction) == ("QPSK", 1) and found.confidence > 0.9
    assert (found.start_s, found.duration_s) == pytest.approx((0.010, 0.012), abs=1e-4)
    assert found.frequency_hz == pytest.approx(400.2e6, abs=3e3)
    assert found.symbol_rate_hz == pytest.approx(125e3, rel=1e-3)
    assert found.bandwidth_hz == pytest.approx(1.17 * 125e3, rel=0.06)  # The 99% band of a roll-off of 0.35.
    assert found.snr_db == pytest.approx(10 * np.log10(8 / (1.17 / 8)), abs=1)


@pytest.mark.parametrize(
    ("name", "sps", "make"),
    [
        ("BPSK", 2, lambda n: psk(n, 2, 2)),
        ("8PSK", 150, lambda n: psk(n, 150, 8)),
        ("2FSK", 10, lambda n: fsk(n, 10, 1)),
        ("2FSK", 200, lambda n: fsk(n, 200, 10)),
        ("OOK", 120, lambda n: 2.0 * bits(n, 120)),
        ("AM-DSB", None, lambda n: 1 + 0.8 * audio(n, 0.03)),
        ("AM-DSB", None, lambda n: 1 + 0.5 * np.cos(2 * np.pi * 0.02 * np.arange(n))),
        ("FM", None, lambda n: np.exp(2j * np.pi * np.cumsum(0.05 * audio(n, 0.01)))),
        ("carrier", None, np.ones),
    ],
)
@pytest.mark.parametrize("carrier", [0.07, 0.0])
def test_steady_signals(name, sps, make, carrier):
    result = amc_jax.classify(place(noise(2**17), make(2**17), 0, carrier, 30 if (sps or 0) < 100 else 3))
    if (name, carrier) == ("carrier", 0):  # It is the receiver's DC spike.
        assert (result.modulation, result.signals) == ("noise", ())
        return
    (found,) = result.signals
    assert found.modulation == name and found.duration_samples > 0.98 * 2**17
    assert found.samples_per_symbol == (sps and pytest.approx(sps, rel=0.01))


def test_neighbours_on_a_sloped_and_band_limited_floor():
    x = signal.lfilter([1, 0.4j], 1, noise(2**17)) + 2
    place(x, psk(2**17, 20), 0, -0.2, 5)
    place(x, psk(2**17, 20, 2, seed=5), 0, -0.12, 2)
    place(x, fsk(30_000, 20, 1), 50_000, 0.15, 10)
    x = signal.lfilter(signal.firwin(101, 0.7), 1, x) + 0.01 * noise(2**17, 9)
    found = sorted(amc_jax.classify(x).signals, key=lambda s: s.offset_cycles_per_sample)
    assert [s.modulation for s in found] == ["QPSK", "BPSK", "2FSK"]
    assert [s.offset_cycles_per_sample for s in found] == pytest.approx([-0.2, -0.12, 0.15], abs=0.005)
    assert only_signal(x, band=(-0.16, -0.05)).modulation == "BPSK"
    assert only_signal(x, band=(0.0, 0.3), start=60_000, duration=10_000).start_sample == pytest.approx(60_000, abs=50)


def test_bursts_that_start_and_stop_together_stay_apart():
    x = place(place(noise(2**17), psk(12_000, 16), 40_000, -0.1, 5), fsk(12_000, 16, 1), 40_000, 0.25, 5)
    assert sorted(s.modulation for s in amc_jax.classify(x).signals) == ["2FSK", "QPSK"]


def test_a_wandering_dc_offset_is_not_a_signal():
    assert amc_jax.classify(noise(2**20) + 2 + signal.lfilter([0.006], [1, -0.9999], noise(2**20, 4))).signals == ()


def test_demodulated_audio_is_unknown():
    x = np.convolve(2.0 * bits(100_000, 5) - 1, np.hanning(7), "same") + 0.3 * noise(100_000).real
    assert amc_jax.classify(x).modulation == "unknown"


def test_a_burst_shorter_than_a_frame():
    found = only_signal(place(noise(30_000), psk(600, 6, 2), 20_000, -0.1, 30))
    assert found.modulation == "BPSK" and found.duration_samples == pytest.approx(600, abs=40)


def test_gaps_of_on_off_keying_belong_to_their_burst():
    x, pulses = noise(2**19), np.concatenate([[1] + [0] * (2 + 3 * bit) for bit in bits(30, 1)])
    for start in (20_000, 350_000):
        place(x, np.repeat(pulses, 700), start, 0.1, 30)
    found = amc_jax.classify(x).signals
    assert [s.modulation for s in found] == ["OOK", "OOK"]
    assert [s.start_sample for s in found] == pytest.approx([20_000, 350_000], abs=200)


@pytest.mark.parametrize(("name", "level", "reach"), [("BPSK", 0.3, 0.15), ("BPSK", 1, 0.005), ("carrier", 0.3, 0.15)])
def test_a_pass_that_drifts_is_one_signal(monkeypatch, name, level, reach):
    monkeypatch.setattr(scan, "SPAN", 2**19 if name == "BPSK" else 2**21)
    t = np.linspace(-1, 1, 2**21)
    doppler = np.exp(-2j * np.pi * np.cumsum(reach * t / np.hypot(t, 0.5)))
    found = only_signal(place(noise(len(t)), (psk(len(t), 40, 2) if name == "BPSK" else 1) * doppler, 0, 0.2, level))
    assert found.modulation == name and found.duration_samples > 0.98 * len(t)
    assert found.offset_cycles_per_sample == pytest.approx(0.2, abs=0.01) and found.bandwidth_cycles_per_sample < 0.04


def test_a_step_in_gain_and_clicks_are_not_signals():
    x = noise(2**17) * np.where(np.arange(2**17) < 50_000, 1, 6)
    x[10_000::17_001] += 300
    assert amc_jax.classify(x).signals == ()


@pytest.mark.parametrize("kind", outsiders.NOISES)
def test_noise_alone(kind):
    rngs = (np.random.default_rng([7, index]) for index in range(40))
    assert sum(bool(amc_jax.classify(outsiders.NOISES[kind](rng, 16384)).signals) for rng in rngs) <= 1


def test_calibration_error():
    assert calibration_error([0.95, 0.95, 0.6, 1.0], [True, False, True, True]) == pytest.approx((0.9 + 0.4) / 4)


@pytest.mark.parametrize("code", ["widths", "wide FSK"])
def test_the_symbol_rate_is_neither_a_line_codes_part_nor_a_harmonic(code):
    if code == "widths":  # 100 or 110, so every third edge is sure to come.
        chips = np.stack([np.ones(1000), bits(1000, 1), np.zeros(1000)], 1).ravel()
        x = np.convolve(chips.repeat(20), np.hanning(15) / 7, "same")
    else:
        x = fsk(60_000, 20, 4)
    result = amc_jax.classify(place(noise(80_000), x, 10_000, 0.1, 60))
    assert max(result.signals, key=lambda s: s.energy_fraction).samples_per_symbol == pytest.approx(20, rel=0.01)
