"""Neighbour samples and random walks on a graph from the caller's tensors."""

import threading
from array import array
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, NoReturn

import torch
from torch import Tensor

from slotfeed import _native, _request
from slotfeed._errors import ConfigError
from slotfeed.torch._batch import Ragged
from slotfeed.torch._tensors import checked_integers, checked_tensor, plain, stream_on

# enum slotfeed_edge_form
_LIST, _CSC, _CSR = range(3)
_INDEX_DTYPES = torch.int64, torch.int32


class Sample(NamedTuple):
    """A subgraph, under PyG's names. Nodes are numbered as they are found, the seeds first."""

    n_id: Tensor
    edge_index: Tensor
    e_id: Tensor
    edge_weight: Tensor | None
    num_sampled_nodes: Tensor
    num_sampled_edges: Tensor
    seed_index: Tensor


def _integers(name: str, value: object) -> Tensor:
    tensor = checked_integers(name, value)
    return plain(tensor if tensor.dtype in _INDEX_DTYPES else tensor.long())


def _as_tensor(name: str, nodes: Tensor | Sequence[int]) -> Tensor:
    if isinstance(nodes, Tensor):
        return nodes
    try:
        return torch.tensor(nodes, dtype=None if len(nodes) else torch.int64, device="cpu")
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(f"{name} must be a tensor or a list of node ids: {error}") from None


def _node_count_in(offsets: Tensor) -> int:
    if len(offsets) == 0:
        raise ConfigError("offsets must have an entry for each node, and one more")
    return len(offsets) - 1


class _Seeds(threading.local):
    """Making a tensor to draw into would take longer than the draw."""

    def __init__(self) -> None:
        self.word = array("q", [0])
        with torch.inference_mode(False):
            self.tensor = torch.frombuffer(self.word, dtype=torch.int64)

    def draw(self) -> int:
        self.tensor.random_()
        return self.word[0]


_seeds = _Seeds()


