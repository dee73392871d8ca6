"""Neighbour sampling with local numbering by a library's call, on a graph whose ids count from 0.

launch.py neighbor_peers slotfeed|dgl|pyg_lib cpu|cuda THREADS BATCH_SIZE FANOUT,... FILE.npy...
"""

import importlib
import os
import time
from collections.abc import Callable
from typing import Any

from harness import Answer
from walk_peers import rows_of

WARM_UP_BATCHES = 3
SECONDS = 3


def sampler_of(library: str, starts: Any, sources: Any, fanouts: list[int]) -> Callable[[Any], int]:
    """What it gives samples a batch, and counts the edges."""
    if library == "slotfeed":
        own = importlib.import_module("slotfeed.torch").Adjacency.from_csc(starts, sources)
        return lambda seeds: len(own.sample(seeds, fanouts).e_id)
    module = importlib.import_module(library)
    if library == "pyg_lib":
        sample = module.sampler.neighbor_sample
        return lambda seeds: len(sample(starts, sources, seeds, fanouts, csc=True)[0])
    graph = module.graph(("csc", (starts, sources, [])))
    sampler = module.dataloading.NeighborSampler(fanouts[::-1])
    return lambda seeds: sum(block.num_edges() for block in sampler.sample(graph, seeds)[2])


def measure(
    library: str, device: str, threads: str, batch_size: str, fanouts: str, *files: str
) -> Answer:
    os.environ["OMP_NUM_THREADS"] = threads
    os.environ["DGLBACKEND"] = "pytorch"
    importlib.import_module(library)
    import torch

    starts, sources = rows_of(files, device)  # the graph is symmetric
    sample = sampler_of(library, starts, sources, [int(word) for word in fanouts.split(",")])
    batches = torch.randperm(len(starts) - 1, device=device).split(int(batch_size))
    for seeds in batches[:WARM_UP_BATCHES]:
        sample(seeds)
    edges, start = 0, time.perf_counter()
    for seeds in batches:
        edges += sample(seeds)
        if time.perf_counter() - start > SECONDS:
            break
    return {"edges_per_second": edges / (time.perf_counter() - start)}
