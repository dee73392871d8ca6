"""Trains a DLRM-style click model from slotfeed, on the GPU if there is one.

    slotfeed-generate criteo data
    python dlrm.py data/criteo.ini --checkpoint model.pt
    torchrun --standalone --nproc-per-node 2 dlrm.py data/criteo.ini --checkpoint model.pt

Started again, it continues with the batch after its checkpoint, on any number of ranks.
"""

import argparse
import os
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, distributed, nn

import slotfeed.torch

WIDTH = 16
TABLE_ROWS = 1 << 20


def layers(*widths: int) -> nn.Sequential:
    return nn.Sequential(*(part for n in pairwise(widths) for part in (nn.Linear(*n), nn.ReLU())))


class Dlrm(nn.Module):
    def __init__(self, dense_width: int, slots: int, table_rows: int = TABLE_ROWS) -> None:
        super().__init__()
        # All slots share one table, so that one lookup serves the whole batch.
        self.table = nn.EmbeddingBag(table_rows, WIDTH, mode="sum", include_last_offset=True)
        nn.init.normal_(self.table.weight, std=0.05)
        self.bottom = layers(dense_width, 512, 256, 64, WIDTH)
        self.register_buffer("pairs", torch.ones(slots + 1, slots + 1).triu(1).flatten().nonzero())
        self.top = layers(WIDTH + len(self.pairs), 512, 256).append(nn.Linear(256, 1))

    def forward(self, dense: Tensor, ids: Tensor, offsets: Tensor) -> Tensor:
        bottom = self.bottom(dense.clamp(min=0).log1p())
        pooled = self.table(ids % self.table.num_embeddings, offsets).view(-1, len(dense), WIDTH)
        vectors = torch.cat([bottom[:, None], pooled.transpose(0, 1)], dim=1)
        products = (vectors @ vectors.mT).flatten(1).index_select(1, self.pairs[:, 0])
        return self.top(torch.cat([bottom, products], dim=1))


def make_optimizer(model: nn.Module) -> torch.optim.Optimizer:
    return torch.optim.Adam(model.parameters(), lr=0.003, fused=True)


def learn(optimizer: torch.optim.Optimizer, logits: Tensor, labels: Tensor) -> Tensor:
    loss = nn.functional.binary_cross_entropy_with_logits(logits, labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.detach()


def join_ranks() -> torch.device:
    """Chooses this rank's device and, under torchrun, meets the other ranks."""
    device, gpus = torch.device("cpu"), torch.cuda.device_count()
    if gpus:
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")) % gpus)
        torch.cuda.set_device(device)
    if "LOCAL_WORLD_SIZE" in os.environ:
        each_has_a_gpu = gpus >= int(os.environ["LOCAL_WORLD_SIZE"])  # as NCCL demands
        distributed.init_process_group("nccl" if each_has_a_gpu else "gloo")
    return device


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Trains a DLRM-style click model.")
    parser.add_argument("target", help="an INI file, or a service's socket")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--batch-size", type=int, help="of each rank")
    parser.add_argument("--table-rows", type=int, default=TABLE_ROWS)
    parser.add_argument("--report-every", type=int, default=10, metavar="STEPS")
    parser.add_argument("--checkpoint", type=Path, help="where to save, and to resume from")
    parser.add_argument("--save-every", type=int, default=100, metavar="STEPS")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    device = join_ranks()
    is_first_rank = not distributed.is_initialized() or distributed.get_rank() == 0
    torch.manual_seed(0)

    loader = slotfeed.torch.Loader(
        arguments.target, device=device, batch_size=arguments.batch_size, shuffle=True
    )
    model = Dlrm(loader.dense_width, len(loader.sparse_keys), arguments.table_rows).to(device)
    optimizer = make_optimizer(model)

    # The loader is saved and restored like the rest, and its state is the same on every rank.
    parts = {"model": model, "optimizer": optimizer, "loader": loader}
    step = 0
    if arguments.checkpoint and arguments.checkpoint.exists():
        saved = torch.load(arguments.checkpoint, map_location=device)
        step = saved["step"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])
    if distributed.is_initialized():
        model = nn.parallel.DistributedDataParallel(model, broadcast_buffers=False)

    while loader.epoch < arguments.epochs:  # a finished pass advances the epoch
        for batch in loader:
            logits = model(batch.dense, batch.sparse.values, batch.sparse.offsets)
            loss = learn(optimizer, logits, batch["label"])
            step += 1
            if is_first_rank and step % arguments.report_every == 0:
                print(f"step {step} epoch {batch.epoch} loss {loss.item():.5f}", flush=True)
            if is_first_rank and arguments.checkpoint and step % arguments.save_every == 0:
                unfinished = arguments.checkpoint.with_suffix(".unfinished")
                states = {name: part.state_dict() for name, part in parts.items()}
                torch.save(states | {"step": step}, unfinished)
                unfinished.replace(arguments.checkpoint)

    if distributed.is_initialized():
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
