import os
import select
import subprocess
import sys

import pytest

from steadfit import RobustKernelRegressor

COMMAND = [sys.executable, "-c", "from steadfit.cli.main import app; app()"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit absent.csv -t y", "absent.csv does not exist"),
        ("fit line.csv -t yy", "Did you mean 'y'?"),
        ("fit line.csv -t y --feature xx", "Did you mean 'x'?"),
        ("fit line.csv -t y --rows line.csv", "is an input"),
        ("fit line.csv -t y --model m --report absent/r.html", "does not exist"),
        ("fit line.csv -t y --coverage 90", "--coverage must lie between 0 and 1"),
        ("fit line.csv -t y --loss-scale big", "--loss-scale must be a positive number"),
        ("fit line.csv -t y --bandwidth 1,2", "--bandwidth must be"),
        ("fit line.csv -t y --quantile 2", "quantile must lie between 0 and 1"),
        ("fit line.csv -t y --quantile 0.5 --loss huber", "not both"),
        ("fit line.csv -t y --date-order ymd", "--date-order takes"),
        ("predict absent line.csv", "absent: No such file"),
        ("predict line.csv line.csv", "is not a steadfit model file"),
        ("example line.csv", "exists and is not the example"),
        ("demo line.csv", "line.csv: File exists"),
    ],
)
def test_a_refusal_is_one_line_and_changes_nothing(run, line, arguments, message):
    before = line.read_bytes()
    result = run(*arguments.split(), code=1)
    assert message in result.stderr
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)
    assert (os.listdir(), line.read_bytes()) == (["line.csv"], before)


@pytest.mark.parametrize(
    ("error", "code", "message"),
    [(MemoryError(), 1, "out of memory"), (KeyboardInterrupt(), 130, "Interrupted.")],
)
def test_a_fit_that_is_cut_short(run, line, monkeypatch, error, code, message):
    def fail(*_):
        raise error

    monkeypatch.setattr(RobustKernelRegressor, "fit", fail)
    assert message in run("fit", line, "-t", "y", "--rows", "rows.csv", code=code).stderr
    assert os.listdir() == ["line.csv"]


def test_a_closed_pipe_is_silent(line):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        arguments = [*COMMAND, "fit", line, "-t", "y", "--rows", "-"]
        result = subprocess.run(arguments, stdout=pipe, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (141, b"")


def test_a_terminal_shows_progress_and_obeys_no_cell(line):
    pty = pytest.importorskip("pty")
    retitle = "\x1b]0;title\x07"
    header, *rows = line.read_text().splitlines()
    path = line.with_name(f"{retitle}.csv")
    path.write_text("\n".join([f"{header},note", f"{rows[0]},{retitle}", *rows[1:]]))
    screen, device = pty.openpty()
    arguments = [*COMMAND, "fit", path, "-t", "y", "--rows", "-"]
    environment = os.environ | {"TERM": "xterm"}
    shown = b""
    with subprocess.Popen(arguments, stdout=device, stderr=device, env=environment) as process:
        while process.poll() is None or select.select([screen], [], [], 0)[0]:
            if select.select([screen], [], [], 0.05)[0]:
                shown += os.read(screen, 65536)
    os.close(screen)
    os.close(device)
    assert process.returncode == 0, shown
    assert b"Fitting" in shown
    assert retitle.encode() not in shown
    assert shown.count(rb"\x1b]0;title\x07") == 2
