"""Loaders that take the place of PyG's NeighborLoader and LinkNeighborLoader."""

from slotfeed.pyg._loaders import LinkNeighborLoader, NeighborLoader

__all__ = ["LinkNeighborLoader", "NeighborLoader"]
