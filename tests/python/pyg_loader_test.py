"""slotfeed.pyg: the loaders that are made from a Data or a HeteroData."""

import gc
import importlib
import os
import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch

from graph_libraries import write_lines
from slotfeed import ConfigError

pyg = pytest.importorskip("torch_geometric")

from slotfeed.pyg import LinkNeighborLoader, NeighborLoader  # noqa: E402

pytestmark = pytest.mark.usefixtures("data")

NODES = 40
WRITES = ("author 2", "writes-up", "paper")
WRITTEN = ("paper", "rev_writes-up", "author 2")
CITES = ("paper", "cites", "paper")


def random_edges(sources, targets, count):
    generator = torch.Generator().manual_seed(count)
    return torch.stack(
        [torch.randint(n, (count,), generator=generator) for n in (sources, targets)]
    )


@pytest.fixture
def graph():
    """Its last five nodes have no edges, and node 3 has a loop."""
    edges = torch.cat([random_edges(NODES - 5, NODES - 5, 120), torch.tensor([[3], [3]])], dim=1)
    return pyg.data.Data(
        x=torch.randn(NODES, 3),
        y=torch.arange(NODES) % 4,
        train_mask=torch.arange(NODES) % 3 == 0,
        years=np.arange(NODES) + 1990,
        titles=[f"paper {i}" for i in range(NODES)],
        edge_index=edges,
        edge_attr=torch.randn(121, 2),
        origin="drawn",
    )


@pytest.fixture
def library():
    data = pyg.data.HeteroData()
    data["no edges"].num_nodes = 2
    data["author 2"].x = torch.randn(12, 3)
    data["nobody"].x = torch.randn(0, 3)
    data["paper"].x = torch.randn(20, 3)
    data[WRITES].edge_index = random_edges(10, 20, 30)
    data[WRITES].share = torch.rand(30)
    data[WRITTEN].edge_index = data[WRITES].edge_index.flip(0)
    data[CITES].edge_index = random_edges(20, 20, 25)
    data["nobody", "reads", "paper"].edge_index = torch.empty(2, 0, dtype=torch.long)
    return data


def test_attributes_follow_their_nodes_and_edges(graph, device):
    loader = NeighborLoader(graph, [3, 2], graph.train_mask, batch_size=4, device=device)
    assert (len(loader), len(loader.dataset)) == (4, 14)
    seeds = []
    for batch in loader:
        assert batch.x.device.type == batch.edge_attr.device.type == device
        batch = batch.cpu()
        for name in "x", "y", "train_mask":
            assert torch.equal(batch[name], graph[name][batch.n_id]), name
        assert torch.equal(batch.years, batch.n_id + 1990)
        assert batch.titles == [f"paper {i}" for i in batch.n_id.tolist()]
        assert torch.equal(batch.n_id[batch.edge_index], graph.edge_index[:, batch.e_id])
        assert torch.equal(batch.edge_attr, graph.edge_attr[batch.e_id])
        assert torch.equal(batch.input_id, batch.n_id[: batch.batch_size])
        assert (batch.origin, batch.num_nodes) == ("drawn", len(batch.n_id))
        assert batch.edge_index[1].bincount(minlength=1).max() <= 3
        seeds += batch.input_id.tolist()
    assert seeds == list(range(0, NODES, 3))


@pytest.mark.parametrize("seeds", [[5, 39, 0], [3, 8, 3, 39, 8, 39, 3]])
def test_a_model_gives_the_same_as_on_the_whole_graph(graph, seeds, device):
    model = pyg.nn.GraphSAGE(3, 8, 2).double()
    graph.x = graph.x.double()
    expected = model(graph.x, graph.edge_index)[seeds]
    (batch,) = NeighborLoader(graph, [-1, -1], seeds, batch_size=8, device=device)
    batch = batch.cpu()
    trims = {
        "num_sampled_nodes_per_hop": batch.num_sampled_nodes,
        "num_sampled_edges_per_hop": batch.num_sampled_edges,
    }
    for options in {}, trims:
        scores = model(batch.x, batch.edge_index, **options)
        torch.testing.assert_close(scores[: batch.batch_size], expected)


def test_a_typed_model_gives_the_same_as_on_the_whole_graph(library, device):
    layer = pyg.nn.HeteroConv({key: pyg.nn.SAGEConv((3, 3), 3) for key in [WRITES, WRITTEN, CITES]})

    def scores(data):
        return layer(layer(data.x_dict, data.edge_index_dict), data.edge_index_dict)["paper"]

    seeds = torch.tensor([7, 2, 7, 19])
    (batch,) = NeighborLoader(library, [-1, -1], ("paper", seeds), batch_size=4, device=device)
    batch = batch.cpu()
    assert batch.metadata() == library.metadata()
    assert batch["no edges"].num_nodes == 0
    assert torch.equal(batch[WRITES].share, library[WRITES].share[batch[WRITES].e_id])
    torch.testing.assert_close(scores(batch)[: batch["paper"].batch_size], scores(library)[seeds])


