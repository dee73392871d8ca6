"""The loaders, with PyG's arguments."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch_geometric.sampler import NegativeSampling

from slotfeed import _native
from slotfeed._errors import ConfigError
from slotfeed._layout import Layout
from slotfeed._passes import Course, Pass
from slotfeed.pyg._attributes import Attribute
from slotfeed.pyg._files import array_file, text_file
from slotfeed.pyg._source import Source
from slotfeed.torch._batch import Batch
from slotfeed.torch._loader import TorchLoader
from slotfeed.torch._subgraph import PLAIN_EDGES, PLAIN_NODES, EdgeType, Subgraph
from slotfeed.torch._to_pyg import complete_for_pyg

# They only tune how PyG makes its batches.
_IGNORED = (
    "filter_per_worker",
    "is_sorted",
    "num_workers",
    "persistent_workers",
    "pin_memory",
    "prefetch_factor",
)

_ONLY_DEFAULTS = {
    "directed": True,
    "disjoint": False,
    "edge_label_time": None,
    "input_time": None,
    "neighbor_sampler": None,
    "replace": False,
    "subgraph_type": "directional",
    "temporal_strategy": "uniform",
    "time_attr": None,
    "transform_sampler_output": None,
}


def _own_options(options: Mapping[str, Any]) -> dict[str, Any]:
    for key, default in _ONLY_DEFAULTS.items():
        value = options.get(key, default)
        if isinstance(value, torch.Tensor) or getattr(value, "value", value) != default:
            raise ConfigError(f"a slotfeed loader supports only {key}={default!r}")
    own = {key: options[key] for key in options.keys() - {*_IGNORED, *_ONLY_DEFAULTS}}
    # A script written for PyG divides the seeds among its ranks itself.
    if "rank" not in own:
        own.setdefault("world", 1)
    return own


def _fanouts(source: Source, num_neighbors: Any) -> str:
    def spelt(hops: Any) -> str:
        return " ".join(map(str, torch.as_tensor(hops).flatten().tolist()))

    if not isinstance(num_neighbors, Mapping):
        return spelt(num_neighbors)
    by_type = {_edge_type(source, key): hops for key, hops in num_neighbors.items()}
    if missing := [key for key in source.edge_types if key not in by_type]:
        raise ConfigError(f"num_neighbors has nothing for the edge type {missing[0]}")
    if len({len(hops) for hops in by_type.values()}) > 1:
        raise ConfigError("num_neighbors must have as many hops for each edge type")
    return " ".join(f"{source.name(key)}:{spelt(hops)}" for key, hops in by_type.items())


def _edge_type(source: Source, given: Any) -> EdgeType:
    """PyG also takes a relation alone, or the two node types, where that leaves no doubt."""
    parts = tuple(given) if isinstance(given, tuple | list) else (given,)
    found = [key for key in source.edge_types if parts in (key, key[::2], key[1:2])]
    if len(found) != 1:
        raise ConfigError(f"{given!r} is not one of the edge types {source.edge_types}")
    return found[0]


def _typed_nodes(source: Source, given: Any) -> tuple[str, Any]:
    if not source.is_typed:
        return PLAIN_NODES, given
    pair = (given, None) if isinstance(given, str) else given
    if not isinstance(pair, tuple | list) or len(pair) != 2 or pair[0] not in source.node_types:
        raise ConfigError(
            f"input_nodes must be a node type, or one and its nodes; there are {source.node_types}"
        )
    return pair[0], pair[1]


def _typed_links(source: Source, given: Any) -> tuple[EdgeType, Any]:
    if not source.is_typed:
        return PLAIN_EDGES, given
    if not isinstance(given, tuple | list) or not given:
        raise ConfigError("edge_label_index must be an edge type, or one and its edges")
    if all(isinstance(part, str) for part in given):
        return _edge_type(source, given), None
    return _edge_type(source, given[0]), given[1]


def _negatives_per_link(sampling: Any) -> int:
    if sampling is None:
        return 0
    if sampling.amount % 1 or sampling.src_weight is not None or sampling.dst_weight is not None:
        raise ConfigError("negatives must be a whole number for each link, and have no weights")
    return int(sampling.amount)


class _Loader(TorchLoader[Any]):
    def __init__(
        self,
        source: Source,
        num_neighbors: Any,
        transform: Callable[[Any], Any] | None,
        options: Mapping[str, Any],
    ) -> None:
        self._source = source
        self.data = source.data
        self.transform = transform
        own = _own_options({"batch_size": 1, **options})
        self.batch_size = own["batch_size"]
        # Ranks that share the seeds must agree on it.
        self._draws_seed = own.get("seed") is None and own.get("world") == 1
        if self._draws_seed:
            own["seed"] = int(torch.randint(2**62, (), device="cpu"))
        fanouts = _fanouts(source, num_neighbors)
        super().__init__(kind="neighbors", fanouts=fanouts, **{**source.settings, **own})

    def state_dict(self) -> Any:
        return {**super().state_dict(), "seed": self._request.seed}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if self._draws_seed:
            self._request = self._request._replace(seed=state.get("seed"))
        super().load_state_dict(state)

    def _batch(self, loan: _native.Batch, layout: Layout) -> Any:
        subgraph = Subgraph(Batch(loan, layout), layout, is_complete=True)
        complete_for_pyg(subgraph)
        batch = self._source.batch_of(subgraph)
        self._describe_seeds(batch)
        return self.transform(batch) if self.transform else batch

    def _describe_seeds(self, batch: Any) -> None:
        raise NotImplementedError

    def _begin_next_pass(self) -> tuple[Course, Pass]:
        """As in PyG, a pass draws anew even if the one before was left early."""
        if self._course.latest:
            self._course = Course(self._course.epoch + 1)
        return super()._begin_next_pass()


class NeighborLoader(_Loader):
    """Subgraphs around nodes of `data`. Further keywords are those of slotfeed.torch.Loader."""

    def __init__(
        self,
        data: Any,
        num_neighbors: Any,
        input_nodes: Any = None,
        *,
        weight_attr: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        **options: Any,
    ) -> None:
        source = Source(data, weight_attr)
        self._type, given = _typed_nodes(source, input_nodes)
        count = source.node_count(self._type)
        seeds = torch.arange(count) if given is None else torch.as_tensor(given)
        if seeds.dim() != 1 or (seeds.dtype == torch.bool and len(seeds) != count):
            raise ConfigError(
                f"input_nodes has the shape {list(seeds.shape)}; "
                f"give a vector of nodes, or a mask of {count}"
            )
        self._masked = None
        if seeds.dtype == torch.bool:
            seeds = seeds.nonzero().flatten()
            self._masked = Attribute(seeds)
        source.check_nodes("input_nodes", seeds, self._type)
        self.dataset = range(len(seeds))
        listed = [source.listed(self._type, text_file("seeds", seeds))]
        super().__init__(source, num_neighbors, transform, {**options, "seeds": listed})

    def _describe_seeds(self, batch: Any) -> None:
        if self._masked:
            nodes = self._source.store(batch, self._type)
            nodes.input_id = self._masked.gather(nodes.input_id)


class LinkNeighborLoader(_Loader):
    """Subgraphs around links of `data`. Further keywords are those of slotfeed.torch.Loader."""

    def __init__(
        self,
        data: Any,
        num_neighbors: Any,
        edge_label_index: Any = None,
        edge_label: torch.Tensor | None = None,
        *,
        neg_sampling: Any = None,
        neg_sampling_ratio: float | None = None,
        weight_attr: str | None = None,
        transform: Callable[[Any], Any] | None = None,
        **options: Any,
    ) -> None:
        source = Source(data, weight_attr)
        self._type, given = _typed_links(source, edge_label_index)
        links = source.edge_index(self._type) if given is None else given
        source.check_ends("edge_label_index", links, self._type)
        self.dataset = range(links.shape[1])
        if neg_sampling_ratio:
            neg_sampling = NegativeSampling("binary", neg_sampling_ratio)
        sampling = NegativeSampling.cast(neg_sampling)
        self._negatives = _negatives_per_link(sampling)
        self._gives_triplets = sampling is not None and sampling.is_triplet()
        self._labels = None if edge_label is None else self._checked_labels(edge_label)
        file = array_file("links", links.as_subclass(torch.Tensor).T)
        own = {"seed_edges": [source.listed(self._type, file)], "negatives": self._negatives}
        super().__init__(source, num_neighbors, transform, {**options, **own})

    def _checked_labels(self, labels: torch.Tensor) -> Attribute:
        if self._gives_triplets:
            raise ConfigError("triplets have no edge_label; leave it out")
        if len(labels) != len(self.dataset):
            raise ConfigError(f"edge_label has {len(labels)} rows for {len(self.dataset)} links")
        # As in PyG, 0 is kept free for the negatives.
        has_zero = self._negatives and labels.numel() and labels.min() == 0
        return Attribute(labels + 1 if has_zero else labels)

    def _describe_seeds(self, batch: Any) -> None:
        edges = self._source.store(batch, self._type)
        pairs, rows = edges.edge_label_index, len(edges.input_id)
        if self._labels:
            labels = self._labels.gather(edges.input_id)
            zeros = labels.new_zeros(rows * self._negatives, *labels.shape[1:])
            edges.edge_label = torch.cat([labels, zeros])
        elif self._gives_triplets or not self._negatives:
            del edges.edge_label
        if self._gives_triplets:
            del edges.edge_label_index
            self._source.store(batch, self._type[0]).src_index = pairs[0, :rows]
            targets = self._source.store(batch, self._type[2])
            targets.dst_pos_index = pairs[1, :rows]
            targets.dst_neg_index = pairs[1, rows:].view(rows, -1).squeeze(1)
