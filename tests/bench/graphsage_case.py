"""Whether a model learns as well from slotfeed's samples as from a peer's."""

import os
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from harness import Answer, Bench, NotRunError
from report import Peer, Row

PEERS = ["PyG", "DGL"]
MOST_POINTS_APART = 1


def percent(run: Answer) -> float:
    return 100 * mean(run["accuracies"])


def graphsage(bench: Bench) -> Iterator[Row]:
    folder = Path(os.environ.get("SLOTFEED_TEST_DATA", "."), "cora")
    if not folder.is_dir():
        raise NotRunError("it needs the folder cora in SLOTFEED_TEST_DATA")
    ours = bench.ask_python("graphsage_quality", "slotfeed", bench.device, folder)
    yield Row("GraphSAGE's accuracy on Cora", percent(ours), "%", runs=[ours])
    for library in PEERS:
        name = f"  apart from {library}'s loader"
        try:
            theirs = bench.ask_python("graphsage_quality", library, bench.device, folder)
        except NotRunError as error:
            yield Row("  beside", percent(ours), "%", peer=Peer(f"{library} not run: {error}"))
            continue
        apart, note = abs(percent(ours) - percent(theirs)), f"it gives {percent(theirs):.2f} %"
        yield Row(name, apart, "points", MOST_POINTS_APART, note=note, runs=[theirs])


CASES = [graphsage]
