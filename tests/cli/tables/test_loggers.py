"""Files in the styles of loggers and agencies, and rows that only look like their remarks."""

import bz2
import gzip
import io
import lzma
import zipfile
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest

from steadfit.cli.errors import InputError
from steadfit.cli.tables import compression, read_table, read_table_like

SHARED = Path(__file__).parents[4] / "shared" / "files"
TIMES = [datetime(2031, 3, 1, hour) for hour in range(6)]
WIND = [None, 3.6, 9.8, None, 12.0, 6.3]
AIR = [7.72, 7.4, -6.93, 17.64, 9.47, 8.54]


def body(form, gap=""):
    rows = zip(TIMES, WIND, AIR, strict=True)
    return "".join(
        form.format(t=time, w=gap if wind is None else str(wind), a=air, n=n) + "\n"
        for n, (time, wind, air) in enumerate(rows)
    )


ROWS = body("{t},{w},{a}")
CLEAN = "time,wind,air\n" + ROWS
STYLES = {
    "prose with commas": ("# Gaps, if any, are left empty, and marked\n" * 9 + CLEAN, "9 lines"),
    "prose that names the target": ("# Sensors, air, wind\n" + CLEAN, "1 line"),
    "the same over a commented header": ("# Sensors, air, wind\n# " + CLEAN, "1 line"),
    "long preamble": ("# key; value; air\n" * 300 + CLEAN, "300 lines"),
    "comments among rows": (
        CLEAN.replace("7.4\n", "7.4\n# Reset, by Ann, at noon, 2031\n#\n#moved\n") + "# End\n",
        "comments on lines 4, 5, 6, 11",
    ),
    "KNMI": (
        "# SOURCE: an institute\n# STN  LON  LAT\n# 260  5.1  52.1\n# air : in C; mean\n"
        "# time,  wind,   air\n#\n" + body("{t:%Y%m%d%H}, {w:>5}, {a:>5}"),
        "4 lines",
    ),
    "TOA5": (
        '"TOA5","Hill","CR1000","1","Std.1","CPU:a.CR1","1","Hourly"\r\n'
        '"time","RECORD","wind","air"\r\n"TS","RN","m/s","C"\r\n"","","","Avg"\r\n'
        + body('"{t}",{n},{w},{a}\r', '"NAN"'),
        "units on lines 3, 4",
    ),
    "NSRDB": ("Source,Site,Lat,Lon,Unit\nNSRDB,12,40.1,-105.2,C\n" + CLEAN, "2 lines"),
    "USGS": (
        "# A survey\ntime\twind\tair\n20d\t14n\t14n\n" + body("{t}\t{w}\t{a}"),
        "units on line 3",
    ),
    "HOBO": (
        '"Plot Title: 12"\n"#","time","wind","air","Stopped"\n'
        + body("{n},{t:%Y/%m/%d %I:%M:%S %p},{w},{a}"),
        "1 line",
    ),
    "NASA POWER": (
        "-BEGIN HEADER-\nDates: 03/01/2031 through 03/02/2031\nair     Temperature (C)\n"
        "-END HEADER-\n" + CLEAN,
        "4 lines",
    ),
    "PVGIS": (
        "Latitude (degrees):\t45.0\nSlope: 30\n\ntime,wind,air\n"
        + body("{t:%Y%m%d:%H%M},{w},{a}")
        + "\nwind: speed (m/s)\nair: dry, shaded, at 2 m, in C\n\nPVGIS (c) a union, 2001-2031\n",
        "text below the table on lines 12, 13, 15",
    ),
    "end mark": (CLEAN + "END\n", "text below the table on line 8"),
    "total, then source": (CLEAN + "Total,31.7,43.84\n\nSource: us\n", "totals on line 8"),
    "NDBC": (
        "#time  wind  air\n#UTC  m/s  degC\n" + body("{t:%Y-%m-%dT%H:%M} {w:>4} {a:>6}", "MM"),
        "comments on line 2",
    ),
    "GML": (
        "# Use freely, with credit\n# air, wind: see below\n#\n# time wind air\n"
        + body("  {t:%Y%m%dT%H%M%SZ} {w} {a} ", "NaN"),
        "3 lines",
    ),
    "blank cells in fixed columns": (
        "Hill station\ntime                  wind     air\n"
        + body("{t}  {w:>5}  {a:>6}")
        + "\nPrepared in 2031\n",
        "text below the table on line 10",
    ),
    "one space between fixed columns": (
        "time       wind    air\n---------- ---- ------\n" + body("{t:%Y%m%d%H} {w:>4} {a:>6}"),
        "units on line 2",
    ),
    "aligned with decimal commas": (
        "Hill\ntime wind air\n" + body('"{t}" {w} {a}', "-").replace(".", ","),
        "1 line",
    ),
}


