"""pyarrow and polars at slotfeed's jobs, on generated delimited text. Hex stays a string.

launch.py any_text_peers pyarrow|polars THREADS REPEATS JOB,... INI    bytes a second for each job
"""

import configparser
import importlib
import os
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

from harness import Answer, Dataset

FEW_FILES, MOST_FILES = 100, 1000
MOST_BYTES = 250_000_000  # and the rest of the file in which they end
BLOCK_BYTES_PER_COLUMN = 2048  # pyarrow is slow unless a block has many rows
LIST_COLUMN = "history"

Jobs = dict[str, Callable[[list[Path]], object]]


def columns_of(data: Dataset) -> dict[str, str]:
    settings = configparser.ConfigParser(interpolation=None)
    settings.read(data.settings)
    columns = {}
    for entry in settings[f"pipeline.{data.shape}"]["slots"].split():
        name, kind = entry.split(":")
        if run := re.fullmatch(r"(\D+)(\d+)\.\.\D+(\d+)", name):
            columns |= {f"{run[1]}{i}": kind for i in range(int(run[2]), int(run[3]) + 1)}
        else:
            columns[name] = "list" if name == LIST_COLUMN else kind
    return columns


def ids_among(columns: dict[str, str]) -> list[str]:
    return [name for name, kind in columns.items() if kind != "float"]


def pyarrow_jobs(columns: dict[str, str], threads: int) -> Jobs:
    import pyarrow as pa
    from pyarrow import compute, csv, dataset

    pa.set_cpu_count(threads)
    numbers = {"float": pa.float32(), "id": pa.int64()}
    types = {name: numbers.get(kind, pa.string()) for name, kind in columns.items()}
    block = max(1 << 20, BLOCK_BYTES_PER_COLUMN * len(types))
    pool = ThreadPoolExecutor(threads)

    def table_of(files: list[Path], known_types: Answer) -> Any:
        options = {
            "read_options": csv.ReadOptions(column_names=list(types), block_size=block),
            "parse_options": csv.ParseOptions(delimiter="\t", quote_char=False),
            "convert_options": csv.ConvertOptions(
                column_types=known_types, null_values=[""], strings_can_be_null=True
            ),
        }
        if known_types and len(files) > FEW_FILES:
            return dataset.dataset(files, format=dataset.CsvFileFormat(**options)).to_table()
        tables = list(pool.map(lambda path: csv.read_csv(path, **options), files))
        return pa.concat_tables(tables) if known_types else tables

    def split(cells: Any) -> Any:
        return compute.list_flatten(compute.split_pattern(cells, "|")).cast(pa.int64())

    def read(files: list[Path]) -> dict[str, Any]:
        table = table_of(files, types)
        values = dict(zip(types, table.columns, strict=True))
        if LIST_COLUMN in values:
            values[LIST_COLUMN] = pa.chunked_array(pool.map(split, table[LIST_COLUMN].chunks))
        return values

    def over(function: Callable[[Any], object], names: list[str], files: list[Path]) -> object:
        return list(pool.map(function, map(read(files).get, names)))

    def survey(values: Any) -> object:
        is_id = values.type != pa.float32()
        return values.null_count, compute.min_max(values), is_id and compute.count_distinct(values)

    return {
        "read": read,
        "init": lambda files: table_of(files, {}),
        "check": lambda files: over(survey, list(types), files),
        "fit": lambda files: over(compute.value_counts, ids_among(columns), files),
        "dump": lambda files: csv.write_csv(table_of(files, types), os.devnull),
    }


def polars_jobs(columns: dict[str, str], _threads: int) -> Jobs:
    import polars as pl

    numbers = {"float": pl.Float32, "id": pl.Int64}
    types = {name: numbers.get(kind, pl.String) for name, kind in columns.items()}
    options: Answer = {"separator": "\t", "has_header": False, "quote_char": None}
    ids = pl.col(ids_among(columns))

    def scan(files: list[Path]) -> Any:
        table = pl.scan_csv(files, schema=types, **options)
        if LIST_COLUMN in columns:
            return table.with_columns(ids.str.split("|").cast(pl.List(pl.Int64)))
        return table

    def read(files: list[Path]) -> Any:
        return scan(files).collect()

    def values_of(files: list[Path]) -> Any:
        return read(files).select(ids.explode()) if LIST_COLUMN in columns else read(files)

    def survey(table: Any) -> object:
        return table.null_count(), table.min(), table.max(), table.select(ids.approx_n_unique())

    return {
        "read": read,
        "init": lambda files: [
            pl.read_csv(path, infer_schema_length=None, **options) for path in files
        ],
        "check": lambda files: survey(values_of(files)),
        "fit": lambda files: values_of(files).select(ids.value_counts().implode()),
        "dump": lambda files: read(files).write_ndjson(os.devnull),
    }


def measure(library: str, threads: str, repeats: str, jobs: str, settings: str) -> Answer:
    os.environ["POLARS_MAX_THREADS"] = threads  # read on import
    importlib.import_module(library)
    data = Dataset(Path(settings).stem, Path(settings).parent)
    files, size = [], 0
    for path in data.files[:MOST_FILES]:
        if size < MOST_BYTES:
            files.append(path)
            size += path.stat().st_size
    ways = {"pyarrow": pyarrow_jobs, "polars": polars_jobs}[library](columns_of(data), int(threads))

    def rate(job: str) -> float:
        start = time.perf_counter()
        _result = ways[job](files)  # freed outside the timed part
        return size / (time.perf_counter() - start)

    return {job: median(rate(job) for _ in range(int(repeats))) for job in jobs.split(",")}
