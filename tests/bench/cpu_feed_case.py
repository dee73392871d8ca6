"""MultiSlot text on the CPU back end, beside Paddle's own dataset feeds."""

from collections.abc import Iterator
from dataclasses import replace

from cases import first_epoch
from harness import GB, Bench, Dataset, NotRunError
from report import Peer, Row

GOAL_OVER_PADDLE = 5


def paddle_peer(bench: Bench, data: Dataset) -> Peer:
    """The faster feed, on one file for each thread."""
    batch_size = bench.read_settings(data)[f"pipeline.{data.shape}"]["batch_size"]
    try:
        rates = bench.ask_python("paddle_feed", batch_size, *data.files[: bench.threads])
    except NotRunError as error:
        return Peer(f"Paddle not run: {error}")
    fastest = max(rates, key=rates.__getitem__)
    return Peer(f"Paddle's {fastest}", rates[fastest] / GB)


def cpu_multislot(bench: Bench) -> Iterator[Row]:
    for shape in ["multislot", "short-ids"]:
        data = bench.dataset(shape)
        equal = replace(bench, device="cpu", threads=min(bench.threads, len(data.files)))
        row, peer = first_epoch(equal, f"{shape} on the CPU", data), paddle_peer(equal, data)
        goal = peer.value and GOAL_OVER_PADDLE * peer.value
        yield replace(row, goal=goal, peer=peer, note=f"{row.note}; threads: {equal.threads}")


CASES = [cpu_multislot]
