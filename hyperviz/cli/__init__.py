"""The `hyperviz` command."""

import argparse
import atexit
import gc
import signal
import sys
from collections.abc import Sequence

from hyperviz import __version__
from hyperviz.commands import check, demo, notebooks, predict, run, serve, study
from hyperviz.errors import InputError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="hyperviz", description="Classify brain connectomes across scanning sites."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in demo, check, run, study, predict, serve, notebooks:
        command.add_to(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    flags = vars(_parser().parse_args(arguments))
    # Collecting the libraries' million objects, during imports and at exit, costs half a second.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # A kill or a closed terminal tidies up as Ctrl-C does. Under nohup, the latter stays ignored.
    for number in signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    try:
        flags.pop("command")(flags)
    except (InputError, OSError) as error:
        sys.exit(f"hyperviz: {error}")
    except MemoryError:
        sys.exit("hyperviz: out of memory. Use fewer scans, a coarser atlas or --jobs 1.")
    except KeyboardInterrupt:
        print("\nhyperviz: stopped. Whatever was finished is kept.", file=sys.stderr)
        sys.exit(130)
