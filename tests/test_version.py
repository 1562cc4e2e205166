import subprocess
import sys
from importlib.metadata import version

import steadfit


def test_the_version_is_the_installed_one():
    assert steadfit.__version__ == version("steadfit")


def test_importing_reads_neither_the_version_nor_numpy():
    code = "import sys; old = {*sys.modules}; import steadfit; print(*{*sys.modules} - old)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "steadfit" in loaded
    assert not loaded & {"importlib.metadata", "numpy"}
