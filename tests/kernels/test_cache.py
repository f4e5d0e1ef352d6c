import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import hsiscale


@pytest.mark.slow
@pytest.mark.parametrize("has_home", [True, False])
def test_an_install_that_cannot_be_written_to(has_home, tmp_path):
    kept_out = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(hsiscale.__file__).parent, tmp_path / "hsiscale", ignore=kept_out)
    (tmp_path / "hsiscale/kernels/__pycache__").touch()  # no user can make a folder there
    home = tmp_path / "home"
    home.mkdir() if has_home else home.touch()
    environment = {
        k: v for k, v in os.environ.items() if k not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    }
    code = "import numpy, hsiscale.kernels.linear as k; print(k.squared_length(numpy.ones((1, 3))))"
    printed = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment | {"HOME": str(home)}
    )
    assert printed.strip() == b"[[3.]]"
    assert any(home.rglob("*.nbc")) == has_home
