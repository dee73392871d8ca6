"""What the tests of PyG and DGL share: small graphs, and real ones read without slotfeed."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch

import slotfeed.torch

# name: (edge type, file) for each type
REAL_GRAPHS = {
    "cora": [("", "cora/cora.cites")],
    "wiki": [("", "wiki/Wiki_edgelist.txt")],
    "gnutella": [("", "snap-gnutella/p2p-Gnutella04.txt")],
    "acm": [("paper2author", "hetero-acm/pa.txt"), ("paper2subject", "hetero-acm/ps.txt")],
    "graph4rec": [
        ("u2buy2i", "hetero-graph4rec/u2buy2i.txt"),
        ("u2click2i", "hetero-graph4rec/u2click2i.txt"),
    ],
}


def real_file(name):
    path = Path(os.environ.get("SLOTFEED_TEST_DATA", "."), name)
    if not path.exists():
        pytest.skip(f"there is no {name} in SLOTFEED_TEST_DATA")
    return path


def write_lines(path, rows):
    np.savetxt(path, np.asarray(rows), fmt="%s")
    return path


def sampling_loader(device="cpu", **settings):
    return slotfeed.torch.Loader(device=device, kind="neighbors", **settings)


class RealGraph:
    """Its nodes are numbered within their type, by id. A typed one also has the reverses."""

    def __init__(self, name, folder):
        self.is_typed = len(REAL_GRAPHS[name]) > 1
        self._folder = folder
        self._files, ends = {}, {}
        for edge_type, file in REAL_GRAPHS[name]:
            source, *relation, target = (edge_type or "node2node").split("2")
            pairs = torch.from_numpy(np.loadtxt(real_file(file), dtype=np.int64)).T
            key = (source, *(relation or ["to"]), target)
            self._files[edge_type], ends[key] = real_file(file), pairs
            if self.is_typed:
                ends[key[::-1]] = pairs.flip(0)
                reverse = "2".join(edge_type.split("2")[::-1])
                self._files[reverse] = write_lines(folder / reverse, pairs.flip(0).T)
        rows = [(key[2 * end], pairs[end]) for key, pairs in ends.items() for end in (0, 1)]
        self.ids = {
            name: torch.cat([row for of, row in rows if of == name]).unique() for name, _ in rows
        }
        self.edges = {
            key: torch.stack(
                [torch.searchsorted(self.ids[key[2 * i]], pairs[i].contiguous()) for i in (0, 1)]
            )
            for key, pairs in ends.items()
        }
        self.seed_type = list(self.ids)[1 if self.is_typed else 0]
        count = len(self.ids[self.seed_type])
        self.seeds = torch.randperm(count, generator=torch.Generator().manual_seed(0))[:24]

    def loader(self, hops, device="cpu"):
        seeds = write_lines(self._folder / "seeds", self.ids[self.seed_type][self.seeds])
        return sampling_loader(
            device,
            edges=self._files if self.is_typed else self._files[""],
            seeds={self.seed_type: seeds} if self.is_typed else seeds,
            fanouts=[-1] * hops,
            batch_size=8,
        )
