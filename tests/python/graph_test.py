"""Graph pipelines through the loaders."""

import pickle

import numpy as np
import pytest
import torch

import slotfeed
import slotfeed.torch

BIG = 2**63 + 5


@pytest.fixture
def shop(tmp_path, data):
    """Users and items share the id 1. A user's tag is its id, twice."""
    folder = tmp_path / "a folder"
    folder.mkdir()
    (folder / "clicks").write_text(f"1 1\n1 7\n{BIG} 7\n")
    (folder / "nodes").write_text(f"u 1 tag:1,1\nu {BIG} tag:{BIG},{BIG}\ni 1\ni 7\ni 9\n")
    return {
        "kind": "walks",
        "edges": {"u2i": folder / "clicks"},
        "nodes": folder / "nodes",
        "node_slots": ["tag"],
        "symmetric": True,
    }


def test_the_loader_maps_nodes_to_ids_and_back(shop, device):
    loader = slotfeed.Loader(device=device, **shop)
    graph = loader.graph
    assert (loader.num_nodes, graph.num_edges) == (5, 6)
    assert graph.node_types == {"u": range(2), "i": range(2, 5)}
    assert graph.edge_types == {"u2i": ("u", "i", 3), "i2u": ("i", "u", 3)}
    assert np.asarray(graph.ids).tolist() == [1, BIG, 1, 7, 9]
    assert [graph.index_of(BIG), graph.index_of(BIG - 2**64), graph.index_of(1, "i")] == [1, 1, 2]
    with pytest.raises(KeyError, match="give its type"):
        graph.index_of(1)
    with pytest.raises(KeyError, match="no u 7"):
        graph.index_of(7, "u")
    for near_miss in 7.5, 2**64 + 7:
        with pytest.raises(KeyError, match="has no node"):
            graph.index_of(near_miss)
    with pytest.raises(KeyError, match="it has u, i"):
        graph.index_of(7, "item")
    assert loader.cardinalities == {"pairs": 5}
    assert pickle.loads(pickle.dumps(graph)).ids == graph.ids


def test_the_loader_follows_a_graph_that_grows(tmp_path, data):
    (tmp_path / "edges").write_text("1 2\n")
    loader = slotfeed.Loader(kind="walks", edges=tmp_path / "edges", output="nodes")
    assert loader.cardinalities == {"nodes": 2}
    (tmp_path / "edges").write_text("1 2\n2 3\n")
    assert [batch.rows for batch in loader] == [3]
    assert (loader.cardinalities, loader.num_nodes) == ({"nodes": 3}, 3)


def test_string_ids_come_back_as_they_were_written(tmp_path, data):
    names = ["zoë", "Zoe", "a", "ab"]
    (tmp_path / "edges").write_text("".join(f"{name}\ta\n" for name in names * 2))
    graph = slotfeed.Loader(kind="walks", edges=tmp_path / "edges", header=False).graph
    assert list(graph.ids) == sorted(names)
    assert [graph.ids[graph.index_of(name)] for name in names] == names
    assert graph.ids[-2:] == ["ab", "zoë"]


def test_a_batch_has_its_nodes_features_wherever_it_is_moved(shop, device):
    loader = slotfeed.torch.Loader(
        device=device, meta_path=["u2i-i2u"], negatives=2, pair_labels={"u2i": 4}, **shop
    )
    assert (len(loader), loader.rows) == (1, 2)
    (lent,) = loader
    for batch in lent, lent.to("cpu"), pickle.loads(pickle.dumps(lent)):
        pairs = batch["pairs"].cpu()
        listed = torch.cat([pairs.flatten(), batch["negatives"].cpu().flatten()])
        assert batch.rows == 2
        assert batch.sparse.stride == len(listed) == 4 * len(pairs)
        assert batch["tag"].lengths.tolist() == [2 * (node < 2) for node in listed.tolist()]
        tags = [[1, 1], [BIG - 2**64] * 2, [], [], []]
        assert batch["tag"].values.tolist() == [tag for node in listed for tag in tags[node]]
        is_mixed = (pairs[:, 0] < 2) != (pairs[:, 1] < 2)
        assert batch["pair_label"][:, 0].tolist() == (4 * is_mixed).tolist()


def test_walks_resume_in_the_middle_of_a_later_epoch(shop, device):
    def make():
        keys = {"output": "walks", "walks_per_node": 9, "batch_size": 4, "shuffle": True}
        return slotfeed.torch.Loader(device=device, **keys, **shop)

    loader = make()
    first = [batch["walks"].values.tolist() for batch in loader]
    second = [(batch["walks"].values.tolist(), batch.state_dict()) for batch in loader]
    assert first != [walks for walks, _ in second]
    resumed = make()
    resumed.load_state_dict(second[4][1])
    assert [batch["walks"].values.tolist() for batch in resumed] == [w for w, _ in second[5:]]


def test_distinct_first_hops_take_each_weighted_edge_of_a_hub_once(tmp_path, data, device):
    (tmp_path / "star").write_text("".join(f"0 {leaf} {leaf % 7}\n" for leaf in range(7, 307)))
    keys = {"output": "walks", "first_hop": "distinct", "walks_per_node": 999}
    (batch,) = slotfeed.torch.Loader(
        kind="walks", edges=tmp_path / "star", node_ids="original", device=device, **keys
    )
    leaves = batch["walks"].values[1::2].tolist()
    assert sorted(leaves) == [leaf for leaf in range(7, 307) if leaf % 7]


def test_a_slot_pipeline_has_no_graph(make_loader):
    with pytest.raises(slotfeed.ConfigError, match="has no graph"):
        _ = make_loader().graph