def in_utc(table):
    return table.frame.lazy().cast({pl.selectors.datetime(): pl.Datetime("us")}).collect()


@pytest.mark.parametrize("style", STYLES)
def test_styles_give_the_clean_table_and_say_what_was_skipped(file, style):
    text, note = STYLES[style]
    table = read_table(file(text), targets=["air"])
    assert in_utc(table).to_dict(as_series=False) == {"time": TIMES, "wind": WIND, "air": AIR}
    assert note in " ".join(table.notes)
    again = read_table_like(file(text), table.schema)
    assert in_utc(again).to_dict(as_series=False) == {"time": TIMES, "wind": WIND}


@pytest.mark.parametrize("style", ["TOA5", "NDBC", "PVGIS", "KNMI"])
def test_a_mistyped_target_is_looked_for_in_the_real_header(file, style):
    with pytest.raises(InputError, match="Did you mean 'air'"):
        read_table(file(STYLES[style][0]), targets=["aire"])


@pytest.mark.parametrize(
    ("text", "first_column"),
    [
        ("tag,y\n#red,1\n#blue,\n# 5 pencil,3\n#red,\n", ["#red", "#blue", "# 5 pencil", "#red"]),
        ("id,y\n#1,1\n#N/A,\n#3,3\n", ["#1", "#N/A", "#3"]),
        ("x,z,y\nnd,nd,\n1,nd,2\nnd,5,3\n4,5,6\n7,8,9\n", ["nd", "1", "nd", "4", "7"]),
        ("site,x,y\nup,,\nup,1,2\nNew York,,\n", ["up", "up", "New York"]),
        ("site,y\nup,oops\nup,2\nup,3\ndown,lost\n", ["up", "up", "up", "down"]),
        ("site,x,y\nup,1,2\nup,3,4\nNew Yo", ["up", "up", "New Yo"]),
        ("site,x,y\nup,1,2\nup,3,4\n\nNew York,nd,5\n", ["up", "up", "New York"]),
        ("t,x,y\n2031-03-01,1,2\n2031-03-0", ["2031-03-01", "2031-03-0"]),
        ("x,y\n1,2\n3,4\n5 kr,6 kr\n", ["1", "3", "5 kr"]),
        ("x z y\n1 2 3\n10 20 30\n40 5", ["1", "10", "40"]),
        ("x,y\n1,2\n\nx,y\n3,4\n", ["1", "x", "3"]),
        ("name,y\ny,1\nx,2\n", ["y", "x"]),
        ("name,y\nthe y axis,1\nthe x axis,2\n", ["the y axis", "the x axis"]),
        ("site name    y\nNew York     1\nLyon         2\n", ["New York", "Lyon"]),
    ],
)
def test_odd_rows_are_still_rows(file, text, first_column):
    name = text.replace("  ", ",").replace("x z", "x,z").partition(",")[0]
    table = read_table(file(text), targets=["y"], features=[name])
    assert (table.own[:, 0].to_list(), table.notes) == (first_column, ())


