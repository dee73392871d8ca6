"""Epochs as a Python trainer takes them, with each batch's tensors in torch.

launch.py python_epochs cpu|cuda REPEATS SLOTFEED INI...    first epochs of each, from new services
"""

import time
from pathlib import Path
from statistics import median

import torch

import slotfeed.torch
from harness import Answer, serving


def time_epoch(socket: Path, device: str) -> float:
    start = time.perf_counter()
    with slotfeed.torch.Loader(socket, device=device) as loader:
        for batch in loader:
            sparse = batch.sparse
            _ = batch.dense, sparse.values, sparse.offsets
        return time.perf_counter() - start


def measure(device: str, repeats: str, program: str, *settings: str) -> Answer:
    torch.ones(1, device=device)  # a trainer has its context before it attaches

    def first_epoch(path: str) -> float:
        with serving(Path(program), Path(path)) as service:
            return time_epoch(service.socket, device)

    return {"seconds": [median(map(first_epoch, [path] * int(repeats))) for path in settings]}
