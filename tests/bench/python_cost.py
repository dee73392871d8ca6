"""What taking a batch that is already waiting, as four torch tensors, costs a Python trainer."""

import os
import time
from collections.abc import Callable
from statistics import mean, median

import slotfeed.torch
from data_loaders import ReadyMade, load, tensors_of
from harness import Answer

BATCHES_PER_ROUND = 8
WARM_UP_ROUNDS = 2
OUR_ROUNDS, PEER_ROUNDS = 100, 10
PEER_WORKERS = 4
REFILL_SECONDS = {"cuda": 0.01, "cpu": 0.1}
PEER_REFILL_SECONDS = 0.05


def time_rounds(take: Callable[[], object], rounds: int, refill_seconds: float) -> list[float]:
    """Seconds for each batch, dropping it included."""
    times = []
    for _ in range(WARM_UP_ROUNDS + rounds):
        # Spins, because a training loop does not let its core fall asleep either.
        refilled = time.perf_counter() + refill_seconds
        while time.perf_counter() < refilled:
            os.sched_yield()  # which lets go of the GIL, for a DataLoader's pinning thread
        for _ in range(BATCHES_PER_ROUND):
            start = time.perf_counter()
            take()
            times.append(time.perf_counter() - start)
    return times[WARM_UP_ROUNDS * BATCHES_PER_ROUND :]


def measure(device: str, socket: str) -> Answer:
    with slotfeed.torch.Loader(socket, device=device) as loader:
        rounds = min(OUR_ROUNDS, (len(loader) - 1) // BATCHES_PER_ROUND - WARM_UP_ROUNDS)
        if rounds < 1:
            raise SystemExit("there are too few batches; raise --megabytes")
        batches = iter(loader)
        sample = tuple(tensor.to("cpu", copy=True) for tensor in tensors_of(next(batches)))
        ours = time_rounds(lambda: tensors_of(next(batches)), rounds, REFILL_SECONDS[device])

    ready_made = load(ReadyMade(sample), device, PEER_WORKERS)
    waiting = time_rounds(ready_made.__next__, PEER_ROUNDS, PEER_REFILL_SECONDS)
    back_to_back = time_rounds(ready_made.__next__, PEER_ROUNDS, 0)
    ready_made.close()
    return {
        "batches": len(ours),
        "mean": mean(ours),
        "median": median(ours),
        "peer_waiting": mean(waiting),
        "peer_back_to_back": mean(back_to_back),
    }
