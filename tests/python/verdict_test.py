"""Makes each stage the limit in turn, and asks the service what it is."""

import gzip
import os
import random
import time

import numpy as np
import pytest

import slotfeed
from support import settings_for, write_data
from watching import serving

# No data fits this pool, so every epoch reads it again.
SMALL = "8MiB"


def check_verdict(service, expected):
    """It is judged once there is enough to go by, and not asked until it agrees."""
    trainer = service.trainer(lambda own: own["span_seconds"] > 0.4 and own["batches"] > 2)
    assert trainer["limit"] == expected, trainer
    assert service.pipeline()["limit"] == expected
    return trainer


def check_greedy(expected, main, device="cpu", **options):
    with serving(main, **options) as service:
        service.start_greedy_trainer(device)
        trainer = check_verdict(service, expected)
        assert trainer["waiting"] > 0.1
        assert trainer["busy"][expected] > 0.1


@pytest.fixture
def slow_disk(tmp_path):
    (tmp_path / "slow-disk").mkdir()
    return tmp_path / "slow-disk"


def noise(rows):
    """Text that is slow to unpack, and quick to parse."""
    draws = random.Random(1)
    return "".join(f"{row}\t{draws.randbytes(200).hex()}\n" for row in range(rows)).encode()


def test_a_slow_trainer(data, device):
    with serving(settings_for(data)) as service:
        loader = slotfeed.Loader(service.socket, device=device, batch_size=4)
        for batch in loader:
            time.sleep(0.02)
            if batch.index == 50:
                assert check_verdict(service, "trainer")["ready_batches"] > 0
                break


def test_parsing(tmp_path):
    (tmp_path / "a").write_text(("|".join(["1.23456789012e-5"] * 50) + "\n") * 40000)
    check_greedy("parse", {"files": tmp_path / "a", "slots": "x:floats"}, memory=SMALL)


def test_gathering_what_is_in_the_pool(tmp_path):
    main = {**settings_for(write_data(tmp_path / "a", range(20000))), "batch_size": 4096}
    with serving({**main, "shuffle": "yes", "chunk_size": "64KiB"}) as service:
        service.start_greedy_trainer("cpu")
        service.trainer(lambda own: (own["epoch"] or 0) > 30)
        check_verdict(service, "gather")


@pytest.mark.parametrize("name", ["a.tsv", "a.gz"])
def test_a_slow_disk(slow_disk, name, device):
    text = noise(2000)
    (slow_disk / name).write_bytes((gzip.compress(text, 1) if name == "a.gz" else text) * 60)
    main = {"files": slow_disk / name, "slots": "row:int rest:skip", "batch_size": 256}
    check_greedy("disk", main, device, slow_disk=True, memory="64MiB")


def test_unpacking_an_archive(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(noise(2000), 1) * 50)
    for i in range(7):
        os.link(tmp_path / "a.gz", tmp_path / f"{i}.gz")
    main = {"files": tmp_path, "slots": "row:int rest:skip"}
    check_greedy("decompression", main, memory=SMALL, threads=1)


def test_a_slow_command(tmp_path, device):
    """The file is large enough to be read as its text comes."""
    (tmp_path / "a").write_bytes(bytes(5 << 20))
    (tmp_path / "drip.sh").write_text("seq 300000\nwhile seq 15000; do sleep 0.02; done\n")
    main = {"files": tmp_path / "a", "slots": "x:int", "pipe_command": f"sh {tmp_path}/drip.sh"}
    check_greedy("writer", main, device)


def test_a_silent_stream(tmp_path, device):
    os.mkfifo(tmp_path / "fifo")
    with serving({"files": tmp_path / "fifo", "slots": "x:int", "batch_size": 1}) as service:
        service.start_greedy_trainer(device)
        with (tmp_path / "fifo").open("w", buffering=1) as stream:
            stream.write("1\n2\n3\n")
            trainer = check_verdict(service, "writer")
    assert (trainer["rows"], trainer["progress"], trainer["seconds_left"]) == (3, None, None)


@pytest.mark.parametrize(("expected", "packing"), [("decompression", "gzip"), ("disk", "none")])
def test_parquet(slow_disk, expected, packing):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    table = pa.table({"x": np.random.default_rng(1).integers(0, 1 << 40, 100000)})
    pq.write_table(
        table,
        slow_disk / "0.parquet",
        compression=packing,
        compression_level=1 if packing == "gzip" else None,
        use_dictionary=False,
    )
    for i in range(1, 30):
        os.link(slow_disk / "0.parquet", slow_disk / f"{i}.parquet")
    main = {"files": slow_disk, "format": "parquet", "slots": "x:int"}
    check_greedy(expected, main, slow_disk=expected == "disk", memory=SMALL)


def graph_in(folder, nodes=5000):
    ends = np.random.default_rng(1).integers(0, nodes, (2, 10 * nodes))
    ends[0, :nodes] = range(nodes)
    np.save(folder / "edges.npy", ends)
    return {"edges": folder / "edges.npy"}


@pytest.mark.parametrize(
    ("expected", "keys"),
    [("walk", {"kind": "walks"}), ("sample", {"kind": "neighbors", "fanouts": "5 5"})],
)
def test_graphs(tmp_path, expected, keys, device):
    check_greedy(expected, {**keys, "graph": "g"}, device, sections={"graph.g": graph_in(tmp_path)})


def test_an_engine_that_is_stuck_holds_up_no_status(tmp_path, slow_disk):
    """On the CPU, the engine's own thread reads the features that its cache lacks."""
    np.save(slow_disk / "x.npy", np.zeros((5000, 64), np.float32))
    graph = {
        **graph_in(tmp_path),
        "features": slow_disk / "x.npy",
        "features_in": "file",
        "feature_cache": "16KiB",
    }
    main = {"kind": "neighbors", "graph": "g", "fanouts": 2, "batch_size": 16}
    with serving(main, True, {"graph.g": graph}, memory="4MiB") as service:
        service.start_greedy_trainer("cpu")
        check_verdict(service, "disk")
        (slow_disk / "stuck").touch()
        time.sleep(0.2)
        before = service.trainer()
        after = service.trainer(lambda own: own["waited_seconds"] > before["waited_seconds"] + 0.2)
        assert after["batches"] == before["batches"]
