"""Loading, walking and sampling a star, a chain and a dense graph, once each."""

from collections.abc import Iterator
from dataclasses import replace
from math import isqrt

import neighbor_cases
import walk_cases
from graph_cases import NODES_PER_MEGABYTE, graph_of, load, sorting_peer
from harness import GB, Bench, Dataset
from limits import device_memory_rate, reading_limit
from report import Peer, Row

EXTREMES = {"outward": (10000, 0.0001), "homeward": (0.0001, 10000), "aside": (10000, 10000)}
DENSE_EDGES_PER_NODE = 8  # of the other graphs
ID_BYTES = 8
MOST_LEAVES = 20_000  # for node2vec, whose step from a hub may weigh all of its edges
MOST_EPOCHS = 100
SLOW_JOB_SECONDS = 0.25
SAGE = {"kind": "walks", "fanouts": "10 5", "walk_len": 5, "window": 2, "batch_size": 256}


def with_limit(bench: Bench, row: Row, ids: int) -> Row:
    """Each step, pair or edge is written as so many ids."""
    rate = walk_cases.rate_row(bench, "", device_memory_rate(bench) / (ids * ID_BYTES)).value
    return replace(
        row, limit=Peer("writing the result", rate), decimals=6 if row.value < 0.01 else 2
    )


def loading(bench: Bench, data: Dataset) -> Row:
    row, limit = load(bench, f"{data.shape}: load", data), reading_limit(bench, data)
    edges_per_byte = row.runs[0]["edges"] / data.size
    limit = replace(limit, value=limit.value and limit.value * GB * edges_per_byte / 1e6)
    return replace(row, peer=sorting_peer(bench, data), limit=limit)


def rounds_for(bench: Bench, nodes: int) -> int:
    return -(-walk_cases.WALKS_PER_JOB[bench.device] // nodes)


def walking(bench: Bench, data: Dataset, nodes: int) -> Row:
    rates = walk_cases.one_job(bench, data, {}, walks_per_node=rounds_for(bench, nodes))
    row = walk_cases.rate_row(bench, "  walks", rates[data.shape])
    return with_limit(bench, replace(row, peer=walk_cases.fastest_peer(bench, data)), ids=1)


def node2vec(bench: Bench, shape: str, nodes: int) -> Iterator[Row]:
    variants = {name: f"p = {p}\nq = {q}\nwalk_len = 10" for name, (p, q) in EXTREMES.items()}
    data, rounds = graph_of(bench, shape, nodes, npy=True), rounds_for(bench, nodes)
    rates = walk_cases.one_job(bench, data, variants, SLOW_JOB_SECONDS, walks_per_node=rounds)
    for name, (p, q) in EXTREMES.items():
        row = walk_cases.rate_row(bench, f"  node2vec, p = {p}, q = {q}", rates[name])
        yield with_limit(bench, replace(row, note=f"{nodes:,} nodes"), ids=1)


def sampling(bench: Bench, data: Dataset, nodes: int) -> Iterator[Row]:
    variants = {"  sampling 15 10 5": {}, "  sage mode, 10 5": SAGE}
    epochs = min(MOST_EPOCHS, -(-neighbor_cases.SEEDS_PER_EPOCH[bench.device] // nodes))
    plain, sage = neighbor_cases.sampled(bench, data, nodes, variants, epochs=epochs)
    yield with_limit(bench, replace(plain, peer=neighbor_cases.fastest_peer(bench, data)), ids=3)
    yield with_limit(bench, replace(sage, unit=sage.unit.replace("edges", "pairs")), ids=4)


def untuned_graphs(bench: Bench) -> Iterator[Row]:
    bench = replace(bench, repeats=1).with_service_settings(cache="none")
    many = bench.megabytes * NODES_PER_MEGABYTE
    few = isqrt(many * DENSE_EDGES_PER_NODE)
    for shape, nodes in {"chain": many, "dense": few, "star": many}.items():
        yield loading(bench, graph_of(bench, shape, nodes))
        data = graph_of(bench, shape, nodes, npy=True)
        yield from sampling(bench, data, nodes)
        yield walking(bench, data, nodes)
        yield from node2vec(bench, shape, min(nodes, MOST_LEAVES) if shape == "star" else nodes)


CASES = [untuned_graphs]
