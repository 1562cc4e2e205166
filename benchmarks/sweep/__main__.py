"""Run the sweep, or a part of it. Each line is measured in a process of its own."""

import argparse
import itertools
from functools import partial

from benchmarks.harness import header, isolated, row, timed
from benchmarks.sweep import command, library
from benchmarks.sweep.tables import CONTAINERS

INTERFACES = ["peer", *CONTAINERS, "command"]
MEASURES = (
    *("fit", "suspects", "predict", "intervals", "diagnose", "save", "load", "plots", "report"),
    *("MB", "risk"),
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="*", type=int, default=[100, 3000, 30_000, 1_000_000])
    parser.add_argument("--features", nargs="*", type=int, default=[1, 10, 300])
    parser.add_argument("--interfaces", nargs="*", choices=INTERFACES, default=INTERFACES)
    chosen = parser.parse_args()

    header("rows", "features", "interface", *MEASURES)
    for rows, features, name in itertools.product(chosen.rows, chosen.features, chosen.interfaces):
        measure = command.measure if name == "command" else partial(library.measure, name)
        found = isolated(measure, rows, features)
        row(f"{rows:,}", features, name, *(found.get(each, "") for each in MEASURES))
    header("a new process", "seconds")
    for label, arguments in command.IMPORTS.items():
        row(f"`{label}`", timed(partial(command.python, *arguments), 3)[0])


if __name__ == "__main__":
    main()
