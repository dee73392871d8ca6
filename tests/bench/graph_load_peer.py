"""Edge-list text to sorted rows with pyarrow and torch. It takes the ids as they are.

launch.py graph_load_peer cpu|cuda THREADS REPEATS FILE...
"""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import Any

from harness import Answer


def read_keys(path: str, device: str) -> Any:
    import pyarrow as pa
    import torch
    from pyarrow import csv

    names = ["source", "target"]
    table = csv.read_csv(
        path,
        read_options=csv.ReadOptions(column_names=names),
        parse_options=csv.ParseOptions(delimiter="\t", quote_char=False),
        convert_options=csv.ConvertOptions(column_types=dict.fromkeys(names, pa.int32())),
    )
    source, target = (torch.from_numpy(table[name].to_numpy()).to(device) for name in names)
    return source.long() << 32 | target


def time_load(device: str, threads: int, files: tuple[str, ...]) -> float:
    import torch

    start = time.perf_counter()
    with ThreadPoolExecutor(threads) as pool:
        keys = torch.cat(list(pool.map(lambda path: read_keys(path, device), files))).sort().values
    rows = torch.arange(int(keys[-1] >> 32) + 2, device=device)
    row_starts, targets = torch.searchsorted(keys, rows << 32), keys.int()
    int(row_starts[-1] + targets[-1])  # waits for the device
    return len(targets) / (time.perf_counter() - start)


def measure(device: str, threads: str, repeats: str, *files: str) -> Answer:
    import pyarrow as pa

    pa.set_cpu_count(int(threads))
    time_load(device, int(threads), files[:1])
    rates = [time_load(device, int(threads), files) for _ in range(int(repeats))]
    return {"edges_per_second": median(rates)}
