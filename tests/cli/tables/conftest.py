import itertools

import pytest

from steadfit.cli.tables import ReadOptions, read_table


@pytest.fixture
def file(tmp_path):
    """Save text or bytes under a fresh name."""
    numbers = itertools.count()

    def save(content, encoding="utf-8"):
        path = tmp_path / f"table{next(numbers)}.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return save


@pytest.fixture
def read_cells(file):
    """Read cells as the column v of a tab-separated file; give its values and description."""

    def read(cells, **options):
        text = "v\tk\n" + "".join(f"{cell}\t7\n" for cell in cells)
        table = read_table(file(text), ReadOptions(**options), features=["v"])
        return table.frame["v"].to_list(), table.columns[0].description

    return read
