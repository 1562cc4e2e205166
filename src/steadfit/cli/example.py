"""A small simulated table with the faults that real ones have."""

from pathlib import Path

import numpy as np
import polars as pl

from steadfit._io.files import atomic_path
from steadfit.cli.errors import InputError
from steadfit.cli.tables import check_outputs

TARGET = "price"
_ROWS = 400
_PRICE_WHEN_NEW = {"Hatchback": 19_000, "Estate": 27_000, "Van": 31_000, "Coupé": 42_000}


def cars() -> tuple[pl.DataFrame, np.ndarray]:
    """Used-car sales as someone typed them, and which prices are wrong."""
    rng = np.random.default_rng(0)
    body = rng.choice(list(_PRICE_WHEN_NEW), _ROWS)
    age = rng.uniform(0.5, 14, _ROWS).round(1)
    km = (rng.uniform(5_000, 40_000, _ROWS) + age * rng.uniform(2_000, 18_000, _ROWS)).round(-2)
    day = np.sort(rng.integers(0, 730, _ROWS))
    price = np.array([_PRICE_WHEN_NEW[each] for each in body], dtype=float)
    price *= (0.2 + 0.8 * np.exp(-age / 5)) * np.exp(day / 6_000 - km / 600_000)
    price = (price * rng.lognormal(0, 0.04, _ROWS)).round(-1)

    fault = rng.permutation(_ROWS)
    slipped, placeholder, unpriced, unmeasured, shouted = np.split(fault[:50], [12, 16, 22, 36])
    price[slipped] *= rng.choice([0.1, 10], len(slipped))
    price[placeholder] = 999_999
    body[shouted] = np.char.upper(body[shouted])
    table = pl.DataFrame(
        {
            "sale": [f"C{number}" for number in range(1001, 1001 + _ROWS)],
            "sold": np.datetime64("2024-01-01") + day.astype("timedelta64[D]"),
            "body": body,
            "age": age,
            "km": pl.Series([f"{each:.0f}" for each in km]).scatter(unmeasured, "n/a"),
            TARGET: pl.Series([f"${each:,.0f}" for each in price]).scatter(unpriced, None),
        }
    )
    return table, np.isin(np.arange(_ROWS), [*slipped, *placeholder])


def write_example(path: Path) -> None:
    check_outputs([], others=[path])
    content = cars()[0].write_csv().encode()
    if path.exists() and path.read_bytes() != content:
        raise InputError(f"{path} exists and is not the example. Choose another name.")
    with atomic_path(path) as scratch:
        scratch.write_bytes(content)
