"""One of two ranks. Prints what it read, and the errors that it got, as JSON."""

import json
import sys
from pathlib import Path

import torch.distributed as dist

import slotfeed.torch
from support import rows_of, settings_for, write_data

data, device, store, rank = Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]), int(sys.argv[4])


def make_loader(**changes):
    return slotfeed.torch.Loader(
        device=device, **{**settings_for(data), "shuffle": True, **changes}
    )


def error_if_rank_1_has(epoch=0, **changes):
    loader = make_loader(**changes if rank else {})
    loader.set_epoch(epoch * rank)
    try:
        iter(loader)
    except slotfeed.Error as error:
        return str(error)
    return ""


loader = make_loader()
dist.init_process_group("gloo", init_method=store.as_uri(), rank=rank, world_size=2)
report = {
    "epoch 0": rows_of(*loader),
    "alone": 0 if rank else len(rows_of(*make_loader(rank=0, world=1))),
    "other seed": error_if_rank_1_has(seed=5),
    "other files": error_if_rank_1_has(files=write_data(store.with_name(f"{rank}.tsv"), range(9))),
    "other epoch": error_if_rank_1_has(epoch=1),
    "missing file": error_if_rank_1_has(files=store.with_name("missing.tsv")),
    "epoch 1": rows_of(*loader),
    "state": loader.state_dict(),
}
dist.barrier()
dist.destroy_process_group()
print(json.dumps(report))
