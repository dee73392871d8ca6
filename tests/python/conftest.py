import gc
import os
import tempfile
from pathlib import Path

import pytest
import torch

import slotfeed.torch
from support import ROWS, Service, settings_for, write_data


def pytest_configure(config):
    config.addinivalue_line("markers", "cuda: needs a GPU")
    # Or JAX takes most of the GPU's memory from the producer.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("there is no GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    return request.param


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        for name in "CACHE_DIRECTORY", "RANK", "WORLD_SIZE", "LOCAL_RANK":
            patch.delenv(name, raising=False)
        # The frameworks' millions of objects would make each collection slow.
        gc.freeze()
        yield


@pytest.fixture(scope="session")
def data(tmp_path_factory, environment):
    """A file of ROWS records. One producer serves all tests, because each on a GPU takes 1 s."""
    path = write_data(tmp_path_factory.mktemp("data") / "rows.tsv", range(ROWS))
    with slotfeed.Loader(**settings_for(path)) as keeper:
        assert keeper.slots
        yield path


@pytest.fixture
def make_loader(data):
    def make(device="cpu", kind=slotfeed.torch.Loader, **changes):
        return kind(device=device, **{**settings_for(data), **changes})

    yield make
    gc.collect()


@pytest.fixture
def service(data):
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as folder:
        running = Service(Path(folder), data)
        yield running
        running.kill()
