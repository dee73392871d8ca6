"""Installing with pip, and then working far from the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROWS, write_config

CHECKOUT = Path(__file__).parents[2]
CPU_ONLY = "--config-settings=cmake.define.SLOTFEED_CUDA=OFF"

builds = pytest.mark.skipif(
    not os.environ.get("SLOTFEED_TEST_INSTALL"), reason="takes minutes: set SLOTFEED_TEST_INSTALL=1"
)


def run(*command, folder=None, check=True):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 or not check, done.stdout + done.stderr
    return done.stdout if check else done.stdout + done.stderr


def install_and_read(what, data, folder):
    import pyarrow
    from pyarrow import parquet

    run(sys.executable, "-m", "venv", folder / "venv")
    commands = folder / "venv" / "bin"
    run(commands / "pip", "install", CPU_ONLY, what)
    config = write_config(folder / "feed.ini", data)
    dumped = run(commands / "slotfeed", "dump", config, folder=folder).splitlines()
    assert sum(json.loads(line)["rows"] for line in dumped) == ROWS
    count = "import slotfeed; print(sum(batch.rows for batch in slotfeed.Loader('feed.ini')))"
    assert run(commands / "python", "-c", count, folder=folder) == f"{ROWS}\n"

    parquet.write_table(pyarrow.table({"x": [7]}), folder / "a.pq")
    assert "slots = x:float" in run(commands / "slotfeed", "init", "a.pq", folder=folder)

    [package] = folder.glob("venv/lib/*/site-packages/slotfeed")
    assert (package / "py.typed").exists()
    assert (package / "_native.pyi").exists()
    libraries = run("ldd", package / "bin" / "slotfeed", package / "_native.abi3.so")
    assert not [name for name in ("uring", "iniparser", "jansson") if f"lib{name}" in libraries]


@builds
def test_a_wheel(data, tmp_path):
    run(sys.executable, "-m", "pip", "wheel", CPU_ONLY, "--wheel-dir", tmp_path, CHECKOUT)
    [wheel] = tmp_path.glob("slotfeed-*-cp310-abi3-*.whl")
    install_and_read(wheel, data, tmp_path)


@builds
def test_a_git_url(data, tmp_path):
    install_and_read(f"git+{CHECKOUT.as_uri()}", data, tmp_path)


@builds
def test_missing_libraries_are_named(tmp_path):
    hide = "--config-settings=cmake.define.CMAKE_IGNORE_PATH=/usr/include;/include"
    output = run(
        sys.executable, "-m", "pip", "wheel", CPU_ONLY, hide, CHECKOUT, folder=tmp_path, check=False
    )
    assert "apt-get install" in output
    assert "liburing-dev" in output


def test_the_package_runs_the_command():
    done = subprocess.run([sys.executable, "-m", "slotfeed", "--help"], capture_output=True)
    assert done.returncode == 0
    assert b"dump" in done.stdout
