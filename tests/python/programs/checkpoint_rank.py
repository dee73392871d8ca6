"""One of two ranks that load and save a table. It prints why the last save fails."""

import sys
from pathlib import Path

import torch.distributed as dist

import slotfeed
from slotfeed.torch import Table

device, folder, rank = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
dist.init_process_group("gloo", init_method=(folder / "store").as_uri(), rank=rank, world_size=2)
table = Table.load(folder / "of-one", device=device)
table.save(folder / "of-two")
table.export_paddle(folder / "text")
own = folder / f"machine-{rank}"
own.mkdir()
try:
    table.save(own / "table")
except slotfeed.Error as error:
    print(error)
dist.barrier()
dist.destroy_process_group()
