"""Rerun the studies: print their tables and redraw their pictures."""

import argparse
import pkgutil
import time
from importlib import import_module
from pathlib import Path

HOME = Path(__file__).parent
NAMES = [m.name for m in pkgutil.iter_modules([str(HOME)]) if not m.ispkg and m.name != "__main__"]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m studies", description=__doc__)
    parser.add_argument("name", nargs="?", choices=NAMES, help="one study; without it, all")
    parser.add_argument("--images", type=Path, default=HOME.parent / "docs" / "images")
    given = parser.parse_args(arguments)
    for name in [given.name] if given.name else NAMES:
        start = time.process_time()
        report = import_module(f"studies.{name}").run()
        picture = given.images / f"theory-{name.replace('_', '-')}.png"
        report.save(picture)
        print(f"## {name}", *report.tables, sep="\n\n")
        print(f"\n{time.process_time() - start:.0f} CPU seconds; wrote {picture}\n", flush=True)


if __name__ == "__main__":
    main()
