"""Trains a click model on raw ids, saves it, loads it again, and reports its AUC.

    slotfeed-generate criteo data
    python click_table.py data/criteo.ini model
    torchrun --standalone --nproc-per-node 2 click_table.py data/criteo.ini model

With --epochs 0 it only loads the model and tests it, on any number of ranks. If slots use the same
ids for different things, add `transforms = C1..C26:salt` to the pipeline.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, distributed, nn

from dlrm import join_ranks, layers, learn, make_optimizer
from slotfeed.torch import Batch, Loader, Table

WIDTH = 8
TRAINED_SHARE = 0.8


class ClickModel(nn.Module):
    """Logistic regression on each id's embed_w, plus layers on the vectors."""

    def __init__(self, table: Table, loader: Loader) -> None:
        super().__init__()
        self.table = table
        [self.label] = [name for name, slot in loader.slots.items() if slot.is_label]
        inputs = loader.dense_width + len(loader.sparse_keys) * WIDTH
        self.deep = layers(inputs, 128, 64).append(nn.Linear(64, 1))

    def forward(self, batch: Batch) -> Tensor:
        # The clicks only add to the rows' counts, in backward.
        pooled = self.table(batch.sparse, batch[self.label], columns="weight")
        weights, vectors = pooled.view(batch.rows, -1, 1 + WIDTH).split([1, WIDTH], dim=2)
        dense = batch.dense.clamp(min=0).log1p()
        return weights.sum(dim=1) + self.deep(torch.cat([dense, vectors.flatten(1)], dim=1))


def from_all_ranks(own: Any) -> list[Any]:
    if not distributed.is_initialized():
        return [own]
    everyone = [None] * distributed.get_world_size()
    distributed.all_gather_object(everyone, own)
    return everyone


def is_first_rank() -> bool:
    return not distributed.is_initialized() or distributed.get_rank() == 0


def area_under_curve(scores: Tensor, labels: Tensor) -> float:
    """The chance that a click outranks a non-click. A tie counts half."""
    others, clicks = scores[labels == 0].sort().values, scores[labels != 0]
    beaten = torch.searchsorted(others, clicks) + torch.searchsorted(others, clicks, right=True)
    return float(beaten.double().mean() / (2 * len(others)))


def report(when: str, model: ClickModel, loader: Loader) -> None:
    model.eval()
    with torch.no_grad():
        own = torch.cat([torch.cat([model(batch), batch[model.label]], dim=1) for batch in loader])
    auc = area_under_curve(*torch.cat(from_all_ranks(own.cpu())).T)
    rows = sum(from_all_ranks(len(model.table)))
    if is_first_rank():
        print(f"{when}: AUC {auc:.5f}, {rows} rows", flush=True)


def train(model: ClickModel, loader: Loader, held_out: Loader, epochs: int) -> None:
    optimizer = make_optimizer(model)  # for the layers: the table has its own
    together = model
    if distributed.is_initialized():
        together = nn.parallel.DistributedDataParallel(model)
    for epoch in range(epochs):
        model.train()
        for batch in loader:
            learn(optimizer, together(batch), batch[model.label].float())
        report(f"epoch {epoch}", model, held_out)


def save(model: ClickModel, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if is_first_rank():
        torch.save(model.deep.state_dict(), folder / "layers.pt")
    model.table.save(folder / "table")  # on every rank, and it waits for all


def load(folder: Path, loader: Loader, device: torch.device) -> ClickModel:
    model = ClickModel(Table.load(folder / "table", device=device), loader)
    model.to(device).deep.load_state_dict(torch.load(folder / "layers.pt", map_location=device))
    return model


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Trains a click model on raw ids.")
    parser.add_argument("settings", help="an INI file with one pipeline")
    parser.add_argument("model", type=Path, help="the folder to save it in")
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--batch-size", type=int, default=512, help="of each rank")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    device = join_ranks()
    torch.manual_seed(0)

    read = partial(Loader, arguments.settings, device=device, batch_size=arguments.batch_size)
    held_out = read(split=(TRAINED_SHARE, 1))
    if arguments.epochs:
        loader = read(split=(0, TRAINED_SHARE), shuffle=True, dedup=True)
        model = ClickModel(Table(WIDTH, create_threshold=2), loader)
        train(model.to(device), loader, held_out, arguments.epochs)
        save(model, arguments.model)
    report("loaded", load(arguments.model, held_out, device), held_out)

    if distributed.is_initialized():
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
