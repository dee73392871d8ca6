"""Criteo-shaped Parquet files as pyarrow writes them by default, and how fast others read them.

launch.py parquet_files write FILE TEXT...
launch.py parquet_files pyarrow|polars THREADS REPEATS FILE...
"""

import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from harness import Answer
from peers import polars_hex_decoded, pyarrow_options


def write(file: str, *texts: str) -> Answer:
    import pyarrow as pa
    from pyarrow import csv, parquet

    options = pyarrow_options()
    table = pa.concat_tables(csv.read_csv(text, **options) for text in texts)
    parquet.write_table(table, file)
    return {"rows": table.num_rows}


def pyarrow_readers(threads: int, files: list[str]) -> dict[str, Callable[[], int]]:
    import pyarrow as pa
    from pyarrow import dataset, parquet

    pa.set_cpu_count(threads)

    def stream_file(file: str) -> int:
        batches = parquet.ParquetFile(file).iter_batches(use_threads=threads > len(files))
        return sum(batch.num_rows for batch in batches)

    return {
        "read_table": lambda: sum(parquet.read_table(file).num_rows for file in files),
        "dataset.to_batches": lambda: sum(
            batch.num_rows for batch in dataset.dataset(files).to_batches()
        ),
        "iter_batches": lambda: sum(ThreadPoolExecutor(threads).map(stream_file, files)),
    }


def polars_readers(threads: int, files: list[str]) -> dict[str, Callable[[], int]]:
    os.environ["POLARS_MAX_THREADS"] = str(threads)  # read on import
    import polars as pl

    return {
        "read_parquet": lambda: sum(pl.read_parquet(file).height for file in files),
        "with hex decoded": lambda: sum(
            polars_hex_decoded(pl.read_parquet(file)).height for file in files
        ),
    }


def rows_per_second(read: Callable[[], int]) -> float:
    start = time.perf_counter()
    return read() / (time.perf_counter() - start)


def measure(task: str, *arguments: str) -> Answer:
    if task == "write":
        return write(*arguments)
    threads, repeats, *files = arguments
    readers = {"pyarrow": pyarrow_readers, "polars": polars_readers}[task](int(threads), files)
    return {
        way: median(rows_per_second(read) for _ in range(int(repeats)))
        for way, read in readers.items()
    }
