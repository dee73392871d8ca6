"""A pipeline's graph: its types, and the way between its nodes' numbers and their ids."""

import os
from array import array
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias, overload

_DataFields: TypeAlias = tuple[str, int, int] | None
_NodeFields: TypeAlias = tuple[str, int, int, _DataFields, _DataFields, int, list[str]]
GraphFields: TypeAlias = tuple[
    list[_NodeFields], list[tuple[str, int, int, int]], bytes, bytes | None
]


class NodeData(NamedTuple):
    """The features or the labels of one type of node."""

    dtype: str
    width: int  # values a node
    ndim: int  # of `x` or `y`
    num_classes: int = 0  # 0 unless they are labels of classes
    class_names: Sequence[str] = ()


def _only(kind: str, by_type: dict[str, NodeData]) -> NodeData:
    if len(by_type) > 1:
        raise AttributeError(f"{' and '.join(by_type)} each have {kind}; use graph.{kind}[type]")
    if not by_type:
        raise AttributeError(f"the graph has no {kind}, or its pipeline samples no neighbours")
    return next(iter(by_type.values()))


class EdgeType(NamedTuple):
    source: str
    target: str
    num_edges: int


class _Strings(Sequence[str]):
    """Decoded when asked for, as os.fsdecode() does."""

    def __init__(self, offsets: "array[int]", text: bytes) -> None:
        self._offsets = offsets
        self._text = text

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def encoded(self, node: int) -> bytes:
        return self._text[self._offsets[node] : self._offsets[node + 1]]

    @overload
    def __getitem__(self, node: int) -> str: ...
    @overload
    def __getitem__(self, node: slice) -> list[str]: ...
    def __getitem__(self, node: int | slice) -> str | list[str]:
        chosen = range(len(self))[node]
        if isinstance(chosen, range):
            return [self[each] for each in chosen]
        return os.fsdecode(self.encoded(chosen))


class Graph:
    """Nodes are numbered by type, then by id. Node i has the id `ids[i]` in the files."""

    def __init__(self, fields: GraphFields) -> None:
        node_types, edge_types, words, text = fields
        self.node_types: dict[str, range] = {}
        self.features: dict[str, NodeData] = {}
        self.labels: dict[str, NodeData] = {}
        for name, first, count, features, labels, num_classes, class_names in node_types:
            self.node_types[name] = range(first, first + count)
            if features:
                self.features[name] = NodeData(*features)
            if labels:
                self.labels[name] = NodeData(*labels, num_classes, class_names)
        names = list(self.node_types)
        self.edge_types = {
            name: EdgeType(names[source], names[target], count)
            for name, source, target, count in edge_types
        }
        numbers = array("Q", words)
        self.ids: Sequence[int] | Sequence[str] = (
            numbers if text is None else _Strings(numbers, text)
        )
        self.num_nodes = len(self.ids)
        self.num_edges = sum(edges.num_edges for edges in self.edge_types.values())

    @property
    def num_features(self) -> int:
        """Of the one type that has features. The next two are of the one that has labels."""
        return _only("features", self.features).width

    @property
    def num_classes(self) -> int:
        return _only("labels", self.labels).num_classes

    @property
    def class_names(self) -> Sequence[str]:
        return _only("labels", self.labels).class_names

    def index_of(self, node_id: int | str, node_type: str | None = None) -> int:
        """The number of the node with this id. The type is needed where several have the id."""
        if node_type is not None and node_type not in self.node_types:
            known = ", ".join(self.node_types)
            raise KeyError(f"the graph has no node type {node_type!r}; it has {known}")
        types = self.node_types if node_type is None else {node_type: self.node_types[node_type]}
        found = {
            name: node
            for name, nodes in types.items()
            if (node := self._search(node_id, nodes)) is not None
        }
        if len(found) > 1:
            raise KeyError(f"{' and '.join(found)} each have a node {node_id!r}; give its type")
        if not found:
            raise KeyError(f"the graph has no {node_type or 'node'} {node_id!r}")
        return found.popitem()[1]

    def _search(self, node_id: int | str, nodes: range) -> int | None:
        if isinstance(self.ids, _Strings):
            text = os.fsencode(str(node_id))
            at = bisect_left(nodes, text, key=self.ids.encoded)
            return nodes[at] if at < len(nodes) and self.ids.encoded(nodes[at]) == text else None
        given = int(node_id)
        if not -(2**63) <= given < 2**64 or (not isinstance(node_id, str) and given != node_id):
            return None
        number = given % 2**64  # as a tensor has it, an id from 2**63 on is negative
        at = bisect_left(nodes, number, key=lambda node: int(self.ids[node]))
        return nodes[at] if at < len(nodes) and self.ids[nodes[at]] == number else None

    def __repr__(self) -> str:
        types = ", ".join(f"{name}: {len(nodes)}" for name, nodes in self.node_types.items())
        return f"<graph of {self.num_nodes} nodes ({types}) and {self.num_edges} edges>"
