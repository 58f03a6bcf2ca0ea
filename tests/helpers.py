import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from hyperviz.data.load import load_cohort
from hyperviz.data.simulate import simulate_fmri
from hyperviz.runs.plan import resolve_settings, start_run
from hyperviz.runs.train import train_part
from hyperviz.settings import Settings

ROOT = Path(__file__).parents[1]
HOSTILE_SITE = "<b>São</b> <a href='//x'>P</a>"
HOSTILE_ID = "<img src=x onerror=window.hacked=1>"


def command(name, *arguments):
    return [str(Path(sys.executable).with_name(name)), *map(str, arguments)]


def hyperviz(*arguments, **options):
    return subprocess.run(
        command("hyperviz", *arguments), capture_output=True, text=True, **options
    )


def load(cohort, **settings):
    return load_cohort(Settings.parse({"cohort": str(cohort), **settings}))


def train(cohort, out, **settings):
    """Do in this process what train_site.ipynb does, and return the run."""
    settings = Settings.parse({"cohort": str(cohort), "out": str(out), **settings})
    scans, roster = load_cohort(settings)
    settings = resolve_settings(settings, scans)
    run = start_run(settings, scans, roster)
    for part in settings.targets:
        train_part(run, scans, part)
    return run


class Brains:
    """Small simulated scans. A scanner, a class, a family and a person each bend the covariance."""

    def __init__(self, seed=0, regions=16):
        self.rng, self.regions = np.random.default_rng(seed), regions
        networks = np.arange(regions) * 4 // regions
        self.typical = np.eye(regions) + 0.5 * (networks[:, None] == networks)
        self.effect = self.bend(1)

    def bend(self, size):
        return self.rng.normal(0, size / self.regions**0.5, self.typical.shape)

    def scan(self, bend=0, length=150, person=0.3):
        noise = self.rng.normal(size=(length, self.regions))
        return noise @ (self.typical + bend + self.bend(person))

    def people(self, sites, effect=0, **options):
        """Return a row for each of the sites' (patients, controls)."""
        rows = []
        for site, counts in sites.items():
            scanner = self.bend(0.3)
            for label, sign, count in zip(("patient", "control"), (0.5, -0.5), counts, strict=True):
                for _ in range(count):
                    scan = self.scan(scanner + sign * effect * self.effect, **options)
                    age = int(self.rng.integers(20, 60))
                    rows.append({"site": site, "diagnosis": label, "age": age, "timeseries": scan})
        return rows


def write_rows(folder, rows, name="cohort"):
    """Save rows as a cohort table, with each array in a file, and return the table's path."""
    table = []
    for number, row in enumerate(rows):
        table.append({"participant_id": f"{name}{number:03}"} | row)
        for column, cell in row.items():
            if isinstance(cell, np.ndarray):
                table[-1][column] = f"{name}-{number}-{column}.npy"
                np.save(folder / table[-1][column], cell)
    pd.DataFrame(table).to_csv(folder / f"{name}.csv", index=False)
    return folder / f"{name}.csv"


def write_cohort(folder, scans=40, regions=116, edit=None):
    """Save a simulated cohort as a user's table and series files, and return the table's path."""
    listing = simulate_fmri(scans, site_shift=1)
    table = listing.table.drop(columns="session")[
        ["participant_id", "site", "diagnosis", "age", "sex", "mean_fd", "timeseries"]
    ]
    for row, source in table["timeseries"].items():
        grid = listing.read(source)
        header = "\t".join(grid.header[:regions])
        np.savetxt(
            folder / f"{row}.tsv",
            grid.values[:, :regions],
            "%.4f",
            "\t",
            header=header,
            comments="",
        )
        table.loc[row, "timeseries"] = f"{row}.tsv"
    if edit:
        edit(table)
    table.to_csv(folder / "cohort.csv", index=False)
    return folder / "cohort.csv"
