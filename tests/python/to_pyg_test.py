"""batch.to_pyg()."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch

from graph_libraries import REAL_GRAPHS, RealGraph, real_file, sampling_loader, write_lines

pyg = pytest.importorskip("torch_geometric")

pytestmark = pytest.mark.usefixtures("data")


@pytest.fixture
def ring(tmp_path):
    """Node i has an edge of weight i from the next, the feature 10 i and the label i."""
    np.save(tmp_path / "x.npy", np.arange(6, dtype=np.float32)[:, None] * 10)
    np.save(tmp_path / "y.npy", np.arange(6))
    return {
        "edges": write_lines(tmp_path / "edges", [((i + 1) % 6, i, i) for i in range(6)]),
        "features": tmp_path / "x.npy",
        "labels": tmp_path / "y.npy",
        "fanouts": [-1, -1],
    }


@pytest.fixture
def shop(tmp_path):
    return {
        "edges": {
            "u2i": write_lines(tmp_path / "views", [(10, 21), (11, 21), (11, 20)]),
            "i2sold2u": write_lines(tmp_path / "sales", [(22, 11)]),
        },
        "fanouts": [-1, -1],
    }


@pytest.mark.parametrize("name", REAL_GRAPHS)
def test_with_all_neighbours_the_subgraph_equals_pygs(name, device, tmp_path):
    real = RealGraph(name, tmp_path)
    # k_hop_subgraph knows no types, so each type's nodes get a range of their own.
    firsts = {node_type: 2**16 * i for i, node_type in enumerate(real.ids)}
    shifts = {key: torch.tensor([[firsts[key[0]]], [firsts[key[2]]]]) for key in real.edges}
    whole = torch.cat([ends + shifts[key] for key, ends in real.edges.items()], dim=1)
    for batch, seeds in zip(real.loader(3, device), real.seeds.split(8), strict=True):
        nodes, _, _, is_taken = pyg.utils.k_hop_subgraph(
            seeds + firsts[real.seed_type], 3, whole, directed=True
        )
        data = batch.to_pyg().cpu()
        assert data.validate()
        stores = dict(data.node_items() + data.edge_items()) if real.is_typed else {}
        n_id = {node_type: stores.get(node_type, data).n_id for node_type in real.ids}
        assert n_id[real.seed_type][:8].tolist() == seeds.tolist()
        assert sorted(torch.cat([n_id[of] + firsts[of] for of in n_id]).tolist()) == nodes.tolist()
        masks = is_taken.split([ends.shape[1] for ends in real.edges.values()])
        for (key, ends), mask in zip(real.edges.items(), masks, strict=True):
            own = stores.get(key, data)
            assert sorted(own.e_id.tolist()) == mask.nonzero().flatten().tolist()
            assert torch.equal(n_id[key[0]][own.edge_index[0]], ends[0, own.e_id])
            assert torch.equal(n_id[key[2]][own.edge_index[1]], ends[1, own.e_id])


def test_coras_own_files_give_features_and_classes(device):
    content = real_file("cora/cora.content.gz")
    files = {"edges": real_file("cora/cora.cites"), "features": content, "labels": content}
    (batch,) = sampling_loader(device, fanouts=[1], batch_size=4096, **files)
    data = batch.to_pyg()
    assert (data.batch_size, data.num_features, int(data.x.sum())) == (2708, 1433, 49216)
    assert data.y.bincount().tolist() == [298, 418, 818, 426, 217, 180, 351]


def test_data_has_pygs_names_and_the_batchs_memory(ring, device, tmp_path):
    (batch,) = sampling_loader(device, seeds=write_lines(tmp_path / "seeds", [4, 1]), **ring)
    data = batch.to_pyg()
    assert type(data) is pyg.data.Data
    for name in "x", "y", "n_id", "edge_index", "e_id", "edge_weight", "input_id", "seed_index":
        assert data[name].data_ptr() == batch[name].data_ptr(), name
    assert data.y.tolist() == [4, 1, 5, 2, 0, 3]
    assert (data.batch_size, data.num_nodes) == (2, 6)
    assert (data.num_sampled_nodes, data.num_sampled_edges) == ([2, 2, 2], [2, 2])
    x, edge_index, _ = pyg.utils.trim_to_layer(
        1, data.num_sampled_nodes, data.num_sampled_edges, data.x, data.edge_index
    )
    assert (x.flatten().tolist(), edge_index.tolist()) == ([40, 10, 50, 20], [[2, 3], [0, 1]])
    for moved in batch.to("cpu"), pickle.loads(pickle.dumps(batch)):
        assert moved.to_pyg().num_sampled_nodes == [2, 2, 2]


def test_a_repeated_seed_has_a_row_for_each_time(ring, device, tmp_path):
    (batch,) = sampling_loader(device, seeds=write_lines(tmp_path / "seeds", [4, 4, 1]), **ring)
    data = batch.to_pyg()
    assert data.y[: data.batch_size].tolist() == [4, 4, 1]
    assert data.seed_index.tolist() == data.input_id.tolist() == [0, 1, 2]
    assert (data.num_sampled_nodes, data.num_sampled_edges) == ([3, 2, 2], [3, 2])
    assert data.edge_index.tolist() == [[3, 3, 4, 5, 6], [0, 1, 2, 3, 4]]
    assert data.edge_weight.tolist() == data.e_id.tolist() == [4, 4, 1, 5, 2]
    assert batch["edge_index"].tolist() == [[2, 3, 4, 5], [0, 1, 2, 3]]


def test_links_come_with_their_labels(ring, device, tmp_path):
    links = write_lines(tmp_path / "links", [(1, 0), (2, 1)])
    (batch,) = sampling_loader(device, seed_edges=links, negatives=1, **ring)
    data = batch.to_pyg()
    assert data.n_id[data.edge_label_index][:, :2].tolist() == [[1, 2], [0, 1]]
    assert (data.edge_label.tolist(), data.input_id.tolist()) == ([1, 1, 0, 0], [0, 1])
    assert "batch_size" not in data


@pytest.mark.parametrize(
    ("node_ids", "users", "items"), [("index", [0, 1], [1, 2]), ("original", [10, 11], [21, 22])]
)
def test_hetero_data_counts_within_each_type(shop, node_ids, users, items, device, tmp_path):
    seeds = {"i": write_lines(tmp_path / "seeds", [21])}
    (batch,) = sampling_loader(device, seeds=seeds, node_ids=node_ids, **shop)
    data = batch.to_pyg()
    assert data.metadata() == (["u", "i"], [("u", "to", "i"), ("i", "sold", "u")])
    assert (data["u"].n_id.tolist(), data["i"].n_id.tolist()) == (users, items)
    assert data.batch_size_dict == {"i": 1}
    assert data.num_sampled_edges_dict == {("u", "to", "i"): [2, 0], ("i", "sold", "u"): [0, 1]}


def test_seeds_of_every_type_give_each_a_batch_size(shop, device):
    data = next(iter(sampling_loader(device, batch_size=3, **shop))).to_pyg()
    assert data.batch_size_dict == {"u": 2, "i": 1}
    assert data.input_id.tolist() == [0, 1, 2]


@pytest.mark.cuda
def test_converting_leaves_a_models_queued_work_alone(shop):
    first, second = sampling_loader("cuda", batch_size=3, **shop)
    first.to_pyg()  # the first time pins memory and loads kernels, which may wait
    torch.cuda.synchronize()
    torch.cuda._sleep(2**31)
    assert second.to_pyg().batch_size_dict == {"u": 0, "i": 2}
    assert not torch.cuda.current_stream().query()
    torch.cuda.synchronize()


@pytest.mark.parametrize("method", ["to_pyg", "to_dgl", "to_dgl_blocks"])
def test_other_kinds_of_batch_are_refused(method, make_loader, ring):
    walks = type(make_loader())(kind="walks", edges=ring["edges"], device="cpu")
    for loader in make_loader(), walks:
        with pytest.raises(TypeError, match="kind = neighbors"):
            getattr(next(iter(loader)), method)()


def test_importing_slotfeed_imports_neither_library():
    check = "import sys, slotfeed.torch; assert not {'dgl', 'torch_geometric'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_keywords_take_fanouts_by_type_but_no_ids_for_files(shop):
    (batch,) = sampling_loader(**{**shop, "fanouts": {"i2sold2u": [-1]}})
    assert (len(batch["e_id.u2i"]), len(batch["e_id.i2sold2u"])) == (0, 1)
    with pytest.raises(TypeError, match="seeds names files, not 21"):
        sampling_loader(seeds={"i": [21]}, **shop)
