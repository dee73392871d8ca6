"""Which epoch a pass reads, and resuming in the middle of one."""

import copy
import itertools
import json
import pickle

import pytest

import slotfeed
from slotfeed._passes import Pass
from support import ROWS, rows_of, write_data


def rows_in_epoch(make_loader, epoch):
    loader = make_loader(shuffle=True)
    loader.set_epoch(epoch)
    return rows_of(*loader)


def state_after(loader, count):
    batches = iter(loader)
    for _ in range(count):
        next(batches)
    return json.loads(json.dumps(loader.state_dict()))


@pytest.fixture(params=["its own reader", "a new reader"])
def who_tells(request, monkeypatch):
    """What follows a pass's last batch may not have arrived by the time the pass is left."""
    if request.param == "a new reader":
        monkeypatch.setattr(Pass, "_glance", lambda self: self._was_at_end)


def test_each_finished_pass_advances_the_epoch(make_loader, device):
    loader = make_loader(device, shuffle=True)
    passes = [rows_of(*loader) for _ in range(3)]
    assert passes == [rows_in_epoch(make_loader, epoch) for epoch in range(3)]
    assert passes[0] != passes[1]
    assert sorted(passes[1]) == list(range(ROWS))
    loader.sampler.set_epoch(1)
    assert rows_of(*loader) == passes[1]


@pytest.mark.usefixtures("who_tells")
def test_an_unfinished_pass_starts_again(make_loader, device):
    loader = make_loader(device, shuffle=True)
    first = rows_of(*itertools.islice(loader, 3))
    assert rows_of(*loader)[: len(first)] == first
    assert loader.epoch == 1


@pytest.mark.usefixtures("who_tells")
@pytest.mark.parametrize("world", [1, 2])
def test_taking_every_batch_finishes_a_pass(make_loader, world):
    loader, steps = make_loader(shuffle=True, rank=0, world=world), 16 // world
    for epoch in range(3):
        assert {batch.epoch for batch in itertools.islice(loader, steps)} == {epoch}
    loader.set_epoch(2)
    rows_of(*itertools.islice(loader, steps - 1))
    assert loader.epoch == 2
    rows_of(*itertools.islice(loader, steps))
    assert loader.epoch == 3
    rows_of(*itertools.islice(loader, steps))
    state = loader.state_dict()
    assert (state["epoch"], state["batch"]) == (4, 0)


def test_zipped_loaders_advance_together(make_loader):
    loaders = make_loader(), make_loader()
    for epoch in range(3):
        assert {(a.epoch, b.epoch) for a, b in zip(*loaders, strict=False)} == {(epoch, epoch)}


@pytest.mark.usefixtures("who_tells")
def test_a_living_iterator_at_its_end_counts_once(make_loader):
    loader = make_loader()
    batches = iter(loader)
    rows_of(*itertools.islice(batches, 16))
    assert loader.epoch == 0
    assert next(iter(loader)).epoch == 1
    assert list(batches) == []
    assert loader.epoch == 1


@pytest.mark.usefixtures("who_tells")
def test_a_pass_resumed_at_a_larger_world_finishes_at_its_own_end(make_loader):
    state = state_after(make_loader(), 8)
    for steps, epoch in (1, 0), (2, 1):
        loader = make_loader(rank=0, world=4)
        assert len(loader) == 4
        loader.load_state_dict(state)
        rows_of(*itertools.islice(loader, steps))
        assert loader.epoch == epoch


def test_a_finished_iterator_stays_finished(make_loader):
    loader = make_loader()
    batches = iter(loader)
    assert len(list(batches)) == 16
    assert list(batches) == []
    assert loader.epoch == 1


def test_an_old_pass_does_not_undo_set_epoch(make_loader):
    loader = make_loader()
    batches = iter(loader)
    next(batches)
    loader.set_epoch(7)
    assert {batch.epoch for batch in batches} == {0}
    assert loader.state_dict()["epoch"] == 7