@pytest.mark.parametrize("cells", [["New York", "#1 Main St", "La Paz"], ["oops", "1 200", "lost"]])
def test_one_column_is_not_cut_at_spaces(file, cells):
    schema = read_table(file("site name,y\na,1\nb,2\n"), targets=["y"]).schema
    table = read_table_like(file("\n".join(["site name", *cells])), schema)
    assert table.frame.to_dict(as_series=False) == {"site name": cells}


def test_positions_outweigh_a_chance_match_in_the_count_of_words(file):
    text = "time                 wind speed     air\n" + body("{t}  {w:>10}  {a:>6}", "NA")
    table = read_table(file(text), targets=["air"])
    assert table.frame.to_dict(as_series=False) == {"time": TIMES, "wind speed": WIND, "air": AIR}


@pytest.mark.parametrize("row", ["10.5 2", "10.5 2 3 4"])
def test_spaces_that_could_mean_anything_are_refused(file, row):
    with pytest.raises(InputError, match=r"line 3 has \d cells for 3 column names"):
        read_table(file(f"x z y\n1 2 3\n{row}\n4 5 6\n"), targets=["y"])


def test_a_hash_stays_in_a_name_where_nothing_else_is_a_comment(file):
    table = read_table(file("# of rooms,y\n1,2\n3,4\n"), targets=["y"])
    assert table.features == ["# of rooms"]
    assert read_table(file("# y,x\n1,2\n3,4\n"), targets=["y"]).frame["# y"].to_list() == [1, 3]


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("20310301", datetime(2031, 3, 1)),
        ("203103010130", datetime(2031, 3, 1, 1, 30)),
        ("20310301_013005", datetime(2031, 3, 1, 1, 30, 5)),
        ("20310301 01:30", datetime(2031, 3, 1, 1, 30)),
        ("20310301-2400", datetime(2031, 3, 2)),
    ],
)
def test_compact_timestamps(read_cells, cell, moment):
    assert read_cells([cell, ""]) == ([moment, None], "dates; 1 missing")


def test_a_compact_timestamp_with_an_offset(read_cells):
    (moment,), description = read_cells(["20310301T013005.5+0100"])
    assert moment.isoformat() == "2031-03-01T01:30:05.500000+01:00"
    assert description == "dates; in the time zone Etc/GMT-1, which has these offsets"


@pytest.mark.parametrize("cells", [[20310301] * 9 + [20310399], [20310301.5], [31100101]])
def test_numbers_that_resemble_compact_dates(read_cells, cells):
    assert read_cells(cells) == (cells, "numbers")


def zipped(content, names=("data/", "data/a.csv", "__MACOSX/._a.csv")):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return packed.getvalue()


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zipped])
def test_compression(file, pack, monkeypatch):
    packed = pack(CLEAN.encode())
    assert read_table(file(packed)).frame["air"].to_list() == AIR
    with pytest.raises(InputError, match=r"Cannot unpack|not a readable workbook"):
        read_table(file(packed[:-20]))
    monkeypatch.setattr(compression.memory, "available", lambda: len(CLEAN))
    with pytest.raises(InputError, match="too much for the memory"):
        read_table(file(packed))


def test_a_zip_of_several_tables_is_refused(file):
    with pytest.raises(InputError, match="zip of several files, unpack"):
        read_table(file(zipped(CLEAN, ["a.csv", "b.csv"])))


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs the shared sample files")
def test_the_shared_samples():
    def read(name):
        return in_utc(read_table(SHARED / name, targets=["air"]))

    names = "packed.csv.gz commented.csv aligned.txt logger.dat legend.csv"
    for name in (*names.split(), "offset.parquet", "periods.parquet"):
        assert read(name).equals(read("clean.csv")), name
    assert read("merged.xlsx").group_by("site").agg(pl.len())["len"].to_list() == [20] * 3
