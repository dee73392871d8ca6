"""Skip-gram with negative sampling, and a test of its vectors, for the two graph examples."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import Any

import torch
from torch import nn
from torch.nn.functional import cross_entropy, logsigmoid

from slotfeed.torch import Batch, Loader


class SkipGram(nn.Module):
    def __init__(self, nodes: int, width: int) -> None:
        super().__init__()
        self.centres = nn.Embedding(nodes, width, sparse=True)
        self.contexts = nn.Embedding(nodes, width, sparse=True)
        nn.init.uniform_(self.centres.weight, -0.5 / width, 0.5 / width)
        nn.init.zeros_(self.contexts.weight)

    def forward(self, batch: Batch) -> torch.Tensor:
        """The mean loss of the batch's pairs."""
        pairs = batch["pairs"]
        others = self.contexts(torch.cat([pairs[:, 1:], batch["negatives"]], dim=1))
        scores = (others * self.centres(pairs[:, :1])).sum(dim=2)
        loss = -logsigmoid(scores[:, 0]).sum() - logsigmoid(-scores[:, 1:]).sum()
        return loss / max(len(pairs), 1)


def add_options(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("--width", type=int, default=64, help="of a node's vector")
    option("--epochs", type=int, default=3)
    option("--walks-per-node", type=int, default=10)
    option("--batch-size", type=int, default=128, help="in walks")
    option("--device", help="cpu or cuda; default: the GPU if there is one")
    option("--save", type=Path, help="a file for the vectors and the nodes' ids")


def pair_loader(options: argparse.Namespace, **graph: Any) -> Loader:
    return Loader(
        kind="walks",
        symmetric=True,
        walk_len=20,
        walks_per_node=options.walks_per_node,
        window=10,
        negatives=3,
        negatives_by="degree",
        shuffle=True,
        batch_size=options.batch_size,
        device=options.device,
        **graph,
    )


def train(loader: Loader, options: argparse.Namespace) -> torch.Tensor:
    """A vector for each node, on the host."""
    torch.manual_seed(0)
    print(loader.graph)
    model = SkipGram(loader.num_nodes, options.width).to(next(iter(loader)).device)
    optimizer = torch.optim.Adagrad(model.parameters(), lr=0.03)
    torch.sparse.check_sparse_tensor_invariants.disable()
    for epoch in range(options.epochs):
        losses = []
        for batch in loader:
            optimizer.zero_grad()
            loss = model(batch)
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
        print(f"epoch {epoch}: loss {torch.stack(losses).mean():.4f}")
    vectors = (model.centres.weight + model.contexts.weight).detach().cpu()
    if options.save:
        types = {name: (own.start, own.stop) for name, own in loader.graph.node_types.items()}
        torch.save(
            {"vectors": vectors, "ids": list(loader.graph.ids), "types": types}, options.save
        )
    return vectors


def _classify(known: torch.Tensor, labels: torch.Tensor, unknown: torch.Tensor) -> torch.Tensor:
    """By logistic regression, with the usual penalty on its weights."""
    model = nn.Linear(known.shape[1], int(labels.max()) + 1)
    optimizer = torch.optim.LBFGS(model.parameters(), max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        total = cross_entropy(model(known), labels, reduction="sum")
        total = total + model.weight.square().sum() / 2
        total.backward()
        return total

    optimizer.step(loss)
    guesses: torch.Tensor = model(unknown).argmax(dim=1)
    return guesses


def _scores(vectors: torch.Tensor, labels: torch.Tensor) -> Iterator[float]:
    for split in range(5):
        order = torch.randperm(len(labels), generator=torch.Generator().manual_seed(split))
        known, unknown = order.tensor_split([len(labels) * 4 // 5])
        guesses = _classify(vectors[known], labels[known], vectors[unknown])
        yield float((guesses == labels[unknown]).float().mean())


def report_quality(vectors: torch.Tensor, classes: list[str]) -> float:
    """With one class for each node, micro-F1 is the share that is guessed right."""
    numbers = {name: number for number, name in enumerate(sorted(set(classes)))}
    labels = torch.tensor([numbers[name] for name in classes])
    score = mean(_scores(vectors, labels))
    print(f"micro-F1 {score:.4f}, the mean of 5 splits with 80% of the labels known")
    return score