def test_set_epoch_counts_until_the_first_batch(make_loader):
    loader = make_loader()
    batches = iter(loader)
    loader.set_epoch(7)
    assert {batch.epoch for batch in batches} == {7}
    assert loader.epoch == 8


@pytest.mark.parametrize("taken", [0, 1, 9, 16])
@pytest.mark.parametrize("shuffle", [False, True])
def test_a_state_continues_with_the_next_batch(make_loader, device, shuffle, taken):
    whole = make_loader(shuffle=shuffle)
    expected = [rows_of(*whole), rows_of(*whole)]
    state = state_after(make_loader(device, shuffle=shuffle), taken)
    assert (state["epoch"], state["batch"]) == (0, taken)
    assert len(json.dumps(state)) < 500

    resumed = make_loader(device, shuffle=shuffle)
    resumed.load_state_dict(state)
    assert resumed.state_dict() == state
    assert rows_of(*resumed) == expected[0][64 * taken :]
    assert rows_of(*resumed) == expected[1]


def test_a_state_between_passes_starts_the_next_epoch(make_loader):
    loader, resumed = make_loader(shuffle=True), make_loader(shuffle=True)
    list(loader)
    resumed.load_state_dict(loader.state_dict())
    assert rows_of(*resumed) == rows_in_epoch(make_loader, 1)


def test_each_batch_carries_its_own_state(make_loader):
    loader = make_loader(shuffle=True)
    batches = list(loader)
    loader.load_state_dict(batches[4].state_dict())
    assert rows_of(*loader) == rows_of(*batches[5:])


def test_a_loaded_state_lasts_until_it_is_used_or_replaced(make_loader):
    loader = make_loader()
    loader.set_epoch(3)
    state = state_after(loader, 5)
    loader = make_loader()
    loader.load_state_dict(state)
    loader.set_epoch(3)
    iter(loader)
    assert [next(iter(loader)).index for _ in range(2)] == [5, 0]
    loader.load_state_dict(state)
    loader.set_epoch(4)
    assert next(iter(loader)).index == 0


@pytest.mark.parametrize(
    "changes", [{"seed": 9}, {"shuffle": False}, {"chunk_size": 999}, {"split": (0, 0.5)}]
)
def test_changed_settings_are_refused_by_name(make_loader, changes):
    state = state_after(make_loader(shuffle=True), 2)
    loader = make_loader(**{"shuffle": True, **changes})
    with pytest.raises(slotfeed.ConfigError, match=next(iter(changes))):
        loader.load_state_dict(state)
    assert next(iter(loader)).index == 0


def test_changed_files_are_refused(make_loader, tmp_path):
    path = write_data(tmp_path / "changing.tsv", range(200))
    state = state_after(make_loader(files=path), 1)
    write_data(path, range(201))
    with pytest.raises(slotfeed.ConfigError, match="files"):
        make_loader(files=path).load_state_dict(state)


@pytest.mark.parametrize("taken", [1, None])
def test_each_pass_reads_the_files_as_they_are(make_loader, tmp_path, taken):
    path = write_data(tmp_path / "changing.tsv", range(100))
    loader = make_loader(files=path)
    rows_of(*itertools.islice(loader, taken))
    assert len(loader) == 2
    write_data(path, range(500, 700))
    assert rows_of(*loader) == list(range(500, 700))
    assert (len(loader), loader.rows) == (4, 200)


@pytest.mark.parametrize("state", [{}, None, {"position": "nonsense"}])
def test_other_states_are_refused(make_loader, state):
    with pytest.raises(slotfeed.ConfigError):
        make_loader().load_state_dict(state)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_copy_of_a_loader_starts_where_the_next_pass_would(make_loader, duplicate):
    loader = make_loader(shuffle=True)
    list(loader)
    batches = iter(loader)
    first = next(batches)
    assert rows_of(*duplicate(loader)) == rows_of(first, *batches)
