import base64
import html
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

from steadfit.cli.example import cars


def suspects(page):
    tables = "".join(re.findall(r'class="suspects".*?</table>', page, re.DOTALL))
    rows = [re.findall("<td[^>]*>(.*?)</td>", row) for row in tables.split("<tr>")]
    return [[html.unescape(cell) for cell in row] for row in rows if row]


def figure(text):
    return float(re.sub("[$,]", "", text))


def test_suspects_come_worst_first_with_their_lines(demo):
    listed = suspects((demo[0] / "report.html").read_text(encoding="utf-8"))
    rows = pl.read_csv(demo[0] / "rows.csv")
    assert sorted(int(row[0]) - 2 for row in listed) == np.flatnonzero(rows["outlier"]).tolist()
    for line, written, expected, _, hint, sale, *_ in listed:
        row = rows.row(int(line) - 2, named=True)
        assert (written, sale) == (row["price"], row["sale"])
        assert figure(expected) == pytest.approx(row["price_fitted"], rel=1e-3)
        if cars()[1][int(line) - 2]:
            side = "high" if figure(written) > figure(expected) else "low"
            assert ("placeholder" if written == "$999,999" else f"10× too {side}") in hint
    assert [row[1] for row in listed[:4]] == ["$999,999"] * 4


def test_least_squares_does_worse_on_the_example(demo):
    page = (demo[0] / "report.html").read_text(encoding="utf-8")
    theirs, ours = re.search(r"<b>±([\d,.]+)</b>, against ±([\d,.]+) here", page).groups()
    assert figure(theirs) > 3 * figure(ours)


def test_cells_stay_text(run, line):
    name, cell = r"<i>$\a$ 価格", "<script>$x^$</script>"
    table = pl.read_csv(line).with_columns(pl.Series("*", [cell, "b"] * 30)).rename({"y": name})
    table.write_csv(line)
    run("fit", line, "-t", name, "--report", "report.html")
    page = line.with_name("report.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "<i>" not in page
    assert suspects(page)[0][0] == "9"
    drawings = [base64.b64decode(each) for each in re.findall('base64,([^"]+)', page)]
    texts = {text for each in drawings for text in ElementTree.fromstring(each).itertext()}
    assert {name, cell[:17] + "…"} <= texts


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_the_page_stands_alone_and_fits_wide_and_narrow_screens(demo):
    playwright = pytest.importorskip("playwright.sync_api")
    address = (demo[0] / "report.html").as_uri()
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests, complaints, pictures = set(), [], []
        page.on("request", lambda request: requests.add(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            page.goto(address)
            assert page.locator(".suspects tbody tr:visible").count() == 15
            page.get_by_text("more row").click()
            assert page.locator(".suspects tbody tr:visible").count() >= 16
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            shrinkage = page.evaluate("[...document.images].map(i => i.width / i.naturalWidth)")
            assert len(shrinkage) == 6
            assert all(0.7 < each < 1.5 for each in shrinkage)
            pictures.append(page.evaluate("document.images[0].currentSrc"))
    assert pictures[0] != pictures[1]
    assert {each for each in requests if not each.startswith("data:")} == {address}
    assert complaints == []
