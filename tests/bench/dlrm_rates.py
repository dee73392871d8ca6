"""The DLRM example's speed on three feeds, which take turns so that drift cancels."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import slotfeed.torch
from data_loaders import ArrowText, Tensors, load, tensors_of
from dlrm import Dlrm, learn, make_optimizer
from harness import Answer, serving
from peers import HEX_COLUMNS, NUMBER_COLUMNS

STEPS = {"cuda": 600, "cpu": 6}
WARM_UP_STEPS = {"cuda": 100, "cpu": 2}
TURNS = ["resident", "fed", "fed", "resident", "data_loader", "resident", "fed"]


def measure(device: str, command: str, settings: str, *files: str) -> Answer:
    model = Dlrm(len(NUMBER_COLUMNS) - 1, len(HEX_COLUMNS)).to(device)
    optimizer = make_optimizer(model)

    def rows_per_second(batches: Iterable[Tensors]) -> float:
        """The clock starts after the first step, so no feed pays for starting."""
        rows, start = 0, None
        for label, dense, ids, offsets in islice(batches, STEPS[device]):
            loss = learn(optimizer, model(dense, ids, offsets), label)
            if start is None:
                loss.item()
                start = time.perf_counter()
            else:
                rows += len(label)
        loss.item()
        return rows / (time.perf_counter() - start)

    @contextmanager
    def first_epoch() -> Iterator[Iterator[Tensors]]:
        with (
            serving(Path(command), Path(settings)) as service,
            slotfeed.torch.Loader(service.socket, device=device) as loader,
        ):
            yield map(tensors_of, loader)

    with first_epoch() as batches:
        resident = [tuple(t.clone() for t in batch) for batch in islice(batches, STEPS[device])]
    rows_per_second(resident[: WARM_UP_STEPS[device]])

    rates: Answer = {feed: [] for feed in TURNS}
    for feed in TURNS:
        if feed == "resident":
            rates[feed].append(rows_per_second(resident))
        elif feed == "fed":
            with first_epoch() as batches:
                rates[feed].append(rows_per_second(batches))
        elif find_spec("pyarrow"):
            with closing(load(ArrowText(list(map(Path, files))), device, len(files))) as batches:
                rates[feed].append(rows_per_second(batches))
    return rates | {"steps": len(resident)}
