"""One of two ranks that share tables. It saves what it found."""

import copy
import pickle
import sys
from pathlib import Path

import torch
import torch.distributed as dist

import slotfeed
from slotfeed.torch import Table
from table_support import SCENES, eager_table, play, train, train_a_model

device, folder, rank = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
torch.set_num_threads(1)


def error_of(call):
    try:
        call()
    except slotfeed.Error as error:
        return str(error)
    return ""


early = eager_table()
train(early, device)
dist.init_process_group("gloo", init_method=(folder / "store").as_uri(), rank=rank, world_size=2)
report = {name: play(name, device, rank) for name in SCENES}
report["model"] = train_a_model(device, rank)

train(early, device, [9])
report["early"] = early.state_dict()
report["copies"] = [
    copy.deepcopy(early).state_dict(),
    pickle.loads(pickle.dumps(early)).state_dict(),
]
restored = eager_table(device=device)
restored.load_state_dict(report["early"])
early.save(folder / "table")
loaded = Table.load(folder / "table", device=device)
report["copies"] += [restored.state_dict(), loaded.state_dict()]
report["lengths"] = [len(early), len(restored), len(loaded)]

own = eager_table(shared=False)
train(own, device, [rank])
report["own"] = own.state_dict()

resaved = Table.load(folder / "of-one", device=device)
resaved.save(folder / "of-two")
resaved.export_paddle(folder / "text")
(folder / f"machine-{rank}").mkdir()
report["own folders"] = error_of(lambda: resaved.save(folder / f"machine-{rank}/table"))

keys = torch.arange(3, device=device)
report["other rules"] = error_of(lambda: Table(seed=rank).pull(keys))
report["other calls"] = error_of(lambda: early.pull(keys) if rank else early.state_dict())
dist.barrier()
dist.destroy_process_group()
report["no group"] = error_of(lambda: early.pull(keys))
torch.save(report, folder / f"{rank}.pt")