def test_each_edge_type_has_its_own_fanouts(library, device):
    fanouts = dict.fromkeys(library.edge_types, (0, 0)) | {WRITES: [1, 0]}
    (batch,) = NeighborLoader(library, fanouts, "paper", batch_size=20, device=device)
    written = len(library[WRITES].edge_index[1].unique())
    assert batch.num_edges == batch[WRITES].num_edges == written
    (batch,) = NeighborLoader(library, [0], "paper", batch_size=20, device=device)
    assert batch["author 2"].x.shape == (0, 3)


@pytest.mark.parametrize(
    "x",
    [
        torch.arange(NODES),
        torch.randn(NODES, 2, 3).bfloat16(),
        torch.randn(3, NODES).T,
        torch.randn(NODES, 0),
        torch.eye(NODES).to_sparse(),
    ],
)
def test_features_keep_their_type_and_shape(graph, x, device):
    graph.x = x
    batch = next(iter(NeighborLoader(graph, [2], batch_size=5, device=device))).cpu()
    torch.testing.assert_close(batch.x.to_dense(), x.to_dense()[batch.n_id], rtol=0, atol=0)


def test_learnt_features_get_gradients_and_stay_current(graph, device):
    graph.x = torch.nn.Parameter(torch.zeros(NODES, 1))
    loader = NeighborLoader(graph, [0], [4], device=device)
    next(iter(loader)).x.sum().backward()
    graph.x.data += graph.x.grad
    assert next(iter(loader)).x.tolist() == [[1]]


def test_the_data_may_be_on_the_device_already(graph, device):
    batch = next(iter(NeighborLoader(graph.to(device), [2], graph.train_mask, device=device)))
    assert torch.equal(batch.x, graph.x[batch.n_id])


@pytest.mark.parametrize("edges", [[[], []], [[2], [1]], [[0, 2], [1, 1]]])
def test_the_smallest_graphs_work(edges, device):
    data = pyg.data.Data(edge_index=torch.tensor(edges, dtype=torch.long), num_nodes=3)
    (batch,) = NeighborLoader(data, [-1], [1, 0, 1, 1], batch_size=4, device=device)
    assert batch.n_id[batch.edge_index[0]].tolist() == edges[0] * 3
    assert list(NeighborLoader(data, [-1], [], device=device)) == []


def test_an_edge_of_weight_0_is_never_drawn(graph, device):
    graph.strength = (torch.arange(121) % 2) * 1e-7
    options = {"weight_attr": "strength", "batch_size": NODES, "device": device}
    (batch,) = NeighborLoader(graph, [-1], **options)
    assert sorted(batch.e_id.tolist()) == list(range(1, 121, 2))
    assert "edge_weight" not in batch


def test_passes_differ_and_follow_torchs_seed(graph):
    def first_batches():
        options = {"batch_size": 16, "shuffle": True, "drop_last": True, "num_workers": 4}
        loader = NeighborLoader(graph, [1], transform=lambda b: b.n_id.tolist(), **options)
        assert len(loader) == 2
        return [next(iter(loader)) for _ in range(2)]

    torch.manual_seed(1)
    first, other = first_batches(), first_batches()
    torch.manual_seed(1)
    assert first == first_batches() != other
    assert first[0] != first[1]


def test_ranks_share_the_seeds_only_when_asked(graph, monkeypatch):
    def seeds_of(**options):
        loader = NeighborLoader(graph, [0], batch_size=8, shuffle=True, **options)
        return [node for batch in loader for node in batch.n_id.tolist()]

    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert sorted(seeds_of()) == sorted(seeds_of(rank=0) + seeds_of(world=2)) == list(range(NODES))


def test_another_loader_resumes(graph):
    first = NeighborLoader(graph, [2], batch_size=16, shuffle=True)
    batches = iter(first)
    next(batches)
    state, rest = first.state_dict(), [batch.e_id.tolist() for batch in batches]
    del first, batches
    gc.collect()
    second = NeighborLoader(graph, [2], batch_size=16, shuffle=True)
    second.load_state_dict(state)
    assert [batch.e_id.tolist() for batch in second] == rest


def test_links_have_their_labels_and_negatives(graph, device):
    links, labels = graph.edge_index[:, :10], torch.arange(10)
    options = {"neg_sampling_ratio": 2.0, "batch_size": 5, "shuffle": True, "device": device}
    batches = [batch.cpu() for batch in LinkNeighborLoader(graph, [-1], links, labels, **options)]
    assert sorted(torch.cat([batch.input_id for batch in batches]).tolist()) == list(range(10))
    for batch in batches:
        assert torch.equal(batch.n_id[batch.edge_label_index[:, :5]], links[:, batch.input_id])
        assert batch.edge_label.tolist() == (batch.input_id + 1).tolist() + [0] * 10
        assert not torch.isin(batch.input_id, batch.e_id).any()


