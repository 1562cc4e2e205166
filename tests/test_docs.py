import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def code(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [*filter(code, PAGES)], ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path, monkeypatch):
    blocks = "\n".join(code(page))
    for extra in ("torch", "dask"):
        if f"import {extra}" in blocks:
            pytest.importorskip(extra)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    exec(compile(blocks, page.name, "exec"), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


def test_imports_run_as_the_architecture_page_says():
    table = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8").split("\n\n")[2]
    lines = [re.findall(r"`(.+?)`", line.split("|")[1]) for line in table.splitlines()[2:]]
    ranks = {name.rstrip("/"): rank for rank, names in enumerate(lines) for name in names}

    def rank(module):
        parts = module.replace(".", "/").split("/")
        return ranks.get("/".join(parts[:2]), ranks.get(parts[0]))

    source = ROOT / "src" / "steadfit"
    for path in source.rglob("*.py"):
        code, own = path.read_text(encoding="utf-8"), path.relative_to(source).with_suffix("")
        for package, first in re.findall(r"from steadfit\.?([\w.]*) import \(?\s*(\w+)", code):
            imported = rank(f"{package}.{first}".lstrip("."))
            if imported is not None and own.name != "__init__":
                assert imported <= rank(own.as_posix()), f"{own} imports {package or first}"
