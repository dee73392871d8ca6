"""The GraphSAGE example's accuracies:  launch.py graphsage_quality LIBRARY cpu|cuda CORA_FOLDER"""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from harness import Answer

SEEDS = range(5)
EPOCHS = 10


def slotfeed_loader() -> Callable[..., Any]:
    from slotfeed.pyg import NeighborLoader

    return NeighborLoader


def pyg_loader() -> Callable[..., Any]:
    import pyg_lib  # noqa: F401  PyG cannot sample without it
    from torch_geometric.loader import NeighborLoader

    return lambda *arguments, device, **options: NeighborLoader(*arguments, **options)


def dgl_loader() -> Callable[..., Any]:
    os.environ["DGLBACKEND"] = "pytorch"
    import dgl
    import torch
    from torch_geometric.data import Data

    class Loader:
        """DGL's blocks, as the one subgraph that the model takes."""

        def __init__(self, data: Any, fanouts: list[int], mask: Any, **options: Any) -> None:
            graph = dgl.graph(tuple(data.edge_index), num_nodes=data.num_nodes)
            sampler = dgl.dataloading.NeighborSampler(fanouts[::-1])
            seeds = mask.nonzero().flatten()
            self.data = data
            self.inner = dgl.dataloading.DataLoader(
                graph, seeds, sampler, **{**options, "device": "cpu"}
            )

        def __iter__(self) -> Iterator[Any]:
            for nodes, seeds, blocks in self.inner:
                hops, expanded = [], 0
                for block in reversed(blocks):
                    ends = torch.stack(block.edges())
                    hops.append(ends[:, ends[1] >= expanded])
                    expanded = block.num_dst_nodes()
                x, y = self.data.x[nodes], self.data.y[nodes]
                yield Data(x=x, y=y, edge_index=torch.cat(hops, dim=1), batch_size=len(seeds))

    return Loader


def measure(library: str, device: str, folder: str) -> Answer:
    make_loader = {"slotfeed": slotfeed_loader, "PyG": pyg_loader, "DGL": dgl_loader}[library]()
    import graphsage

    data = graphsage.read_papers(Path(folder, "cora.cites"), Path(folder, "cora.content.gz"))
    return {"accuracies": [graphsage.run(data, make_loader, device, s, EPOCHS) for s in SEEDS]}
