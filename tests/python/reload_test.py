"""Loaders on a service that is reloaded, and files that come meanwhile."""

import json
import signal
import tempfile
from pathlib import Path

import pytest

from slotfeed.torch import Loader
from support import Service, rows_of, wait_until, write_data


@pytest.fixture
def growing(tmp_path):
    write_data(tmp_path / "1.tsv", range(128))
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        running = Service(Path(folder), tmp_path, log)
        running.add_file = lambda: write_data(tmp_path / "2.tsv", range(128, 256))
        yield running
        running.kill()


def reload(service, old="", new=""):
    service.config.write_text(service.config.read_text().replace(old, new))
    service.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "reloaded" in Path(service.log.name).read_text())


def test_a_pass_ends_as_it_began_and_the_next_is_new(growing, device):
    loader = Loader(growing.socket, device=device)
    batches = iter(loader)
    first = next(batches)
    growing.add_file()
    reload(growing, "batch_size = 64", "batch_size = 32\n[pipeline.second]\nextends = main")
    assert len(loader) == 2
    assert rows_of(first, *batches) == list(range(128))
    assert [batch.rows for batch in loader] == [32] * 8
    assert (len(loader), loader.epoch) == (8, 2)


def test_the_length_between_passes_is_that_of_the_next(growing):
    loader = Loader(growing.socket, device="cpu")
    assert len(list(loader)) == len(loader) == 2
    list(loader)
    growing.add_file()
    reload(growing)
    assert (len(loader), loader.rows) == (4, 256)


def test_a_loader_follows_other_slots(growing):
    loader = Loader(growing.socket, device="cpu")
    assert len(list(loader)) == 2
    reload(growing, "y:float", "z:float")
    assert "z" in next(iter(loader))
    assert "y" not in loader.slots


def test_a_loader_whose_pipeline_has_gone_is_told(growing):
    loader = Loader(growing.socket, device="cpu")
    assert len(list(loader)) == 2
    reload(growing, "[pipeline.main]", "[pipeline.renamed]")
    with pytest.raises(ValueError, match="renamed"):
        next(iter(loader))


def test_ranks_agree_on_each_epoch(growing):
    early, late = (Loader(growing.socket, device="cpu", rank=rank, world=2) for rank in (0, 1))
    assert sorted(rows_of(*early, *late)) == list(range(128))
    begun = iter(early)
    growing.add_file()
    reload(growing)
    assert sorted(rows_of(*late, *begun)) == list(range(128))
    assert sorted(rows_of(*early, *late)) == list(range(256))
    assert (len(early), len(late)) == (2, 2)


@pytest.mark.parametrize("is_private", [False, True])
def test_a_state_keeps_its_files(growing, is_private):
    def make():
        return Loader(growing.config if is_private else growing.socket, device="cpu", shuffle=True)

    loader = make()
    batches = iter(loader)
    next(batches)
    state = json.dumps(loader.state_dict())
    rest = rows_of(*batches)
    growing.kill()
    growing.add_file()
    growing.start()

    loader = make()
    loader.load_state_dict(json.loads(state))
    assert len(loader) == 2
    assert rows_of(*loader) == rest
    assert sorted(rows_of(*loader)) == list(range(256))
    assert len(loader) == 4