class _Call:
    """One call's arguments, and the block that its results lie in."""

    block: Tensor

    def __init__(self, nodes: Tensor, device: torch.device, seed: Any, weighted: bool) -> None:
        self.nodes, self.device = nodes, device
        self.seed = _seeds.draw() if seed is None else _request.checked_number("seed", seed, 0, 64)
        self.weighted = weighted

    def fields(self) -> "_native.AdjacencyCall":
        return self.nodes, self.seed, self.weighted, stream_on(self.device), self._allocate

    def words(self, first: int, count: int) -> Tensor:
        """Through `data`, or autograd would take a change to one result for a change to all."""
        return self.block.data.as_strided((count,), (1,), first)

    def floats(self, first_word: int, count: int) -> Tensor:
        """A copy, since torch.save() refuses one block under two types."""
        return self.block.view(torch.float32).as_strided((count,), (1,), 2 * first_word).clone()

    def _allocate(self, size: int) -> Tensor:
        self.block = torch.empty(-(-size // 8), dtype=torch.int64, device=self.device)
        return self.block


class Adjacency:
    """A copy of a graph, on its tensors' device. Edge i is from edge_index[0, i] to [1, i]."""

    def __init__(
        self,
        edge_index: Tensor,
        num_nodes: int | None = None,
        weights: Tensor | None = None,
        edge_ids: Tensor | None = None,
    ) -> None:
        shape = tuple(checked_tensor("edge_index", edge_index).shape)
        if len(shape) != 2 or shape[0] != 2:
            raise ConfigError(f"edge_index must have the shape (2, edges), not {shape}")
        sources, targets = (_integers("edge_index", ends) for ends in edge_index.unbind())
        if num_nodes is None:
            num_nodes = max(int(sources.max()), int(targets.max()), -1) + 1 if shape[1] else 0
        self._open(_LIST, num_nodes, sources, targets, weights, edge_ids)

    @classmethod
    def from_csc(
        cls,
        offsets: Tensor,
        indices: Tensor,
        weights: Tensor | None = None,
        edge_ids: Tensor | None = None,
    ) -> "Adjacency":
        """Node v has an edge from each of indices[offsets[v]:offsets[v + 1]]."""
        offsets, indices = _integers("offsets", offsets), _integers("indices", indices)
        graph = cls.__new__(cls)
        graph._open(_CSC, _node_count_in(offsets), indices, offsets, weights, edge_ids)
        return graph

    @classmethod
    def from_csr(
        cls,
        offsets: Tensor,
        indices: Tensor,
        weights: Tensor | None = None,
        edge_ids: Tensor | None = None,
    ) -> "Adjacency":
        """Node v has an edge to each of indices[offsets[v]:offsets[v + 1]]."""
        offsets, indices = _integers("offsets", offsets), _integers("indices", indices)
        graph = cls.__new__(cls)
        graph._open(_CSR, _node_count_in(offsets), offsets, indices, weights, edge_ids)
        return graph

    def sample(
        self,
        seeds: Tensor | Sequence[int],
        fanouts: Iterable[int],
        *,
        weighted: bool | None = None,
        seed: int | None = None,
    ) -> Sample:
        """Hop h takes up to fanouts[h] in-edges of each node that is new, or with -1 all."""
        call = self._call("seeds", seeds, seed, weighted)
        if not isinstance(fanouts, Iterable):
            raise TypeError(f"fanouts must list a number for each hop, not be {fanouts!r}")
        limits = array("q", [_request.checked_number("a fanout", n, -1, 63) for n in fanouts])
        nodes, edges, n_id, ends, e_id, weights, hop_nodes, hop_edges, seed_index = (
            self._graph.sample(call.fields(), *limits.buffer_info())
        )
        return Sample(
            call.words(n_id, nodes),
            call.block.as_strided((2, edges), (edges, 1), ends),
            call.words(e_id, edges),
            call.floats(weights, edges) if self.has_weights else None,
            call.words(hop_nodes, len(limits) + 1),
            call.words(hop_edges, len(limits)),
            call.words(seed_index, call.nodes.numel()),
        )

    def walk(
        self,
        starts: Tensor | Sequence[int],
        length: int,
        *,
        p: float = 1.0,
        q: float = 1.0,
        weighted: bool | None = None,
        seed: int | None = None,
    ) -> Ragged:
        """A walk along out-edges from each start: `length` nodes, unless it meets a dead end."""
        call = self._call("starts", starts, seed, weighted)
        length = _request.checked_number("length", length, 1, 32)
        offsets = torch.empty(call.nodes.numel() + 1, dtype=torch.int32, device=self.device)
        count = self._graph.walk(call.fields(), length, p, q, offsets)
        return Ragged(call.block.resize_(count), offsets)

    def __repr__(self) -> str:
        return f"Adjacency({self.num_nodes} nodes, {self.num_edges} edges, on {self.device})"

    def __reduce__(self) -> NoReturn:
        raise TypeError("an Adjacency cannot be pickled or copied; make another where it is needed")

    def _open(
        self,
        form: int,
        num_nodes: int,
        sources: Tensor,
        targets: Tensor,
        weights: Tensor | None,
        edge_ids: Tensor | None,
    ) -> None:
        self.num_nodes = _request.checked_number("the number of nodes", num_nodes, 0, 32)
        self.num_edges = len(targets if form == _CSR else sources)
        self.has_weights = weights is not None
        self.device = sources.device
        if targets.device != self.device:
            raise ConfigError(f"offsets and indices are on {self.device} and {targets.device}")
        if weights is not None:
            weights = plain(self._for_each_edge("weights", weights).float())
        if edge_ids is not None:
            edge_ids = _integers("edge_ids", self._for_each_edge("edge_ids", edge_ids))
        kind, gpu = _request.parse_device(self.device)
        self._graph = _native.open_adjacency(
            (kind, gpu or 0, torch.get_num_threads(), stream_on(self.device)),
            self.num_nodes,
            self.num_edges,
            form,
            sources,
            targets,
            weights,
            edge_ids,
        )

    def _for_each_edge(self, name: str, values: Tensor) -> Tensor:
        shape = tuple(checked_tensor(name, values).shape)
        if shape != (self.num_edges,):
            raise ConfigError(f"{name} must have the shape {(self.num_edges,)}, not {shape}")
        return values.detach().to(self.device)

    def _call(
        self, name: str, nodes: Tensor | Sequence[int], seed: int | None, weighted: bool | None
    ) -> _Call:
        weighted = _request.checked_flag("weighted", weighted)
        if weighted and not self.has_weights:
            raise ConfigError("weighted is True, but the graph was given no weights")
        given, device = _integers(name, _as_tensor(name, nodes)), self.device
        placed = given if given.device == device else given.to(device)
        return _Call(placed, device, seed, weighted is not False)