def test_a_random_link_split_gives_each_batch_only_its_own_links(graph, device):
    data = pyg.data.Data(x=graph.x, edge_index=graph.edge_index)
    train = pyg.transforms.RandomLinkSplit(add_negative_train_samples=False)(data)[0]
    links = train.edge_label_index
    batch = next(iter(LinkNeighborLoader(train, [2], links, batch_size=3, device=device))).cpu()
    assert torch.equal(batch.n_id[batch.edge_label_index], links[:, :3])
    assert "edge_label" not in batch


def test_typed_links_hide_their_reverses_and_give_triplets(library, device):
    options = {"neg_sampling": {"mode": "triplet", "amount": 2}, "batch_size": 6, "device": device}
    batch = next(iter(LinkNeighborLoader(library, [-1], WRITES, **options))).cpu()
    authors, papers = batch["author 2"], batch["paper"]
    links = torch.stack([authors.n_id[authors.src_index], papers.n_id[papers.dst_pos_index]])
    assert torch.equal(links, library[WRITES].edge_index[:, :6])
    assert papers.dst_neg_index.shape == (6, 2)
    assert min(batch[WRITES].e_id.min(), batch[WRITTEN].e_id.min()) >= 6


def test_links_within_a_type_hide_their_reverses_only(device):
    data = pyg.data.HeteroData(paper={"num_nodes": 3})
    ends = torch.tensor([[0, 1], [1, 2]])
    for relation in "cites", "likes":
        data["paper", relation, "paper"].edge_index = ends
        data["paper", f"rev_{relation}", "paper"].edge_index = ends.flip(0)
    (batch,) = LinkNeighborLoader(data, [-1], CITES, batch_size=2, device=device)
    assert [len(store.e_id) for store in batch.edge_stores] == [0, 0, 2, 2]


def test_loaders_share_their_files_and_leave_nothing(graph, tmp_path, monkeypatch):
    gc.collect()
    folder = tmp_path / 'a "b" [c]: d'
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    cached = set(Path(os.environ["XDG_CACHE_HOME"]).rglob("*"))
    loaders = [NeighborLoader(graph, [1], [seed], device="cpu") for seed in (0, 1)]
    batches = [batch for loader in loaders for batch in loader]
    names = sorted(path.name for path in folder.glob("*/*"))
    assert names == ["edges.npy", "nodes.txt", "seeds.txt", "seeds.txt", "x.npy"]
    del loaders
    assert list(folder.iterdir()) == []
    assert set(Path(os.environ["XDG_CACHE_HOME"]).rglob("*")) == cached
    assert torch.equal(batches[1].x[0], graph.x[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"input_nodes": [1, NODES]}, "input_nodes has the node 40, but there are 40 nodes"),
        ({"input_nodes": torch.ones(3, dtype=torch.bool)}, "or a mask of 40"),
        ({"weight_attr": "weight"}, "no edges have that attribute"),
        ({"weight_attr": "edge_attr"}, "a finite number from 0 up for each edge"),
        ({"replace": True}, "only replace=False"),
        ({"subgraph_type": "induced"}, "only subgraph_type='directional'"),
        ({"input_time": torch.zeros(NODES)}, "only input_time=None"),
    ],
)
def test_what_cannot_be_done_is_refused(graph, options, message):
    with pytest.raises(ConfigError, match=message):
        NeighborLoader(graph, [2], **options)


def test_mistakes_in_types_are_named(library):
    with pytest.raises(ConfigError, match="input_nodes must be a node type"):
        NeighborLoader(library, [2])
    with pytest.raises(ConfigError, match=r"nothing for the edge type .*rev_writes"):
        NeighborLoader(library, {WRITES: [2]}, "paper")
    with pytest.raises(ConfigError, match="whole number"):
        LinkNeighborLoader(library, [2], WRITES, neg_sampling_ratio=0.5)
    library[CITES].edge_index[1, 0] = 20
    with pytest.raises(ConfigError, match=r"cites.*node 20, but there are 20 nodes of the type"):
        NeighborLoader(library, [2], "paper")


def test_the_graphsage_example_learns_from_neighbours(device, tmp_path, monkeypatch, capsys):
    """Papers cite within their class, and only half of them have the word that gives it away."""
    papers = [
        (i, *(int(i < 200 and i % 4 == word) for word in range(4)), i % 4) for i in range(400)
    ]
    cites = [(i, (i + step) % 400) for i in range(400) for step in (4, 200)]
    files = write_lines(tmp_path / "cites", cites), write_lines(tmp_path / "content", papers)
    monkeypatch.syspath_prepend(Path(__file__).resolve().parents[2] / "consumer/examples")
    importlib.import_module("graphsage").main([*map(str, files), "--device", device, "--epochs=60"])
    assert float(re.fullmatch(r"test accuracy (.*)\n", capsys.readouterr().out)[1]) > 0.9
