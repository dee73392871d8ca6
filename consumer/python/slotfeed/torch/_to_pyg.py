"""A subgraph as PyG's Data or HeteroData."""

from typing import Any

import torch

from slotfeed.torch._subgraph import EDGE_TENSORS, NODE_TENSORS, Store, Subgraph


def _take(store: Store, keys: tuple[str, ...], order: torch.Tensor) -> None:
    store.update({key: store[key][order] for key in keys if key in store})


def _count_from(first: int, end: int, like: torch.Tensor) -> torch.Tensor:
    return torch.arange(first, end, device=like.device)


def _edges_of_each(seeds: torch.Tensor, targets: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The edges into each seed in turn, and for each the place of its seed."""
    targets, by_target = targets.sort(stable=True)
    starts = torch.searchsorted(targets, seeds)
    degrees = torch.searchsorted(targets, seeds, right=True) - starts
    places = torch.repeat_interleave(degrees)
    shifts = starts + degrees - degrees.cumsum(0)
    return by_target[shifts[places] + _count_from(0, len(places), places)], places


def _repeat_first_hop(
    edges: Store, ends: torch.Tensor, seeds: torch.Tensor, may_loop: bool
) -> None:
    """`ends` is the edge_index from before the nodes were numbered anew."""
    first_hop = edges["num_sampled_edges"][0]
    picks, places = _edges_of_each(seeds, ends[1, :first_hop])
    order = torch.cat([picks, _count_from(first_hop, ends.shape[1], ends)])
    _take(edges, EDGE_TENSORS, order)
    edges["edge_index"] = edges["edge_index"][:, order]
    edges["num_sampled_edges"][0] = len(picks)
    sources, targets = edges["edge_index"][:, : len(picks)]
    if may_loop:
        sources.copy_(torch.where(sources == targets, places, sources))
    targets.copy_(places)


def _repeat_seeds(subgraph: Subgraph, node_type: str) -> None:
    """Gives each repeat a node of its own, with the same in-edges, as out[:batch_size] needs."""
    nodes = subgraph.nodes[node_type]
    seeds, count = nodes["seed_index"], len(nodes["n_id"])
    order = torch.cat([seeds, _count_from(nodes["num_sampled_nodes"][0], count, seeds)])
    places = _count_from(0, len(order), seeds)
    numbers = seeds.new_empty(count).scatter_reduce(0, order, places, "amin", include_self=False)
    _take(nodes, NODE_TENSORS, order)
    nodes["num_sampled_nodes"][0] = len(seeds)
    nodes["seed_index"] = places[: len(seeds)]
    for (source, _, target), edges in subgraph.edges.items():
        ends = edges["edge_index"]
        rows = zip(ends, (source, target), strict=True)
        edges["edge_index"] = torch.stack([numbers[r] if of == node_type else r for r, of in rows])
        if target == node_type:
            _take(edges, ("degree",), order)
            _repeat_first_hop(edges, ends, seeds, may_loop=source == target)


def complete_for_pyg(subgraph: Subgraph) -> None:
    for node_type, nodes in subgraph.nodes.items():
        if "seed_index" in nodes and len(nodes["seed_index"]) > nodes["num_sampled_nodes"][0]:
            _repeat_seeds(subgraph, node_type)
        if "seed_index" in nodes or subgraph.shared:
            nodes["batch_size"] = nodes["num_sampled_nodes"][0]
        nodes["num_nodes"] = len(nodes["n_id"])


def to_pyg(subgraph: Subgraph) -> Any:
    from torch_geometric.data import Data, HeteroData

    complete_for_pyg(subgraph)
    data = (HeteroData if subgraph.is_typed else Data)(**subgraph.shared)
    for key, store in subgraph.stores():
        own = data[key] if subgraph.is_typed else data
        for name, value in store.items():
            own[name] = value
    return data
