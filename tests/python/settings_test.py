"""Naming the data: INI files, sockets and keywords; and what is refused."""

import itertools
import pickle

import pytest

import slotfeed
from slotfeed.torch import Loader
from support import ROWS, SLOTS, children, rows_of, write_config, write_data


def test_an_ini_file_with_keywords_over_it(data, tmp_path):
    config = write_config(tmp_path / "feed.ini", data)
    with config.open("a") as file:
        file.write("[pipeline.valid]\nextends = main\nsplit = 0.9:1\n")
    assert rows_of(*Loader(config, "valid")) == list(range(900, ROWS))
    loader = Loader(str(config), pipeline="main", batch_size=300, drop_last=True, label="y")
    assert [batch.rows for batch in loader] == [300] * 3
    assert loader.slots["y"].is_label


def test_a_socket(service):
    assert rows_of(*Loader(service.socket, device="cpu", batch_size=100)) == list(range(ROWS))


def test_random_splits_stay_apart(make_loader):
    def part(split, seed):
        loader = make_loader(split=split, split_by="random", shuffle=True, seed=seed)
        loader.set_epoch(seed)
        return sorted(rows_of(*loader))

    train, valid = part((0, 0.8), seed=1), part((0.8, 1), seed=2)
    assert sorted(train + valid) == list(range(ROWS))
    assert valid != list(range(ROWS - len(valid), ROWS))


def test_odd_file_names(make_loader, tmp_path):
    names = ["a b.tsv", 'c,"d".tsv', "@e;#'.tsv"]
    paths = [write_data(tmp_path / name, [row]) for row, name in enumerate(names)]
    assert rows_of(*make_loader(files=paths)) == [0, 1, 2]
    assert rows_of(*make_loader(files=str(paths[0]))) == [0]
    assert rows_of(*make_loader(files=f"{tmp_path}/a *")) == [0]


@pytest.mark.parametrize(
    "slots", [{"the price": "float", "C1..C2": "id"}, ["the price:float", "C1..C2:id"]]
)
def test_slots_as_python_values(tmp_path, slots):
    (tmp_path / "data").write_text("1.5;2;3\n")
    [batch] = Loader(
        files=tmp_path / "data", slots=slots, label=["the price"], separator=";", header=False
    )
    assert batch["the price"].tolist() == [[1.5]]
    assert batch.sparse.keys == ["C1", "C2"]


def test_relative_paths_start_where_the_loader_was_made(tmp_path, monkeypatch):
    write_data(tmp_path / "rows.tsv", range(3))
    write_config(tmp_path / "feed.ini", "rows.tsv")
    monkeypatch.chdir(tmp_path)
    loaders = Loader("feed.ini"), Loader(files="rows.tsv", slots=SLOTS)
    monkeypatch.chdir("/")
    assert [rows_of(*loader) for loader in loaders] == [[0, 1, 2]] * 2


def test_loaders_share_one_producer(make_loader, data, tmp_path):
    loaders = make_loader(), make_loader(seed=4), Loader(write_config(tmp_path / "a.ini", data))
    batches = [next(iter(loader)) for loader in loaders]
    assert len(batches) == 3
    assert len(children()) == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"batchsize": 3}, 'did you mean "batch_size"'),
        ({"files": "/no/such/file"}, "/no/such/file"),
        ({"batch_size": 0}, "batch_size"),
        ({"batch_size": 2**32 + 1}, "batch_size"),
        ({"seed": -1}, "seed"),
        ({"rank": 2, "world": 2}, "rank"),
        ({"world": 2}, "rank and world"),
        ({"device": "tpu"}, "device"),
        ({"num_workers": 0}, "no num_workers: .*threads="),
        ({"pin_memory": True}, "no pin_memory: .*device="),
        ({"collate_fn": list}, "no collate_fn: .*in the loop"),
        ({"sampler": itertools.count()}, "no sampler: .*shuffle="),
        ({"world_size": 2}, "no world_size: use world="),
    ],
)
def test_bad_settings_are_named(make_loader, changes, message):
    with pytest.raises(slotfeed.ConfigError, match=message):
        iter(make_loader(**changes))


@pytest.mark.parametrize("changes", [{"shuffle": "no"}, {"batch_size": 1.5}, {"files": {"a", "b"}}])
def test_wrong_types_are_named(make_loader, changes):
    with pytest.raises(TypeError, match=next(iter(changes))):
        make_loader(**changes)


def test_a_bad_record_keeps_raising_the_producers_message(make_loader, tmp_path):
    path = write_data(tmp_path / "bad.tsv", range(5))
    path.write_bytes(path.read_bytes().replace(b"3.5", b"oh\xff"))
    batches = iter(make_loader(files=path))
    for _ in range(2):
        with pytest.raises(slotfeed.DataError, match=r"bad\.tsv:4.*oh") as caught:
            list(batches)
    assert pickle.loads(pickle.dumps(caught.value)).errno == caught.value.errno
