"""Paddle and slotfeed read the same files. Each difference in docs/paddle.md is a case here."""

import os
import random
from concurrent.futures.process import BrokenProcessPool
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import slotfeed
from paddle_reader import IN_MEMORY, QUEUE, read_with_paddle

pytestmark = pytest.mark.skipif(not find_spec("paddle"), reason="paddlepaddle is not installed")
both_feeds = pytest.mark.parametrize("feed", [QUEUE, IN_MEMORY])

FAILS = "fails"


def plain(slot):
    if not hasattr(slot, "offsets"):
        return np.from_dlpack(slot).tolist()
    return {"values": plain(slot.values), "offsets": plain(slot.offsets)}


def read_with_slotfeed(files, slots, batch_size):
    with slotfeed.Loader(
        files=files,
        format="multislot",
        slots=" ".join(f"{name}:{kind}" for name, kind in slots.items()),
        batch_size=batch_size,
        device="cpu",
        cache="none",
    ) as loader:
        return [{name: plain(batch[name]) for name in loader.slots} for batch in loader]


def random_group(chance, kind, with_zeros):
    _, _, width = kind.rstrip("]").partition("[")
    values = []
    for _ in range(int(width) if width else chance.choice([1, 1, 2, 5, 40])):
        if (with_zeros or width) and chance.random() < 0.1:
            values.append("0")
        elif kind.startswith("float"):
            number = chance.choice([-1, 1]) * chance.uniform(1, 10) * 10 ** chance.randint(-4, 12)
            values.append(format(number, chance.choice([".4f", ".9g", ".17g", ".3e"])))
        else:
            values.append(str(1 | chance.getrandbits(chance.randint(1, 63 if width else 64))))
    return " ".join([str(len(values)), *values])


@both_feeds
@pytest.mark.parametrize("batch_size", [1, 37, 4096])
def test_generated_files_give_the_same_tensors(tmp_path, feed, batch_size):
    kinds = ["int[1]", "id", "floats", "float[13]", "id", "int[3]"]
    slots = dict(zip(["label", "user", "price", "dense", "ad", "counts"], kinds, strict=True))
    chance = random.Random(batch_size)
    record_counts = {tmp_path / "part-0": 700, tmp_path / "part-1": 1, tmp_path / "part-2": 300}
    for path, count in record_counts.items():
        records = (
            " ".join(random_group(chance, kind, feed == QUEUE) for kind in slots.values())
            for _ in range(count)
        )
        path.write_text("\n".join(records) + "\n")

    ours = read_with_slotfeed(list(record_counts), slots, batch_size)
    assert sum(len(batch["label"]) for batch in ours) == sum(record_counts.values())
    assert ours == read_with_paddle(feed, record_counts, slots, batch_size)


@both_feeds
def test_paddles_own_sample_gives_the_same_tensors(feed):
    path = Path(os.environ.get("SLOTFEED_TEST_DATA", "")) / "multislot-fleet/part-0000"
    if not path.exists():
        pytest.skip("$SLOTFEED_TEST_DATA has no multislot-fleet")
    slots = dict.fromkeys(["show", "click", *map(str, range(100))], "id")
    ours = read_with_slotfeed([path], slots, 32)
    assert sum(sum(batch["click"]["values"]) for batch in ours) == 46
    assert ours == read_with_paddle(feed, [path], slots, 32)


def last_slot(read, fault, *arguments):
    """Its values in each record of the only batch."""
    try:
        (batch,) = read(*arguments)
    except fault:
        return FAILS
    slot = batch["last"]
    if isinstance(slot, list):
        return slot
    return [slot["values"][a:b] for a, b in zip(slot["offsets"], slot["offsets"][1:], strict=False)]


TINY = 2.0**-30

# The slots' types and the text; then the last slot in slotfeed, QueueDataset and InMemoryDataset.
EDGE_CASES = {
    "zero id": ("id", "2 7 0\n", [[7, 0]], [[7, 0]], [[7]]),
    "only a zero id": ("id id", "1 1 1 0\n", [[0]], [[0]], [[0]]),
    "tiny float": ("id floats", f"1 1 2 {TINY} 2\n", [[TINY, 2]], [[TINY, 2]], [[2]]),
    "dense zero": ("id float[2]", "1 1 2 0 3\n", [[0, 3]], [[0, 3]], [[0, 3]]),
    "negative id": ("id", "1 -1\n", [[-1]], [[-1]], [[-1]]),
    "loose blanks": ("id id", "1  1\t1 2 \r\n1 3 1 4", [[2], [4]], [[2], [4]], [[2], [4]]),
    "count of zero": ("id id", "1 1 0\n1 1 1 5\n", [[], [5]], FAILS, FAILS),
    "blank line": ("id", "1 1\n\n1 3\n", [[1], [3]], FAILS, FAILS),
    "not a number": ("id id", "1 1 1 x\n", FAILS, [[0]], [[0]]),
    "id too large": ("id", "1 99999999999999999999\n", FAILS, [[-1]], [[-1]]),
    "short line": ("id", "2 5\n", FAILS, [[5, 0]], [[5]]),
    "text after the slots": ("id", "1 2 more\n", FAILS, [[2]], [[2]]),
    "skipped slot": ("id skip id", "1 1 2 8 9 1 5\n", [[5]], [[8, 9]], [[8, 9]]),
    "wrong width": ("float[2]", "3 8 9 7\n1 6\n", FAILS, [[8, 9], [7, 6]], [[8, 9], [7, 6]]),
}


@pytest.mark.parametrize("case", EDGE_CASES)
def test_edge_cases_are_as_documented(tmp_path, case):
    kinds, text, *expected = EDGE_CASES[case]
    *others, last = kinds.split()
    slots = {f"slot{number}": kind for number, kind in enumerate(others)} | {"last": last}
    path = tmp_path / "part-0"
    path.write_bytes(text.encode())
    assert expected == [
        last_slot(read_with_slotfeed, slotfeed.DataError, [path], slots, 8),
        last_slot(read_with_paddle, BrokenProcessPool, QUEUE, [path], slots, 8),
        last_slot(read_with_paddle, BrokenProcessPool, IN_MEMORY, [path], slots, 8),
    ]
