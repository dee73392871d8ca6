"""A loader that takes the place of PyTorch's DataLoader."""

from slotfeed.torch._batch import Batch, Ragged, Sparse
from slotfeed.torch._loader import Loader

__all__ = ["Batch", "Loader", "Ragged", "Sparse"]
