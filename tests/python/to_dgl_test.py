"""batch.to_dgl() and batch.to_dgl_blocks(). DGL's packages for pip have no GPU code."""

import os

import numpy as np
import pytest
import torch

from graph_libraries import REAL_GRAPHS, RealGraph, sampling_loader, write_lines

os.environ.setdefault("DGLBACKEND", "pytorch")
dgl = pytest.importorskip("dgl")

pytestmark = pytest.mark.usefixtures("data")


def edges_of(graph, key, sources, targets):
    """Each edge as its id and its ends in the whole graph."""
    ends = graph.edges(etype=key)
    rows = [
        graph.edges[key].data[dgl.EID],
        sources[key[0]].data[dgl.NID][ends[0]],
        targets[key[2]].data[dgl.NID][ends[1]],
    ]
    return sorted(torch.stack(rows).T.tolist())


@pytest.mark.parametrize("name", REAL_GRAPHS)
def test_with_all_neighbours_blocks_and_graph_equal_dgls(name, tmp_path):
    real = RealGraph(name, tmp_path)
    whole = dgl.heterograph({key: tuple(ends) for key, ends in real.edges.items()})
    sampler = dgl.dataloading.MultiLayerFullNeighborSampler(3)
    for batch, seeds in zip(real.loader(hops=3), real.seeds.split(8), strict=True):
        expected = sampler.sample_blocks(whole, {real.seed_type: seeds})[2]
        blocks, graph = batch.to_dgl_blocks(), batch.to_dgl()
        assert blocks[-1].dstnodes[real.seed_type].data[dgl.NID].tolist() == seeds.tolist()
        for ours, theirs in zip(blocks, expected, strict=True):
            for node_type in real.ids:
                assert ours.num_src_nodes(node_type) == theirs.num_src_nodes(node_type)
                assert ours.num_dst_nodes(node_type) == theirs.num_dst_nodes(node_type)
            for key in real.edges:
                wanted = edges_of(theirs, key, theirs.srcnodes, theirs.dstnodes)
                assert edges_of(ours, key, ours.srcnodes, ours.dstnodes) == wanted
                if ours is blocks[0]:
                    assert edges_of(graph, key, graph.nodes, graph.nodes) == wanted


def test_a_model_gives_the_same_on_blocks_as_on_the_whole_graph(tmp_path):
    ends = torch.randint(30, (2, 90), generator=torch.Generator().manual_seed(0))
    x, weights = torch.randn(30, 4), torch.arange(90.0)
    np.save(tmp_path / "x.npy", x.numpy())
    loader = sampling_loader(
        edges=write_lines(tmp_path / "edges", torch.cat([ends, weights.long()[None]]).T),
        nodes=write_lines(tmp_path / "nodes", range(30)),
        features=tmp_path / "x.npy",
        seeds=write_lines(tmp_path / "seeds", [7, 3, 7]),
        fanouts=[-1, -1],
    )
    (batch,) = loader
    graph, (first, last) = batch.to_dgl(), batch.to_dgl_blocks()
    assert graph.is_homogeneous
    assert graph.ndata["x"].data_ptr() == first.srcdata["x"].data_ptr() == batch["x"].data_ptr()
    assert torch.equal(graph.edata["edge_weight"], weights[graph.edata[dgl.EID]])

    layer, whole = dgl.nn.SAGEConv(4, 4, "mean"), dgl.graph(tuple(ends), num_nodes=30)
    expected = layer(whole, layer(whole, x))[[7, 3, 7]]
    on_blocks = layer(last, layer(first, first.srcdata["x"]))
    on_graph = layer(graph, layer(graph, graph.ndata["x"]))
    torch.testing.assert_close(on_blocks[batch["seed_index"]], expected)
    torch.testing.assert_close(on_graph[batch["seed_index"]], expected)
