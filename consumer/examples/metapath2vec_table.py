"""metapath2vec on the nodes' own ids, with a Table in the place of embeddings, as in PGLBox.

python metapath2vec_table.py u2i:clicks.txt --meta-path u2i-i2u --nodes nodes.txt --node-slots 1 2

A node's vector is that of its id, plus a mean for each of its slots.
"""

import argparse
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

import skip_gram
from slotfeed.torch import Batch, Loader, Table


def encode(table: Table, nodes: Tensor, batch: Batch, loss_terms: int) -> Tensor:
    """`nodes` are the batch's listed nodes, each of which has a row in every slot."""
    known = batch["distinct_nodes"], batch["node_inverse"]
    vectors = table(nodes, columns="vector", batch_size=loss_terms, dedup=known)
    if slots := batch.sparse.keys:
        features = table(batch.sparse, pooling="mean", columns="vector", batch_size=loss_terms)
        vectors = vectors + features.view(len(nodes), len(slots), -1).sum(dim=1)
    return vectors


def loss_of(table: Table, batch: Batch) -> Tensor:
    """The mean over the batch's pairs."""
    pairs, negatives = batch["pairs"], batch["negatives"]
    vectors = encode(table, torch.cat([pairs.flatten(), negatives.flatten()]), batch, len(pairs))
    centres, contexts = vectors[: pairs.numel()].unflatten(0, pairs.shape).unbind(1)
    others = vectors[pairs.numel() :].unflatten(0, negatives.shape)
    near, far = (centres * contexts).sum(dim=1), (centres[:, None] * others).sum(dim=2)
    return -(logsigmoid(near) + logsigmoid(-far).sum(dim=1)).mean()


def train(table: Table, loader: Loader, epochs: int) -> None:
    for epoch in range(epochs):
        losses = []
        for batch in loader:
            if len(batch["pairs"]):
                loss = loss_of(table, batch)
                loss.backward()  # and that is the whole update
                losses.append(loss.detach())
        print(f"epoch {epoch}: loss {torch.stack(losses).mean():.4f}, {len(table)} rows")


def vectors_by_id(table: Table, loader: Loader) -> dict[int, Tensor]:
    table.eval()
    found: dict[int, Tensor] = {}
    for batch in loader:
        nodes = batch["nodes"].flatten()
        ids = (node % 2**64 for node in nodes.tolist())
        found.update(zip(ids, encode(table, nodes, batch, len(nodes)).cpu(), strict=True))
    return found


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("edges", nargs="+", metavar="TYPE:FILE", help="their reverses are added")
    parser.add_argument("--meta-path", nargs="+", required=True)
    parser.add_argument("--nodes", help="lines of a type, an id and slot:id pairs")
    parser.add_argument("--node-slots", nargs="+", help="the slots to use, of those")
    parser.add_argument("--labels", type=Path, help="lines of a node's id and its class")
    skip_gram.add_options(parser)
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    graph = {"edges": options.edges, "node_ids": "original", "dedup": True}
    if options.nodes:
        graph["nodes"] = options.nodes
    if options.node_slots:  # salted, so that their ids have other rows than the nodes'
        graph |= {"node_slots": options.node_slots, "salt_node_slots": True}
    table = Table(
        options.width,
        "adagrad_v2",
        create_threshold=0,
        centered=True,
        vector_initial_range=0.5 / options.width,
    )
    train(
        table, skip_gram.pair_loader(options, meta_path=options.meta_path, **graph), options.epochs
    )
    if options.save:
        table.save(options.save)
    if options.labels:
        nodes = Loader(kind="walks", output="nodes", symmetric=True, device=options.device, **graph)
        vectors = vectors_by_id(table, nodes)
        ids, classes = zip(*map(str.split, options.labels.read_text().splitlines()), strict=True)
        skip_gram.report_quality(torch.stack([vectors[int(node)] for node in ids]), list(classes))


if __name__ == "__main__":
    main()
