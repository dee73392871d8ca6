"""A subgraph as DGL's graph, or as its blocks."""

from collections.abc import Mapping
from typing import Any

from slotfeed.torch._subgraph import EDGE_TENSORS, NODE_TENSORS, Store, Subgraph

# dgl.NID and dgl.EID
_DGL_NAMES = {"n_id": "_ID", "e_id": "_ID"}


def _nodes_within(subgraph: Subgraph, hops: int) -> dict[str, int]:
    return {key: sum(own["num_sampled_nodes"][: hops + 1]) for key, own in subgraph.nodes.items()}


def _edges_within(subgraph: Subgraph, hops: int) -> dict[Any, int]:
    return {key: sum(own["num_sampled_edges"][:hops]) for key, own in subgraph.edges.items()}


def _ends(subgraph: Subgraph, counts: Mapping[Any, int]) -> dict[Any, Any]:
    return {key: tuple(own["edge_index"][:, : counts[key]]) for key, own in subgraph.edges.items()}


def _hop_count(subgraph: Subgraph) -> int:
    return len(next(iter(subgraph.edges.values()))["num_sampled_edges"])


def _attach(views: Any, stores: Mapping[Any, Store], counts: Mapping[Any, int]) -> None:
    for key, store in stores.items():
        for name in store.keys() & {*NODE_TENSORS, *EDGE_TENSORS}:
            views[key].data[_DGL_NAMES.get(name, name)] = store[name][: counts[key]]


def to_graph(subgraph: Subgraph) -> Any:
    import dgl

    hops = _hop_count(subgraph)
    nodes, edges = _nodes_within(subgraph, hops), _edges_within(subgraph, hops)
    graph = dgl.heterograph(_ends(subgraph, edges), nodes)
    _attach(graph.nodes, subgraph.nodes, nodes)
    _attach(graph.edges, subgraph.edges, edges)
    return graph


def _block(subgraph: Subgraph, hops: int) -> Any:
    """Nodes and edges lie in the order of their hops, so a block is the start of each tensor."""
    import dgl

    sources, targets = _nodes_within(subgraph, hops), _nodes_within(subgraph, hops - 1)
    edges = _edges_within(subgraph, hops)
    block = dgl.create_block(_ends(subgraph, edges), sources, targets)
    _attach(block.srcnodes, subgraph.nodes, sources)
    _attach(block.dstnodes, subgraph.nodes, targets)
    _attach(block.edges, subgraph.edges, edges)
    return block


def to_blocks(subgraph: Subgraph) -> list[Any]:
    return [_block(subgraph, hops) for hops in range(_hop_count(subgraph), 0, -1)]
