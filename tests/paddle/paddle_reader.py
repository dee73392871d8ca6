"""Reads MultiSlot files with Paddle's own dataset feeds. They end their process on a fault."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

QUEUE, IN_MEMORY = "QueueDataset", "InMemoryDataset"


def declare_slot(paddle, name, kind):
    """For a slotfeed type: id, floats, int[n], float[n] or skip."""
    base, _, width = kind.rstrip("]").partition("[")
    dtype = "float32" if base.startswith("float") else "int64"
    if base in ("int", "float"):
        return paddle.static.data(name, [-1, int(width or 1)], dtype)
    return paddle.static.data(name, [-1, 1], dtype, lod_level=1)


def plain(tensor):
    import numpy as np

    if not tensor.lod():
        return np.array(tensor).tolist()
    return {"values": np.array(tensor).ravel().tolist(), "offsets": tensor.lod()[0]}


def read_here(feed, files, slots, batch_size):
    import paddle

    paddle.enable_static()
    with paddle.pir_utils.OldIrGuard():  # under the new IR, a dataset takes every slot for dense
        dataset = getattr(paddle.distributed, feed)()
        variables = [declare_slot(paddle, name, kind) for name, kind in slots.items()]
        dataset.init(batch_size=batch_size, thread_num=1, use_var=variables, pipe_command="cat")
        for slot in dataset.proto_desc.multi_slot_desc.slots:
            slot.is_used = slots[slot.name] != "skip"
        dataset.set_filelist(files)
        if feed == IN_MEMORY:
            dataset.load_into_memory()
        loader = paddle.base.io.DataLoader.from_dataset(dataset, ["cpu"], drop_last=False)
        return [{name: plain(tensor) for name, tensor in batch[0].items()} for batch in loader]


def read_with_paddle(feed, files, slots, batch_size):
    """Batches as `slotfeed dump` lays them out. Raises BrokenProcessPool if Paddle aborts."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["paddle"])  # imported once, and never beside PyTorch
    with ProcessPoolExecutor(1, context) as process:
        return process.submit(read_here, feed, list(map(str, files)), slots, batch_size).result(60)
