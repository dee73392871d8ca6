"""The tools that slotfeed is compared with.

launch.py peers pyarrow|pyarrow-quoted|polars THREADS REPEATS FILE...    Criteo-shaped text
launch.py peers scikit-learn THREADS REPEATS FILE    the start of a libsvm file, on one thread
launch.py peers torch-queue cpu|cuda
launch.py peers index-select cpu|cuda ROWS BATCH_ROWS EPOCHS
"""

import io
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from harness import Answer

NUMBER_COLUMNS = ["label"] + [f"I{number}" for number in range(1, 14)]
HEX_COLUMNS = [f"C{number}" for number in range(1, 27)]
BATCH_ROWS = 8192
QUEUE_DEPTH = 32
QUEUE_ROUNDS = 8
LIBSVM_BYTES = 20_000_000

Reader = Callable[[Path], Any]
Decoder = Callable[[Any], object]


def pyarrow_options(is_quoted: bool = False, **read_options: object) -> Answer:
    import pyarrow as pa
    from pyarrow import csv

    types = dict.fromkeys(NUMBER_COLUMNS, pa.float32()) | dict.fromkeys(HEX_COLUMNS, pa.string())
    return {
        "read_options": csv.ReadOptions(column_names=list(types), **read_options),
        "parse_options": csv.ParseOptions()
        if is_quoted
        else csv.ParseOptions(delimiter="\t", quote_char=False),
        "convert_options": csv.ConvertOptions(
            column_types=types, null_values=[""], strings_can_be_null=True
        ),
    }


def pyarrow_csv(threads: int, is_quoted: bool = False) -> tuple[Reader, Decoder]:
    import pyarrow as pa
    from pyarrow import compute, csv

    pa.set_cpu_count(threads)
    options = pyarrow_options(is_quoted)
    pool = ThreadPoolExecutor(threads)

    def decode_column(column: Any) -> object:
        return compute.binary_join_element_wise("0x", column, "").cast(pa.uint64())

    return (
        lambda path: csv.read_csv(path, **options),
        lambda table: list(pool.map(decode_column, table.select(HEX_COLUMNS).columns)),
    )


def polars_hex_decoded(table: Any) -> Any:
    import polars as pl

    return table.with_columns(pl.col(HEX_COLUMNS).str.to_integer(base=16))


def polars_csv(threads: int) -> tuple[Reader, Decoder]:
    os.environ["POLARS_MAX_THREADS"] = str(threads)  # read on import
    import polars as pl

    types = dict.fromkeys(NUMBER_COLUMNS, pl.Float32) | dict.fromkeys(HEX_COLUMNS, pl.String)
    options: Answer = {"separator": "\t", "has_header": False, "quote_char": None, "schema": types}
    return lambda path: pl.read_csv(path, **options), polars_hex_decoded


def time_csv(read: Reader, decode: Decoder, repeats: int, files: list[Path]) -> Answer:
    decode(read(files[0]))
    size = sum(path.stat().st_size for path in files)
    bare_rates, decoded_rates = [], []
    for _ in range(repeats):
        reading = decoding = 0.0
        for path in files:
            start = time.perf_counter()
            table = read(path)
            middle = time.perf_counter()
            decode(table)
            reading += middle - start
            decoding += time.perf_counter() - middle
            del table  # outside the timed part, and its memory is reused for the next file
        bare_rates.append(size / reading)
        decoded_rates.append(size / (reading + decoding))
    return {"bytes": size, "bare": median(bare_rates), "decoded": median(decoded_rates)}


def time_libsvm(repeats: int, path: Path) -> Answer:
    from sklearn.datasets import load_svmlight_file

    with path.open("rb") as file:
        text = file.read(LIBSVM_BYTES) + file.readline()
    rates = []
    for _ in range(repeats):
        start = time.perf_counter()
        load_svmlight_file(io.BytesIO(text))
        rates.append(len(text) / (time.perf_counter() - start))
    return {"bytes": len(text), "bare": median(rates)}


def fill_queue(queue: Any, turn: Any, device: str) -> None:
    import torch

    for _ in range(QUEUE_ROUNDS):
        for _ in range(QUEUE_DEPTH):
            labels = torch.ones(BATCH_ROWS, 1, device=device)
            dense = torch.ones(BATCH_ROWS, 13, device=device)
            ids = torch.ones(BATCH_ROWS * 26, dtype=torch.int64, device=device)
            queue.put((labels, dense, ids))
        time.sleep(0.1)  # a thread of the queue does the sending
        turn.wait()
        turn.wait()


def time_torch_queue(device: str) -> Answer:
    """As for slotfeed, only the trainer's cost for batches that are already waiting."""
    from torch import multiprocessing

    context = multiprocessing.get_context("spawn")
    queue, turn = context.Queue(), context.Barrier(2, timeout=60)
    producer = context.Process(target=fill_queue, args=(queue, turn, device), daemon=True)
    producer.start()
    rounds = []
    for _ in range(QUEUE_ROUNDS):
        turn.wait()
        start = time.perf_counter()
        for _ in range(QUEUE_DEPTH):
            queue.get()
        rounds.append((time.perf_counter() - start) / QUEUE_DEPTH)
        turn.wait()
    producer.join()
    return {"seconds_per_batch": median(rounds[1:])}


def time_index_select(device: str, rows: int, batch_rows: int, epochs: int) -> Answer:
    """Its rows have one id a slot and no offsets, which is less work than ragged ones."""
    import torch

    labels = torch.rand(rows, 1, device=device)
    dense = torch.rand(rows, len(NUMBER_COLUMNS) - 1, device=device)
    ids = torch.randint(1 << 32, (rows, len(HEX_COLUMNS)), device=device)

    def read(epoch_count: int) -> float:
        start = time.perf_counter()
        for _ in range(epoch_count):
            for chosen in torch.randperm(rows, device=device).split(batch_rows):
                batch = [tensor.index_select(0, chosen) for tensor in (labels, dense, ids)]
        batch[0][0].item()  # waits for the device
        return time.perf_counter() - start

    read(1)
    return {"rows_per_second": rows * epochs / read(epochs)}


def measure(peer: str, *arguments: str) -> Answer:
    if peer == "index-select":
        return time_index_select(arguments[0], *map(int, arguments[1:]))
    if peer == "torch-queue":
        return time_torch_queue(*arguments)
    threads, repeats, *files = arguments
    if peer == "scikit-learn":
        return time_libsvm(int(repeats), Path(files[0]))
    readers: dict[str, Callable[[int], tuple[Reader, Decoder]]] = {
        "pyarrow": pyarrow_csv,
        "pyarrow-quoted": partial(pyarrow_csv, is_quoted=True),
        "polars": polars_csv,
    }
    read, decode = readers[peer](int(threads))
    return time_csv(read, decode, int(repeats), [Path(file) for file in files])
