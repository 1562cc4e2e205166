import os
import select
import subprocess
import sys
from contextlib import contextmanager

import pytest

import steadfit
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
    assert b"Writing" in shown  # a quick stage may pass between two frames; the last cannot
    assert retitle.encode() not in shown
    assert shown.count(rb"\x1b]0;title\x07") == 2


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize(("name", "code"), [("SIGTERM", 143), ("SIGHUP", 129)])
def test_a_signal_while_writing_leaves_nothing(line, name, code):
    script = f"""
import os, signal
from steadfit.cli import fit, main
signal.signal(signal.{name}, signal.SIG_DFL)
def stop(*_):
    print(len(os.listdir()))
    signal.raise_signal(signal.{name})
fit.estimates = stop
main.app()
"""
    arguments = [sys.executable, "-c", script, "fit", line, "-t", "y", "--rows", "rows.csv"]
    result = subprocess.run(arguments, capture_output=True, text=True)
    # The input, the scratch file and the spool were there when the signal came.
    assert (result.returncode, result.stdout, result.stderr) == (code, "3\n", "")
    assert os.listdir() == ["line.csv"]


@pytest.fixture
def size_limit():
    """Within the block, files cannot grow past so many bytes."""
    resource = pytest.importorskip("resource")

    @contextmanager
    def limited(size):
        before = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)

    return limited


@pytest.mark.parametrize(
    ("output", "size"),
    [
        ("--model out.steadfit", 100),
        ("--report out.html", 100),
        ("--rows out.csv", 100),
        ("--rows out.csv", 3000),
        ("--rows out.parquet", 3000),
    ],
)
def test_a_failed_write_names_its_file(run, line, size_limit, output, size):
    with size_limit(size):
        message = run("fit", line, "-t", "y", *output.split(), code=1).stderr
    assert f" {output.split()[1]}: " in message
    assert "File too large" in message
    assert str(line.parent) not in message
    assert os.listdir() == ["line.csv"]


def test_a_failed_save_names_its_file(tmp_path):
    model = RobustKernelRegressor().fit([[i] for i in range(9)], list(range(9)))
    with pytest.raises(FileNotFoundError) as raised:
        steadfit.save(model, tmp_path / "absent" / "model")
    assert raised.value.filename == str(tmp_path / "absent" / "model")


def test_version(run):
    assert run("--version").stdout == f"steadfit {steadfit.__version__}\n"
