"""The benchmark of top-k pooling."""

import re
from collections.abc import Iterator

from harness import GB, Bench
from report import Peer, Row

VALUES_PER_MEGABYTE = 33_555  # 1 GiB of float32 on a GPU, by default
MAIN_SHAPES = r"typical|\d\d+x\d+, (full|random)"
GOAL_RATIOS = {"cuda": 5, "cpu": 2}
GOAL_BYTES_PER_SECOND = 1500 * GB


def topk(bench: Bench) -> Iterator[Row]:
    values = bench.megabytes * VALUES_PER_MEGABYTE
    for name, found in bench.ask_python("topk_rates", bench.device, bench.threads, values).items():
        goal = found["torch"]
        if re.fullmatch(MAIN_SHAPES, name):
            goal /= GOAL_RATIOS[bench.device]
            if bench.device == "cuda" and name != "typical":
                goal = min(goal, found["bytes"] / GOAL_BYTES_PER_SECOND)
        yield Row(
            name,
            found["ours"] * 1e6,
            "us",
            goal=goal * 1e6,
            peer=Peer("torch.topk", found["torch"] * 1e6),
            note=f"{found['bytes'] / found['ours'] / GB:.1f} GB/s",
            decimals=1,
        )


CASES = [topk]
