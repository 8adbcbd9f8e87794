"""The spelling of modulation names, and the class lists of the public datasets."""

import re
from collections.abc import Sequence

import numpy as np

from amc_jax.errors import InputError

RADIOML_2016 = ("8PSK", "AM-DSB", "AM-SSB", "BPSK", "CPFSK", "GFSK", "PAM4", "16QAM", "64QAM", "QPSK", "WBFM")
# The order of the one-hot columns. The classes.txt that comes with the file is in another, wrong, order.
RADIOML_2018 = (
    *("OOK", "4ASK", "8ASK", "BPSK", "QPSK", "8PSK", "16PSK", "32PSK", "16APSK", "32APSK", "64APSK", "128APSK"),
    *("16QAM", "32QAM", "64QAM", "128QAM", "256QAM", "AM-SSB-WC", "AM-SSB-SC", "AM-DSB-WC", "AM-DSB-SC"),
    *("FM", "GMSK", "OQPSK"),
)
# The order of the integer labels, from the authors' evaluation script.
RML24 = (
    *("BPSK", "QPSK", "8PSK", "16QAM", "32QAM", "64QAM", "GMSK", "OQPSK", "FQPSK", "ARTM", "SOQPSK-TG"),
    *("FM", "PM", "16APSK", "32APSK", "BPSK_FM", "BPSK_PM", "QPSK_FM", "QPSK_PM", "FSK_PM", "FQPSK_PM"),
)
SATELLITE = RML24[:11]
CARRIER, NOISE, UNKNOWN = "carrier", "noise", "unknown"  # Answers about recordings that are no modulation.


def _key(name: str) -> str:
    """What all spellings of a name share: no case or separators, and the order in front."""
    key = re.sub(r"[\s_-]", "", name).upper()
    return re.sub(r"^(QAM|PSK|APSK|ASK|FSK|PAM)(\d+)$", r"\2\1", key)


_SPELLINGS = {_key(name): name for name in (*RADIOML_2016, *RADIOML_2018, *RML24, "2FSK", "4FSK", "PAM8")} | {
    "SOQPSK": "SOQPSK-TG",
    "ARTMCPM": "ARTM",
    "2PSK": "BPSK",
    "4PSK": "QPSK",
    "BFSK": "2FSK",
}


def canonical(name: str) -> str:
    """Our spelling of a known modulation; any other name is kept, without surrounding space."""
    return _SPELLINGS.get(_key(name), name.strip())


def distinct(names: Sequence[str], what: str) -> tuple[str, ...]:
    """The canonical names, which must differ from each other."""
    result = tuple(canonical(name) for name in names)
    if len(set(result)) < len(result):
        raise InputError(f"{what} names {next(n for n in result if result.count(n) > 1)} twice")
    return result


def positions(names: Sequence[str], among: Sequence[str]) -> np.ndarray:
    """The index of each name in `among`, or -1."""
    index = {name: i for i, name in enumerate(among)}
    return np.array([index.get(name, -1) for name in names], np.int32)
