"""Weights, strings, transforms, sampling and skipping, as Python sees them."""

import pickle

import numpy as np
import pytest
import torch

import slotfeed
from slotfeed.torch import Loader
from support import ROWS, rows_of, write_data

LOGKEY = "000000000000de0300000000000000ff"


@pytest.fixture
def read_text(tmp_path, data):
    def read(text, kind=Loader, **settings):
        (tmp_path / "text").write_bytes(text)
        [batch] = kind(files=tmp_path / "text", **settings)
        return batch

    return read


@pytest.fixture
def weighted(read_text, device):
    text = b"1 1:5:.5 0:6:2 1:7:3\n0 0:1:4\n"
    return read_text(text, format="libffm", slots="label:float a:id b:id", device=device)


def test_weights_lie_as_the_values_do(weighted):
    for batch in weighted, weighted.to("cpu"), pickle.loads(pickle.dumps(weighted)):
        assert batch["a"].weights.tolist() == [2, 4]
        assert batch["b"].weights.tolist() == [0.5, 3]
        assert batch.sparse.values.tolist() == [6, 1, 5, 7]
        assert batch.sparse.weights.tolist() == [2, 4, 0.5, 3]


def test_pooling_heeds_weights(weighted, device):
    table = torch.arange(8.0, device=device).unsqueeze(1)
    bag = torch.nn.EmbeddingBag.from_pretrained(table, mode="sum")
    assert weighted["b"].pool(bag).tolist() == [[5 * 0.5 + 7 * 3], [0]]


def test_torchrec_gets_the_weights(weighted):
    pytest.importorskip("torchrec")
    assert weighted.sparse.to_kjt()["b"].weights().tolist() == [0.5, 3]


def test_sparse_has_weights_only_if_all_its_slots_do(read_text):
    lent = read_text(b"1 qid:9 3:.5\n", format="libsvm", slots="label:float qid:id x:id")
    for batch in lent, pickle.loads(pickle.dumps(lent)):
        assert batch.sparse.weights is None
        assert batch["qid"].weights is None
        assert batch["x"].weights.tolist() == [0.5]


def test_the_plain_loader_has_weights_and_strings(read_text):
    batch = read_text(
        b"row-1 1 3:.5\n",
        slotfeed.Loader,
        format="libsvm",
        slots="key:string label:float x:id",
        leading=["key", "label"],
        device="cpu",
    )
    assert batch["key"] == ["row-1"]
    assert np.from_dlpack(batch.sparse.weights).tolist() == [0.5]


def test_prefixes_come_back_with_the_batch(read_text, device):
    lent = read_text(
        f"1 café 1 {LOGKEY} 1 7\n1 ".encode() + b"\xff" + f" 1 {LOGKEY}x 0\n".encode(),
        format="multislot",
        slots="a:id",
        prefixes=["content", "logkey"],
        device=device,
    )
    for batch in lent, lent.to("cpu"), pickle.loads(pickle.dumps(lent)):
        assert batch["ins_id"] == [LOGKEY, LOGKEY + "x"]
        assert batch["content"] == ["café", "\udcff"]
        assert [batch[name][0, 0] for name in ("search_id", "rank", "cmatch")] == [255, 3, 222]
        assert batch.sparse.keys == ["a"]


@pytest.mark.parametrize(
    "transforms",
    [
        "a:mod(10) b:mod(7):pad(2,6)",
        ["a:mod(10)", "b:mod(7):pad(2,6)"],
        {"a": "mod(10)", "b": ["mod(7)", "pad(2,6)"]},
    ],
)
def test_transforms_give_cardinalities_and_padded_slots(make_loader, transforms):
    loader = make_loader(transforms=transforms, batch_size=3)
    assert {name: loader.cardinalities[name] for name in "ab"} == {"a": 10, "b": 7}
    assert "n" not in loader.cardinalities
    lent = next(iter(loader))
    for batch in lent, pickle.loads(pickle.dumps(lent)):
        assert batch["a"].values.tolist() == [6, 7, 8]
        assert batch["b"].tolist() == [[6, 6], [1, 6], [2, 3]]
        assert batch["b_length"].tolist() == [[0], [1], [2]]
        assert batch.sparse.keys == ["a"]


def test_rates_may_be_any_float(make_loader):
    loader = make_loader(negative_rate=1e-8, sample_seed=3)
    assert rows_of(*loader) == list(range(1, ROWS, 2))
    assert loader.rows == ROWS // 2


def test_skipped_records_are_counted(make_loader, device, tmp_path):
    path = write_data(tmp_path / "bad.tsv", range(5))
    path.write_text(path.read_text().replace("3.5", "oh"))
    [batch] = make_loader(device, files=path, on_bad_record="skip")
    assert rows_of(batch) == [0, 1, 2, 4]
    assert batch.skipped == pickle.loads(pickle.dumps(batch)).skipped == 1
    with pytest.raises(slotfeed.DataError, match="max_bad_records"):
        list(make_loader(device, files=path, on_bad_record="skip", max_bad_records=0))
