"""The `hyperviz` command."""

import atexit
import gc
import signal
import sys
from collections.abc import Sequence

from hyperviz.cli.parser import build_parser
from hyperviz.errors import InputError, on_command_line


def main(arguments: Sequence[str] | None = None) -> None:
    flags = vars(build_parser().parse_args(arguments))
    # Collecting the libraries' million objects, during imports and at exit, costs half a second.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # A kill or a closed terminal tidies up as Ctrl-C does. Under nohup, the latter stays ignored.
    for number in signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    with on_command_line():
        try:
            flags.pop("command")(flags)
        except (InputError, OSError) as error:
            sys.exit(f"hyperviz: {error}")
        except MemoryError:
            sys.exit("hyperviz: out of memory. Use fewer scans, a coarser atlas or --jobs 1.")
        except KeyboardInterrupt:
            print("\nhyperviz: stopped. Whatever was finished is kept.", file=sys.stderr)
            sys.exit(130)
