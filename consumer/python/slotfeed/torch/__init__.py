"""A loader that takes the place of PyTorch's DataLoader, and a cache of rows."""

from slotfeed.torch._adjacency import Adjacency, Sample
from slotfeed.torch._batch import Batch, Ragged, Sparse
from slotfeed.torch._cache import Cache, CacheCounts
from slotfeed.torch._checkpoint import CheckpointInfo, describe_checkpoint
from slotfeed.torch._dedup import dedup
from slotfeed.torch._loader import Loader
from slotfeed.torch._rules import Rules
from slotfeed.torch._table import Table, TableCounts
from slotfeed.torch._topk import topk_pooling, topk_ragged

__all__ = [
    "Adjacency",
    "Batch",
    "Cache",
    "CacheCounts",
    "CheckpointInfo",
    "Loader",
    "Ragged",
    "Rules",
    "Sample",
    "Sparse",
    "Table",
    "TableCounts",
    "dedup",
    "describe_checkpoint",
    "topk_pooling",
    "topk_ragged",
]
