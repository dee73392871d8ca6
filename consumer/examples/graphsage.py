"""PyG's GraphSAGE on Cora:  python graphsage.py cora.cites cora.content

Only the import of NeighborLoader, and its device=, differ from a script that PyG feeds.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.nn import GraphSAGE
from torch_geometric.transforms import RandomNodeSplit, ToUndirected

from slotfeed.pyg import NeighborLoader


def read_papers(cites: Path, content: Path) -> Any:
    """A line of `content` is a paper's id, its words as 0 and 1, and its class."""
    papers = np.loadtxt(content, dtype=object)
    numbers = {paper: number for number, paper in enumerate(papers[:, 0])}
    edges = [[numbers[paper] for paper in line] for line in np.loadtxt(cites, dtype=object)]
    data = Data(
        x=torch.from_numpy(papers[:, 1:-1].astype(np.float32)),
        y=torch.from_numpy(np.unique(papers[:, -1], return_inverse=True)[1]),
        edge_index=torch.tensor(edges).T,
    )
    return ToUndirected()(data)


def train(model: Any, optimizer: Any, loader: Any, device: str) -> None:
    model.train()
    for batch in loader:
        batch = batch.to(device)
        scores = model(batch.x, batch.edge_index)[: batch.batch_size]
        loss = torch.nn.functional.cross_entropy(scores, batch.y[: batch.batch_size])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


def accuracy(model: Any, loader: Any, device: str) -> float:
    model.eval()
    hits = []
    with torch.no_grad():
        for batch in loader:
            batch = batch.to(device)
            guesses = model(batch.x, batch.edge_index).argmax(dim=1)
            hits.append((guesses == batch.y)[: batch.batch_size])
    return float(torch.cat(hits).float().mean())


def run(data: Any, make_loader: Callable[..., Any], device: str, seed: int, epochs: int) -> float:
    """Trains on half of the nodes, and gives the accuracy on the others."""
    torch.manual_seed(seed)
    data = RandomNodeSplit(num_val=0, num_test=0.5)(data)
    classes = int(data.y.max()) + 1
    model = GraphSAGE(data.num_features, 64, 2, classes, dropout=0.5).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005, weight_decay=5e-4)

    shared = {"batch_size": 256, "device": device}
    train_loader = make_loader(data, [10, 5], data.train_mask, shuffle=True, **shared)
    test_loader = make_loader(data, [-1, -1], data.test_mask, **shared)
    for _ in range(epochs):
        train(model, optimizer, train_loader, device)
    return accuracy(model, test_loader, device)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cites", type=Path)
    parser.add_argument("content", type=Path, help="plain, or in gzip")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)

    data = read_papers(options.cites, options.content)
    score = run(data, NeighborLoader, options.device, options.seed, options.epochs)
    print(f"test accuracy {score:.3f}")


if __name__ == "__main__":
    main()
