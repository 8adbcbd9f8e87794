"""The `amc-jax` command. Each verb's file imports its heavy modules inside `run`, so that help is instant."""

import logging
import os
import sys
from collections.abc import Sequence

from absl.flags import argparse_flags
from tqdm import tqdm

from amc_jax import __version__, runtime
from amc_jax.cli import (
    arguments,
    classify,
    compare,
    convert,
    describe,
    evaluate,
    export,
    inspect,
    robustness,
    simulate,
    sweep,
    teach,
    train,
)
from amc_jax.errors import InputError, Interrupted
from amc_jax.progress import log

VERBS = (classify, teach, train, describe, inspect, evaluate, simulate, sweep, compare, robustness, convert, export)


class _Parser(argparse_flags.ArgumentParser):
    def error(self, message: str) -> None:  # type: ignore[override]
        raise InputError(f"{message} (see `{self.prog} --help`)")


class _Console(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + arguments.printable(record.getMessage()), sys.stderr)


def _parser() -> _Parser:
    description = "Names the modulation of radio signals from their I/Q samples."
    parser = _Parser(prog="amc-jax", description=description, inherited_absl_flags=None, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=__version__)
    verbs = parser.add_subparsers(required=True, metavar="VERB")
    for verb in VERBS:
        name, text = verb.__name__.rpartition(".")[2], verb.__doc__
        options = verbs.add_parser(name, help=text, description=text, inherited_absl_flags=None, allow_abbrev=False)
        options.set_defaults(run=verb.run, takes_overrides=False)
        verb.add_arguments(options)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one verb and returns the exit status."""
    log.handlers, log.propagate = [_Console()], False
    logging.getLogger("absl").setLevel(logging.CRITICAL)  # Orbax logs tracebacks of errors that we report.
    try:
        rest, overrides = arguments.split_overrides(sys.argv[1:] if argv is None else argv)
        args = _parser().parse_args(rest)
        if overrides and not args.takes_overrides:
            raise InputError(f"this verb takes no --config.{next(iter(overrides))}")
        args.overrides = overrides
        if not train.spans_hosts(args):
            runtime.reuse_compilations()
            runtime.reuse_traces()
        args.run(args)
        return 0
    except BrokenPipeError:  # As in `amc-jax describe | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError, MemoryError) as error:
        return arguments.report_failure(error)
    except Interrupted as stop:
        print(stop, file=sys.stderr)
        return stop.exit_status
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
