from pathlib import Path

import pytest

from studies.__main__ import NAMES, main

DOCS = Path(__file__).parents[2] / "docs"


def test_a_study_prints_the_table_that_the_docs_show_and_draws_its_picture(tmp_path, capsys):
    main(["noises", "--images", str(tmp_path)])
    rows = [line for line in capsys.readouterr().out.splitlines() if line.startswith("|")]
    assert len(rows) == 8
    assert "\n".join(rows) in (DOCS / "theory.md").read_text(encoding="utf-8")
    assert (tmp_path / "theory-noises.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("name", NAMES)
def test_each_study_is_in_the_docs_with_a_small_picture(name):
    page = (DOCS / "theory.md").read_text(encoding="utf-8")
    picture = f"images/theory-{name.replace('_', '-')}.png"
    assert f"python -m studies {name}" in page
    assert picture in page
    assert (DOCS / picture).stat().st_size < 100_000
