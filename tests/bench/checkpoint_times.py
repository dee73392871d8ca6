"""The seconds that saving and loading a table take, and those of torch for the same bytes.

launch.py checkpoint_times cpu|cuda THREADS WIDTH BYTES REPEATS FOLDER
"""

import os
import shutil
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import torch

from harness import Answer, FailedError
from slotfeed.torch import Table, describe_checkpoint

OTHER_ROW_BYTES = 44
ROWS_AT_ONCE = 1 << 20
TEXT_SHARE = 8


def filled(device: str, width: int, rows: int) -> Table:
    table = Table(width, device=device)
    for first in range(0, rows, ROWS_AT_ONCE):
        keys = torch.arange(first, min(first + ROWS_AT_ONCE, rows)) * 0x5851F42D4C957F2D
        table.insert(keys, torch.randn(len(keys), 3 + width) / 100)
    return table


def time_in_turns(
    calls: dict[str, Callable[[], object]], repeats: int, prepare: Callable[[], object]
) -> dict[str, float]:
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(repeats):
        prepare()
        for name, call in calls.items():
            start = time.perf_counter()
            result = call()
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()
            seconds[name].append(time.perf_counter() - start)
            del result
    return {name: median(times) for name, times in seconds.items()}


def save_and_sync(state: object, path: Path) -> None:
    torch.save(state, path)
    with path.open("rb") as file:
        os.fsync(file.fileno())


def empty_out(folder: Path) -> None:
    shutil.rmtree(folder)
    folder.mkdir()


def time_checkpoints(device: str, width: int, rows: int, repeats: int, folder: Path) -> Answer:
    table = filled(device, width, rows)
    state = {name: tensor.to(device) for name, tensor in table.state_dict().items()}
    ours, theirs, direct = folder / "table", folder / "tensors", folder / "state"
    calls: dict[str, Callable[[], object]] = {
        "save": partial(table.save, ours),
        "load": partial(Table.load, ours, device),
        "verify": partial(describe_checkpoint, ours, verify=True),
        "torch.save": partial(save_and_sync, state, theirs),
        "torch.load": partial(torch.load, theirs),
        "state_dict and torch.save": lambda: save_and_sync(table.state_dict(), direct),
        "torch.load and load_state_dict": lambda: restored(torch.load(direct)),
    }

    def restored(found: dict[str, torch.Tensor]) -> Table:
        twin = Table(width, device=device)
        twin.load_state_dict(found)
        return twin

    seconds = time_in_turns(calls, repeats, partial(empty_out, folder))
    if not torch.equal(Table.load(ours, device).export()["rows"], state["rows"].cpu()):
        raise FailedError("the loaded table differs")
    return {"rows": rows, "bytes": ours.stat().st_size, "seconds": seconds}


def time_text(device: str, width: int, rows: int, repeats: int, folder: Path) -> Answer:
    table = filled(device, width, rows)
    calls: dict[str, Callable[[], object]] = {
        "export": partial(table.export_paddle, folder),
        "import": lambda: Table(width, device=device).import_paddle(folder),
    }
    seconds = time_in_turns(calls, repeats, partial(empty_out, folder))
    size = sum(path.stat().st_size for path in folder.iterdir())
    return {"text_bytes": size, "text_seconds": seconds}


def measure(device: str, threads: str, width: str, size: str, repeats: str, scratch: str) -> Answer:
    torch.set_num_threads(int(threads))
    torch.manual_seed(0)
    rows = int(size) // (OTHER_ROW_BYTES + 4 * int(width))
    with tempfile.TemporaryDirectory(dir=scratch) as name:
        binary = time_checkpoints(device, int(width), rows, int(repeats), Path(name))
        return binary | time_text(device, int(width), rows // TEXT_SHARE, int(repeats), Path(name))
