"""Epochs as a Python trainer takes them, with each batch's tensors in torch.

launch.py python_epochs cpu|cuda SLOTFEED INI...    a first epoch of each, from a new service
"""

import time
from pathlib import Path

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


def measure(device: str, program: str, *settings: str) -> Answer:
    torch.ones(1, device=device)  # a trainer has its context before it attaches
    seconds = []
    for path in settings:
        with serving(Path(program), Path(path)) as service:
            seconds.append(time_epoch(service.socket, device))
    return {"seconds": seconds}
