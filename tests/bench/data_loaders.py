"""PyTorch DataLoaders of Criteo-shaped batches, as peers. Needs torch, and pyarrow for text."""

import binascii
import os
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

import slotfeed.torch
from peers import BATCH_ROWS, HEX_COLUMNS, NUMBER_COLUMNS, pyarrow_options

Tensors = tuple[torch.Tensor, ...]  # label, dense, ids, offsets

HEX_DIGITS = 8
BLOCK_BYTES = 4 << 20
PREFETCHED_PER_WORKER = 4


def tensors_of(batch: slotfeed.torch.Batch) -> Tensors:
    sparse = batch.sparse
    return batch["label"], batch.dense, sparse.values, sparse.offsets


class ReadyMade(IterableDataset):
    def __init__(self, batch: Tensors) -> None:
        self.batch = batch

    def __iter__(self) -> Iterator[Tensors]:
        # A copy each time, or the one batch would stay in shared memory and never be sent again.
        return (tuple(tensor.clone() for tensor in batch) for batch in repeat(self.batch))


def decode_table(table: Any) -> Tensors:
    """No Python per row: ids are decoded straight from Arrow's buffers, all being 8 digits."""
    numbers = np.stack([table[name].fill_null(0).to_numpy() for name in NUMBER_COLUMNS], axis=1)
    digits, lengths = [], [np.zeros(1, np.int32)]
    for name in HEX_COLUMNS:
        column = table[name].combine_chunks()
        _, ends, text = column.buffers()
        ends = np.frombuffer(ends, np.int32, len(column) + 1, 4 * column.offset)
        digits.append(memoryview(text)[ends[0] : ends[-1]])
        lengths.append(np.diff(ends) // HEX_DIGITS)
    ids = np.frombuffer(binascii.a2b_hex(b"".join(digits)), ">u4").astype(np.int64)
    offsets = np.concatenate(lengths).cumsum(dtype=np.int32)
    arrays = numbers[:, :1].copy(), numbers[:, 1:].copy(), ids, offsets
    return tuple(map(torch.from_numpy, arrays))


class ArrowText(IterableDataset):
    """Each worker streams files of its own, in order: it is spared the cost of shuffling."""

    def __init__(self, files: list[Path]) -> None:
        self.files = files

    def __iter__(self) -> Iterator[Tensors]:
        import pyarrow as pa
        from pyarrow import csv

        worker = get_worker_info()
        options = pyarrow_options(use_threads=False, block_size=BLOCK_BYTES)
        left_over = []
        for path in self.files[worker.id :: worker.num_workers]:
            for block in csv.open_csv(path, **options):
                table = pa.Table.from_batches([*left_over, block])
                while len(table) >= BATCH_ROWS:
                    yield decode_table(table[:BATCH_ROWS])
                    table = table[BATCH_ROWS:]
                left_over = table.to_batches()


def load(dataset: IterableDataset, device: str, most_workers: int) -> Iterator[Tensors]:
    spare_cores = len(os.sched_getaffinity(0)) - 2  # one trains, and one pins memory
    loader = DataLoader(
        dataset,
        batch_size=None,
        num_workers=max(1, min(most_workers, spare_cores)),
        pin_memory=device == "cuda",
        prefetch_factor=PREFETCHED_PER_WORKER,
    )
    for batch in loader:
        yield tuple(tensor.to(device, non_blocking=True) for tensor in batch)
