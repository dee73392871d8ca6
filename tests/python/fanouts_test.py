"""Walks with fanouts, and the node slots and degrees of sampled nodes."""

import pickle

import numpy as np
import pytest
import torch

import slotfeed.torch
from graph_libraries import write_lines

pytestmark = pytest.mark.usefixtures("data")


@pytest.fixture
def fan(tmp_path):
    """Node i has edges from all below it, the feature 10 i, and the tag 100 + i."""
    np.save(tmp_path / "x.npy", np.arange(6, dtype=np.float32)[:, None] * 10)
    (tmp_path / "nodes").write_text("".join(f"{i}\ttag:{100 + i}\n" for i in range(6)))
    return {
        "edges": write_lines(tmp_path / "edges", [(j, i) for i in range(6) for j in range(i)]),
        "nodes": tmp_path / "nodes",
        "node_slots": "tag",
        "features": tmp_path / "x.npy",
        "fanouts": [2, 2],
        "degrees": True,
    }


@pytest.fixture
def shop(tmp_path):
    nodes = [("u", 10), ("u", 11), ("i", 20), ("i", 21)]
    (tmp_path / "nodes").write_text("".join(f"{of}\t{i}\ttag:{100 + i}\n" for of, i in nodes))
    return {
        "edges": {"u2i": write_lines(tmp_path / "views", [(10, 21), (11, 21), (11, 20)])},
        "symmetric": True,
        "nodes": tmp_path / "nodes",
        "node_slots": "tag",
        "node_ids": "original",
        "fanouts": [-1],
    }


def walks(device, **settings):
    return slotfeed.torch.Loader(device=device, kind="walks", negatives=3, batch_size=2, **settings)


def test_pairs_lead_to_their_nodes_rows(fan, device):
    for lent in walks(device, show_clk=True, **fan):
        for batch in lent, pickle.loads(pickle.dumps(lent)):
            n_id = batch["n_id"]
            assert torch.equal(n_id[batch["pair_index"]], batch["pairs"])
            assert torch.equal(n_id[batch["negative_index"]], batch["negatives"])
            assert torch.equal(batch["x"][:, 0], n_id * 10.0)
            assert torch.equal(batch["degree"], n_id)
            assert torch.equal(batch["tag"].values, n_id + 100)
            assert torch.equal(batch.sparse.values, n_id + 100)
            assert batch.sparse.stride == len(n_id)
            assert batch["show"].shape == batch["clk"].shape == (len(n_id), 1)


def test_pyg_keeps_the_numbers_that_pairs_have(fan, device):
    pytest.importorskip("torch_geometric")
    for batch in walks(device, **fan):
        data = batch.to_pyg()
        assert data.validate()
        assert torch.equal(data.n_id[data.pair_index], data.pairs)
        assert torch.equal(data.n_id[data.negative_index], data.negatives)
        assert torch.equal(data.edge_index, batch["edge_index"])
        assert torch.equal(data.degree, data.n_id)


def test_typed_pairs_count_through_all_of_pygs_node_types(shop, device):
    pytest.importorskip("torch_geometric")
    for batch in walks(device, **shop):
        data = batch.to_pyg()
        assert data.validate()
        assert torch.equal(torch.cat(list(data.n_id_dict.values()))[data.pair_index], data.pairs)
        for nodes in data.node_stores:
            assert torch.equal(batch["tag"].values[nodes.slot_index], nodes.n_id + 100)


def test_a_repeated_seed_has_its_slots_and_degree_in_pyg(fan, device, tmp_path):
    pytest.importorskip("torch_geometric")
    seeds = write_lines(tmp_path / "seeds", [5, 3, 5])
    (batch,) = slotfeed.torch.Loader(device=device, kind="neighbors", seeds=seeds, **fan)
    data = batch.to_pyg()
    assert data.n_id[:3].tolist() == [5, 3, 5]
    assert torch.equal(data.degree, data.n_id)
    assert torch.equal(batch.to("cpu")["tag"].values[data.slot_index.cpu()], data.n_id.cpu() + 100)
