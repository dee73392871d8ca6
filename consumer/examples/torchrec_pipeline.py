"""Feeds TorchRec's train pipeline, whose tables are sharded over the ranks, from slotfeed.

slotfeed-generate criteo data
torchrun --standalone --nproc-per-node 2 torchrec_pipeline.py data/criteo.ini
"""

import argparse
import os
from collections.abc import Iterator
from contextlib import suppress

import torch
from torch import Tensor, distributed, nn
from torchrec import EmbeddingBagCollection, EmbeddingBagConfig
from torchrec.distributed import DistributedModelParallel, TrainPipelineSparseDist
from torchrec.models.dlrm import DLRM
from torchrec.optim.apply_optimizer_in_backward import apply_optimizer_in_backward
from torchrec.optim.optimizers import in_backward_optimizer_filter

import slotfeed.torch

WIDTH = 16
TABLE_ROWS = 1 << 14


class ClickModel(nn.Module):
    def __init__(self, dense_width: int, slots: list[str]) -> None:
        super().__init__()
        configs = [
            EmbeddingBagConfig(TABLE_ROWS, WIDTH, name=f"table_{slot}", feature_names=[slot])
            for slot in slots
        ]
        tables = EmbeddingBagCollection(configs, device=torch.device("meta"))
        apply_optimizer_in_backward(torch.optim.Adagrad, tables.parameters(), {"lr": 0.05})
        self.dlrm = DLRM(tables, dense_width, [64, WIDTH], [128, 1])

    def forward(self, batch: slotfeed.torch.Batch) -> tuple[Tensor, Tensor]:
        """The loss, and what the pipeline is to return."""
        logits = self.dlrm(batch.dense.clamp(min=0).log1p(), batch.sparse_features)
        loss = nn.functional.binary_cross_entropy_with_logits(logits, batch["label"])
        return loss, loss.detach()


def with_ids_in_range(loader: slotfeed.torch.Loader) -> Iterator[slotfeed.torch.Batch]:
    """Not done in the model: the pipeline sends ids ahead only if the model leaves them alone."""
    for batch in loader:
        batch.sparse_features.values().remainder_(TABLE_ROWS)
        yield batch


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains TorchRec's DLRM; start it with torchrun.")
    parser.add_argument("target", help="an INI file, or a service's socket")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--batch-size", type=int, help="of each rank")
    parser.add_argument("--report-every", type=int, default=10, metavar="STEPS")
    arguments = parser.parse_args()

    device = torch.device("cpu")
    if torch.cuda.is_available():
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    torch.manual_seed(0)

    loader = slotfeed.torch.Loader(
        arguments.target, device=device, batch_size=arguments.batch_size, shuffle=True
    )
    model = ClickModel(loader.dense_width, loader.sparse_keys)
    model = DistributedModelParallel(model, device=device)
    dense_parameters = dict(in_backward_optimizer_filter(model.named_parameters())).values()
    pipeline = TrainPipelineSparseDist(model, torch.optim.Adam(dense_parameters, lr=0.003), device)

    step = 0
    for epoch in range(arguments.epochs):
        batches = with_ids_in_range(loader)
        with suppress(StopIteration):
            while True:
                loss = pipeline.progress(batches)
                step += 1
                if distributed.get_rank() == 0 and step % arguments.report_every == 0:
                    print(f"step {step} epoch {epoch} loss {loss.item():.5f}", flush=True)
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
