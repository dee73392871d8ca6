"""The attributes of nodes and edges, and how a batch gets its share of them."""

from typing import Any

import numpy as np
import torch

_MOST_BYTES_MOVED = 1 << 28


def is_plain(value: Any) -> bool:
    """Whether a copy of its bytes can stand for it."""
    return type(value) is torch.Tensor and value.layout == torch.strided and not value.requires_grad


class Attribute:
    """A value for each node or edge, along the axis `dim`."""

    def __init__(self, value: Any, dim: int = 0) -> None:
        is_numeric_array = isinstance(value, np.ndarray) and value.dtype.kind in "biufc"
        self._value = torch.tensor(value.copy()) if is_numeric_array else value
        self._dim = dim

    def gather(self, ids: torch.Tensor) -> Any:
        value = self._value
        if isinstance(value, list | tuple | np.ndarray):
            return [value[i] for i in ids.tolist()]
        if not isinstance(value, torch.Tensor):
            return value[ids.cpu()]
        if is_plain(value) and value.nbytes <= _MOST_BYTES_MOVED:
            value = self._value = value.to(ids.device)
        return value.index_select(self._dim, ids.to(value.device)).to(ids.device)


def attributes_of(data: Any, store: Any, of_edges: bool) -> dict[str, Attribute]:
    belongs = store.is_edge_attr if of_edges else store.is_node_attr
    return {
        key: Attribute(value, data.__cat_dim__(key, value, store))
        for key, value in store.items()
        if key != "edge_index" and belongs(key)
    }


class Rows:
    """Features as rows of bytes, in which form the producer takes any type and shape."""

    def __init__(self, features: torch.Tensor) -> None:
        self._dtype = features.dtype
        self._shape = features.shape[1:]

    @staticmethod
    def bytes_of(features: torch.Tensor) -> torch.Tensor:
        return features.contiguous().view(-1).view(torch.uint8).view(len(features), -1)

    def restore(self, rows: torch.Tensor) -> torch.Tensor:
        return rows.view(self._dtype).view(len(rows), *self._shape)
