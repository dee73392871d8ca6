"""Bytes a second that Paddle's dataset feeds make of the generated MultiSlot text.

launch.py paddle_feed BATCH_SIZE FILE...    with a thread for each file
"""

import time
from pathlib import Path
from typing import Any

import paddle

from harness import Answer

FLOAT_SLOTS = ["show", "click"]
ID_SLOTS = [f"s{number}" for number in range(1, 101)]


def open_dataset(kind: Any, batch_size: int, files: tuple[str, ...]) -> Any:
    slots = [paddle.static.data(name, [-1, 1], "float32") for name in FLOAT_SLOTS]
    slots += [paddle.static.data(name, [-1, 1], "int64", lod_level=1) for name in ID_SLOTS]
    dataset = kind()
    dataset.init(batch_size=batch_size, thread_num=len(files), use_var=slots, pipe_command="cat")
    dataset.set_filelist(list(files))
    return dataset


def measure(batch_size: str, *files: str) -> Answer:
    paddle.enable_static()
    size = sum(Path(file).stat().st_size for file in files)
    places = ["cpu"] * len(files)
    rates = {}
    with paddle.pir_utils.OldIrGuard():  # under the new IR, a dataset takes every slot for dense
        for kind in [paddle.distributed.QueueDataset, paddle.distributed.InMemoryDataset]:
            dataset = open_dataset(kind, int(batch_size), files)
            start = time.perf_counter()
            if kind is paddle.distributed.InMemoryDataset:
                dataset.load_into_memory()
            for _ in paddle.base.io.DataLoader.from_dataset(dataset, places, drop_last=False):
                pass
            rates[kind.__name__] = size / (time.perf_counter() - start)
    return rates
