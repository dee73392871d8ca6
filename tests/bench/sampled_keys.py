"""Writes the distinct nodes of each 15-10-5 sample of a graph: a uint32 count, then the uint32s.

launch.py sampled_keys OUT BATCHES SEEDS FILE.npy...
"""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from harness import Answer

FANOUTS = [15, 10, 5]

Numbers = NDArray[np.int64]


def load_graph(paths: tuple[str, ...]) -> tuple[Numbers, NDArray[np.uint32]]:
    """Each edge is read as one word, its target above its source, so sorting gives in-edges."""
    edges = np.concatenate([np.load(path).view(np.uint64).ravel() for path in paths])
    edges.sort()
    nodes = np.arange((int(edges[-1]) >> 32) + 2, dtype=np.uint64)
    return np.searchsorted(edges, nodes << np.uint64(32)), edges.astype(np.uint32)


def choose_edges(random: np.random.Generator, offsets: Numbers, nodes: Numbers, k: int) -> Numbers:
    """Floyd's sampling without replacement, for all nodes at once. -1 stands for none."""
    starts, degrees = offsets[nodes], offsets[nodes + 1] - offsets[nodes]
    chosen = np.empty((k, len(nodes)), np.int64)
    for step in range(k):
        last = degrees - k + step
        drawn = random.integers(np.maximum(last, 0) + 1)
        chosen[step] = np.where((last < 0) | (chosen[:step] == drawn).any(0), last, drawn)
    edges: Numbers = (chosen + starts)[chosen >= 0]
    return edges


def measure(out: str, batches: str, batch_size: str, *paths: str) -> Answer:
    offsets, sources = load_graph(paths)
    random = np.random.default_rng(0)
    order = random.permutation(len(offsets) - 1)
    total = 0
    with Path(out).open("wb") as file:
        for seeds in np.resize(order, (int(batches), int(batch_size))):
            seen = np.zeros(len(order), bool)
            seen[seeds] = True
            frontier = seeds
            for fanout in FANOUTS:
                before = seen.copy()
                seen[sources[choose_edges(random, offsets, frontier, fanout)]] = True
                frontier = np.flatnonzero(seen & ~before)
            keys = random.permutation(np.flatnonzero(seen))
            np.insert(keys, 0, len(keys)).astype(np.uint32).tofile(file)
            total += len(keys)
    return {"nodes": len(order), "keys_per_batch": total / int(batches)}
