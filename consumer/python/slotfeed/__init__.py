"""Training data, parsed on the GPU and lent to trainers without a copy."""

from slotfeed._batch import Batch, Ragged, Sparse
from slotfeed._dlpack import Loader, Tensor
from slotfeed._errors import ConfigError, DataError, Error, ProducerGone, StreamError
from slotfeed._graph import EdgeType, Graph, NodeData
from slotfeed._layout import SlotInfo
from slotfeed._native import VERSION
from slotfeed._state import State

__version__ = VERSION

__all__ = [
    "Batch",
    "ConfigError",
    "DataError",
    "EdgeType",
    "Error",
    "Graph",
    "Loader",
    "NodeData",
    "ProducerGone",
    "Ragged",
    "SlotInfo",
    "Sparse",
    "State",
    "StreamError",
    "Tensor",
]
