"""The two ways to give any setting: --set and --config."""

import argparse
from pathlib import Path
from typing import Any

from hyperviz.errors import InputError


def add_pool_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--jobs", metavar="N", help="notebooks to run at once (default: one per core, up to 8)")
    add("--scheduler", metavar="ADDRESS", help="run the notebooks on this Dask cluster")


def add_settings_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--set",
        action="append",
        metavar="KEY=VALUE",
        help="any other setting, as in epochs=5; repeatable",
    )
    add("--config", type=Path, metavar="FILE.yaml", help="settings from a file; flags override it")


def settings_from(flags: dict[str, Any]) -> dict[str, Any]:
    """Merge the file, the --set flags and the other flags; the later wins."""
    from hyperviz.data.formats.text import read_yaml

    values = read_yaml(flags.pop("config")) if "config" in flags else {}
    for assignment in flags.pop("set", []):
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, as in epochs=5, not {assignment!r}.")
        values[key.strip().replace("-", "_")] = value.strip()
    return values | flags
