"""A batch of sampled neighbours, sorted by type as the graph libraries want it."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, TypeAlias

import torch

from slotfeed._layout import Layout

EdgeType: TypeAlias = tuple[str, str, str]
Store: TypeAlias = dict[str, Any]

PLAIN_NODES = "node"
PLAIN_EDGES = (PLAIN_NODES, "to", PLAIN_NODES)
NODE_TENSORS = ("n_id", "x", "y", "slot_index")
EDGE_TENSORS = ("e_id", "edge_weight")


def _edge_type(name: str, names: Mapping[str, object]) -> EdgeType:
    source, *relation, target = name.split("2")
    usual = name if f"{source}2to2{target}" in names else "to"
    return source, relation[0] if relation else usual, target


@cache
def _idle_stream(device: torch.device) -> Any:
    return torch.cuda.Stream(device, priority=-1)


def _lists_of(tensors: list[torch.Tensor], are_complete: bool) -> list[list[int]]:
    """Complete tensors are read on a stream of their own, past the work that a model has queued."""
    if are_complete and tensors[0].is_cuda:
        stream = _idle_stream(tensors[0].device)
        with torch.cuda.stream(stream):
            tensors = [tensor.to("cpu", non_blocking=True) for tensor in tensors]
        stream.synchronize()
    return [tensor.tolist() for tensor in tensors]


class Subgraph:
    """Each type's tensors under PyG's names. Those of walks, or of all types, are in `shared`."""

    def __init__(self, batch: Mapping[str, Any], layout: Layout, is_complete: bool) -> None:
        if not any(slot.is_whole for slot in layout.slots):
            raise TypeError(
                "this batch is no subgraph; it needs a pipeline with kind = neighbors, "
                "or walks with fanouts"
            )
        stores: dict[str, Store] = {}
        for slot in layout.slots:
            if not slot.is_ragged:
                key, _, type_name = slot.name.partition(".")
                stores.setdefault(type_name, {})[key] = batch[slot.name]
        self.shared = stores.pop("", {})
        self.is_typed = bool(stores)
        self.nodes = {name: store for name, store in stores.items() if "n_id" in store}
        self.edges = {
            _edge_type(name, stores): store for name, store in stores.items() if "e_id" in store
        }
        if self.is_typed:
            self._count_within_types(layout)
        else:
            self._part_shared()
        if layout.sparse_keys:
            self._number_slot_rows()
        self._fetch_hop_sizes(is_complete)

    def stores(self) -> Iterator[tuple[str | EdgeType, Store]]:
        yield from self.nodes.items()
        yield from self.edges.items()

    def _part_shared(self) -> None:
        def take(*keys: str) -> Store:
            return {key: self.shared.pop(key) for key in keys if key in self.shared}

        nodes = self.nodes[PLAIN_NODES] = take(*NODE_TENSORS, "num_sampled_nodes")
        edges = self.edges[PLAIN_EDGES] = take(
            "edge_index", *EDGE_TENSORS, "num_sampled_edges", "degree"
        )
        if "edge_label_index" in self.shared:
            edges.update(take(*self.shared))
        elif "input_id" in self.shared:
            nodes.update(take(*self.shared))

    def _number_slot_rows(self) -> None:
        first = 0
        for store in self.nodes.values():
            end = first + len(store["n_id"])
            store["slot_index"] = torch.arange(first, end, device=store["n_id"].device)
            first = end

    def _count_within_types(self, layout: Layout) -> None:
        """A type's nodes start at the bound of the type before. Original ids have no bound."""
        first = 0
        for name, store in self.nodes.items():
            if first:
                store["n_id"] = store["n_id"] - first
            first = layout.slots[layout.numbers[f"n_id.{name}"]].cardinality

    def _fetch_hop_sizes(self, is_complete: bool) -> None:
        places = [(store, "num_sampled_nodes") for store in self.nodes.values()]
        places += [(store, "num_sampled_edges") for store in self.edges.values()]
        lists = _lists_of([store[key] for store, key in places], is_complete)
        for (store, key), sizes in zip(places, lists, strict=True):
            store[key] = sizes
