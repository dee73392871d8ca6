"""A Data or HeteroData as a graph's settings, and a batch of that graph as its like."""

import copy
from collections.abc import Iterable
from typing import Any, TypeAlias

import torch
from torch_geometric.data import Data, HeteroData

from slotfeed._errors import ConfigError
from slotfeed._settings import Setting
from slotfeed.pyg._attributes import Rows, attributes_of, is_plain
from slotfeed.pyg._files import File, array_file, text_file
from slotfeed.torch._subgraph import PLAIN_EDGES, PLAIN_NODES, EdgeType, Store, Subgraph

Key: TypeAlias = str | EdgeType

_IDS = {"n_id", "e_id"}


def _spelt(prefix: str, names: Iterable[str]) -> dict[str, str]:
    """Names that a configuration can hold, where a 2 joins the parts of an edge type."""
    numbered = enumerate(dict.fromkeys(names))
    return {name: f"{prefix}{number}".replace("2", "z") for number, name in numbered}


class Source:
    def __init__(self, data: Any, weight_attr: str | None) -> None:
        if not isinstance(data, Data | HeteroData):
            raise TypeError(f"data must be a Data or a HeteroData, not {type(data).__name__}")
        self.data = copy.copy(data)
        self.is_typed = isinstance(data, HeteroData)
        self.node_types: list[str] = data.node_types if self.is_typed else [PLAIN_NODES]
        self.edge_types: list[EdgeType] = data.edge_types if self.is_typed else [PLAIN_EDGES]
        self._check_edges()
        self._aliases = self._make_aliases()
        self._files: list[File] = []
        self._rows: dict[Key, Rows] = {}
        self._attributes = {
            key: attributes_of(self.data, self.store(self.data, key), key in self.edge_types)
            for key in self._aliases
        }
        self.settings = self._save(weight_attr)

    def store(self, data: Any, key: Key) -> Any:
        return data[key] if self.is_typed else data.stores[0]

    def node_count(self, node_type: str) -> int:
        count = self.store(self.data, node_type).num_nodes if node_type in self.node_types else None
        if count is None:
            raise ConfigError(f"the number of nodes is unknown; set data[{node_type!r}].num_nodes")
        return int(count)

    def edge_index(self, edge_type: EdgeType) -> torch.Tensor:
        return self.store(self.data, edge_type).edge_index

    def name(self, key: Key) -> str:
        """As the settings spell it."""
        alias = self._aliases[key]
        return alias if isinstance(alias, str) else "2".join(alias)

    def listed(self, key: Key, file: File) -> str:
        """An item of a list of files. The file lasts as long as this object."""
        self._files.append(file)
        return f"{self.name(key)}:{file.path}"

    def check_nodes(self, what: str, nodes: torch.Tensor, node_type: str) -> None:
        if len(nodes) == 0:
            return
        if nodes.is_floating_point() or nodes.dtype == torch.bool:
            raise TypeError(f"{what} must hold integers, not {nodes.dtype}")
        count = self.node_count(node_type)
        for node in int(nodes.min()), int(nodes.max()):
            if not 0 <= node < count:
                kind = f"nodes of the type {node_type!r}" if self.is_typed else "nodes"
                raise ConfigError(f"{what} has the node {node}, but there are {count} {kind}")

    def check_ends(self, what: str, ends: Any, edge_type: EdgeType) -> None:
        if not isinstance(ends, torch.Tensor) or ends.dim() != 2 or len(ends) != 2:
            raise ConfigError(f"{what} must be a tensor of the shape [2, edges]")
        self.check_nodes(what, ends[0], edge_type[0])
        self.check_nodes(what, ends[1], edge_type[2])

    def batch_of(self, subgraph: Subgraph) -> Any:
        sampled = dict(subgraph.stores())
        batch = copy.copy(self.data)
        for key, alias in self._aliases.items():
            own = self.store(batch, key)
            for name, value in self._completed(key, sampled[alias]).items():
                own[name] = value
        return batch

    def _completed(self, key: Key, store: Store) -> Store:
        ids = store["n_id" if isinstance(key, str) else "e_id"]
        store.pop("edge_weight", None)
        if key in self._rows:
            store["x"] = self._rows[key].restore(store["x"])
        gathered = {name: each.gather(ids) for name, each in self._attributes[key].items()}
        # As in PyG, the data's own n_id and e_id win, but not its own links and labels.
        return gathered | store | {name: gathered[name] for name in gathered.keys() & _IDS}

    def _check_edges(self) -> None:
        if not self.edge_types:
            raise ConfigError("the data has no edge type; give it an edge_index")
        for key in self.edge_types:
            where = f"data[{key!r}]" if self.is_typed else "data"
            self.check_ends(
                f"{where}.edge_index", self.store(self.data, key).get("edge_index"), key
            )

    def _make_aliases(self) -> dict[Key, Key]:
        nodes = _spelt("n", self.node_types)
        relations = _spelt("r", (relation for _, relation, _ in self.edge_types))
        # The producer pairs a relation with its reverse by this prefix.
        for name in relations:
            if not name.startswith("rev_") and f"rev_{name}" in relations:
                relations[f"rev_{name}"] = f"rev_{relations[name]}"
        aliases: dict[Key, Key] = {name: nodes[name] for name in self.node_types}
        for source, relation, target in self.edge_types:
            aliases[source, relation, target] = nodes[source], relations[relation], nodes[target]
        return aliases

    def _save(self, weight_attr: str | None) -> dict[str, Setting]:
        stores = [self.store(self.data, key) for key in self.edge_types]
        if weight_attr and not any(weight_attr in store for store in stores):
            raise ConfigError(f"weight_attr is {weight_attr!r}, but no edges have that attribute")
        return {
            "edges": [self.listed(key, self._edges(key, weight_attr)) for key in self.edge_types],
            "nodes": [
                self.listed(key, text_file("nodes", torch.arange(self.node_count(key))))
                for key in self.node_types
            ],
            "features": [item for key in self.node_types for item in self._features(key)] or None,
            "weighted": bool(weight_attr),
            "columns": "source target weight" if weight_attr else "source target",
            "header": False,
            "id_type": "number",
            "cache": "none",
        }

    def _edges(self, key: EdgeType, weight_attr: str | None) -> File:
        ends = self.edge_index(key).as_subclass(torch.Tensor)
        weights = self.store(self.data, key).get(weight_attr) if weight_attr else None
        if weights is None:
            return array_file("edges", ends.T)
        weights = weights.float().flatten()
        if len(weights) != ends.shape[1] or not (weights.isfinite() & (weights >= 0)).all():
            raise ConfigError(f"{weight_attr} must have a finite number from 0 up for each edge")
        return text_file("edges", *ends, weights)

    def _features(self, key: str) -> list[str]:
        """Those on the host go to the producer, which keeps as many on the device as fit."""
        x = self.store(self.data, key).get("x")
        if "x" not in self._attributes[key] or not is_plain(x) or not x.is_cpu or not x.numel():
            return []
        del self._attributes[key]["x"]
        self._rows[key] = Rows(x)
        return [self.listed(key, array_file("x", Rows.bytes_of(x)))]
