"""One epoch of logistic regression on a file sorted by label, in three orders."""

from collections.abc import Iterable, Iterator
from statistics import pstdev

import torch
from torch import Tensor, nn

import slotfeed.torch
from harness import Answer
from peers import BATCH_ROWS, NUMBER_COLUMNS

Rows = tuple[Tensor, ...]  # label, dense, and for each slot a bucket, which is 0 for no id

SEEDS = [1, 2, 3]
BUCKETS = 1 << 18
LEARNING_RATE = 0.05


def as_rows(batch: slotfeed.torch.Batch) -> Rows:
    has_id = batch.sparse.lengths > 0
    buckets = torch.zeros_like(has_id, dtype=torch.int32)
    buckets.masked_scatter_(has_id, (batch.sparse.values % (BUCKETS - 1) + 1).int())
    dense = batch.dense.clamp(min=0).log1p()
    return batch["label"][:, 0].clone(), dense, buckets.view(-1, batch.rows).T


def join(batches: Iterable[Rows]) -> Rows:
    return tuple(torch.cat(parts) for parts in zip(*batches, strict=True))


def in_order(rows: Rows, order: Tensor) -> Iterator[Rows]:
    for chosen in order.split(BATCH_ROWS):
        yield tuple(tensor.index_select(0, chosen) for tensor in rows)


class Logistic(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(()))
        self.of_dense = nn.Parameter(torch.zeros(len(NUMBER_COLUMNS) - 1))
        self.of_bucket = nn.Parameter(torch.zeros(BUCKETS))

    def forward(self, dense: Tensor, buckets: Tensor) -> Tensor:
        weights = self.of_bucket.index_select(0, buckets.flatten()).view(buckets.shape)
        return self.bias + dense @ self.of_dense + weights.sum(1)


def area_under_curve(logits: Tensor, labels: Tensor) -> float:
    """The share of (click, other) pairs that the model puts in that order."""
    clicks = labels[logits.argsort()].double()
    others_below = (1 - clicks).cumsum(0)
    return float((clicks * others_below).sum() / (clicks.sum() * others_below[-1]))


def train(batches: Iterable[Rows], held_out: Rows) -> Answer:
    loss_of = nn.functional.binary_cross_entropy_with_logits
    model = Logistic().to(held_out[0].device)
    optimizer = torch.optim.Adagrad(model.parameters(), lr=LEARNING_RATE)
    label_means = []
    for label, *inputs in batches:
        optimizer.zero_grad()
        loss_of(model(*inputs), label).backward()
        optimizer.step()
        label_means.append(label.mean())
    label, *inputs = held_out
    logits = model(*inputs).detach()
    return {
        "loss": float(loss_of(logits, label)),
        "auc": area_under_curve(logits, label),
        "spread": pstdev(torch.stack(label_means[:-1]).tolist()),  # the last batch is short
    }


def measure(device: str, socket: str, held_out_settings: str) -> Answer:
    def read(target: str, **options: object) -> Iterator[Rows]:
        with slotfeed.torch.Loader(target, device=device, **options) as loader:
            yield from map(as_rows, loader)

    held_out = join(read(held_out_settings))
    everything = join(read(socket, shuffle=False))
    count = len(everything[0])
    runs: Answer = {"default": [], "full": []}
    runs["none"] = [train(in_order(everything, torch.arange(count, device=device)), held_out)]
    for seed in SEEDS:
        torch.manual_seed(seed)
        permutation = torch.randperm(count, device=device)
        runs["full"].append(train(in_order(everything, permutation), held_out))
        runs["default"].append(train(read(socket, shuffle=True, seed=seed), held_out))
    return runs
