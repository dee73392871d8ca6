"""Runs the graph examples as a user would, on graphs whose nodes keep to their own groups."""

import random
import re
import subprocess
import sys
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")
slotfeed_torch = pytest.importorskip("slotfeed.torch")
np = pytest.importorskip("numpy")

EXAMPLES = Path(__file__).resolve().parents[2] / "consumer/examples"
NODES = 200
GROUPS = 4

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
pytestmark = pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=[pytest.mark.cuda, needs_gpu])]
)


def write_edges(path, prefix=""):
    draw = random.Random(0).randrange
    edges = [
        (node, draw(NODES // GROUPS) * GROUPS + (node if draw(10) else draw(NODES)) % GROUPS)
        for node in range(NODES)
        for _ in range(6)
    ]
    path.write_text("".join(f"{prefix}{a} {prefix}{b}\n" for a, b in edges))
    return path


def score_of(example, device, folder, *arguments):
    quick = ["--epochs", 1, "--walks-per-node", 12, "--batch-size", 8, "--width", 16]
    command = [sys.executable, EXAMPLES / example, "--device", device, *quick, *arguments]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return float(re.search(r"micro-F1 ([\d.]+)", done.stdout)[1])


def test_deepwalk_finds_the_groups_and_saves_vectors_by_id(device, tmp_path):
    edges = write_edges(tmp_path / "edges.txt", prefix="page")
    labels = tmp_path / "labels.txt"
    labels.write_text("".join(f"page{node} group{node % GROUPS}\n" for node in range(NODES)))
    saved = tmp_path / "vectors.pt"
    arguments = [edges, "--labels", labels, "--save", saved]
    assert score_of("deepwalk.py", device, tmp_path, *arguments) > 0.9
    found = torch.load(saved)
    assert found["vectors"].shape == (NODES, 16)
    assert found["ids"] == sorted(f"page{node}" for node in range(NODES))


def test_metapath2vec_finds_the_groups_where_types_share_ids(device, tmp_path):
    edges = write_edges(tmp_path / "edges.txt")
    np.save(tmp_path / "labels.npy", np.arange(NODES) % GROUPS)
    labels = f"u:{tmp_path}/labels.npy"
    arguments = [f"u2i:{edges}", "--meta-path", "u2i-i2u", "--labels", labels]
    assert score_of("metapath2vec.py", device, tmp_path, *arguments) > 0.9


def test_metapath2vec_trains_a_table_on_raw_ids_and_slots(device, tmp_path):
    far = 2**63  # a multiple of GROUPS
    pairs = map(str.split, write_edges(tmp_path / "edges.txt").read_text().splitlines())
    (tmp_path / "edges.txt").write_text("".join(f"{far + int(u)} {i}\n" for u, i in pairs))
    ids = {"u": range(far, far + NODES), "i": range(NODES)}
    lines = (f"{kind}\t{node}\t7:{node % 5}\n" for kind in ids for node in ids[kind])
    (tmp_path / "nodes.txt").write_text("".join(lines))
    (tmp_path / "labels.txt").write_text("".join(f"{node} {node % GROUPS}\n" for node in ids["u"]))
    arguments = [f"u2i:{tmp_path}/edges.txt", "--meta-path", "u2i-i2u", "--node-slots", 7]
    arguments += ["--nodes", tmp_path / "nodes.txt", "--labels", tmp_path / "labels.txt"]
    arguments += ["--save", tmp_path / "table", "--walks-per-node", 2]
    assert score_of("metapath2vec_table.py", device, tmp_path, *arguments) > 0.9

    keys = (
        slotfeed_torch.Table.load(tmp_path / "table").export()["keys"].view(torch.uint64).tolist()
    )
    assert set(ids["u"]) < set(keys)
    assert len(set(keys) - {*ids["u"], *ids["i"]}) == 5
