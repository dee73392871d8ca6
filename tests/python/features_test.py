"""Features and labels as NumPy saves them, through both loaders and `slotfeed dump`."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch

import slotfeed
import slotfeed.torch

DTYPES = ["bool", "i1", "u1", ">i2", "u2", "i4", ">u4", "i8", "u8", "f2", ">f4", "f8"]
NODES = 7


@pytest.fixture
def ring(tmp_path, data):
    edges = tmp_path / "edges"
    edges.write_text("".join(f"{node} {(node + 1) % NODES}\n" for node in range(NODES)))
    return {"kind": "neighbors", "edges": edges, "fanouts": [1, 1], "batch_size": 3}


def save(folder, name, array):
    np.save(folder / name, array)
    return folder / name


def values(shape, dtype):
    """Negative ones wrap round in an unsigned type, to its largest."""
    numbers = np.arange(np.prod(shape)).reshape(shape) - 3
    return (numbers / 3 if np.dtype(dtype).kind == "f" else numbers).astype(dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_reaches_the_trainer(ring, tmp_path, device, dtype):
    x, y = np.asfortranarray(values((NODES, 3, 1, 5), dtype)), values((NODES,), dtype)
    files = {"features": save(tmp_path, "x.npy", x), "labels": save(tmp_path, "y.npy", y)}
    loader = slotfeed.Loader(device=device, **ring, **files)
    assert loader.graph.features == {"node": slotfeed.NodeData(x.dtype.name, 15, 2)}
    assert (loader.slots["x"].dtype, loader.slots["y"].is_whole) == (x.dtype.name, True)
    for batch in loader:
        nodes = np.asarray(batch["n_id"].cpu())
        assert np.asarray(batch["x"].cpu()).dtype.name == x.dtype.name
        np.testing.assert_array_equal(batch["x"].cpu(), x.reshape(NODES, -1)[nodes])
        np.testing.assert_array_equal(batch["y"][1:].cpu(), y[nodes[1:]])

    for batch in list(slotfeed.torch.Loader(device=device, **ring, **files)):
        for copy in (batch.to("cpu"), pickle.loads(pickle.dumps(batch)).to("cpu")):
            np.testing.assert_array_equal(copy["x"], x.reshape(NODES, -1)[copy["n_id"].numpy()])
            np.testing.assert_array_equal(copy["y"], y[copy["n_id"].numpy()])
            assert copy.device == torch.device("cpu")


def test_bfloat16_is_read_as_ml_dtypes_saves_it(ring, tmp_path, device):
    ml_dtypes = pytest.importorskip("ml_dtypes")
    x = values((NODES, 2), "f4").astype(ml_dtypes.bfloat16)
    loader = slotfeed.torch.Loader(device=device, features=save(tmp_path, "x.npy", x), **ring)
    batch = next(iter(loader)).to("cpu")
    assert batch["x"].dtype == torch.bfloat16
    np.testing.assert_array_equal(batch["x"].float(), x[batch["n_id"].numpy()].astype("f4"))


@pytest.mark.parametrize("dtype", DTYPES)
def test_dump_prints_every_dtype_exactly(ring, tmp_path, dtype):
    x, y = values((NODES, 3), dtype), values((NODES,), dtype)
    save(tmp_path, "x.npy", x)
    save(tmp_path, "y.npy", y)
    (tmp_path / "a.ini").write_text(
        "[graph.g]\nedges = edges\nfeatures = x.npy\nlabels = y.npy\n"
        "[pipeline.p]\nkind = neighbors\nfanouts = 1\n"
    )
    command = [sys.executable, "-m", "slotfeed", "dump", tmp_path / "a.ini"]
    printed = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)["data"]
    np.testing.assert_array_equal(np.array(printed["x"], dtype), x[printed["n_id"]])
    np.testing.assert_array_equal(np.array(printed["y"], dtype), y[printed["n_id"]])


def test_the_graph_tells_of_classes(ring, tmp_path, device):
    content = tmp_path / "content"
    content.write_text("".join(f"{node}\t1\t0\t{'zéb'[node % 3]}\n" for node in range(NODES)))
    loader = slotfeed.torch.Loader(device=device, features=content, labels=content, **ring)
    graph = loader.graph
    assert (graph.num_features, graph.num_classes, graph.class_names) == (2, 3, ["b", "z", "é"])
    assert [graph.class_names[label] for label in next(iter(loader))["y"][:3]] == list("zéb")

    (tmp_path / "items").write_text("0 big\n")
    labels = {"u": content, "i": tmp_path / "items"}
    graph = slotfeed.Loader(**ring | {"edges": {"u2i": ring["edges"]}, "labels": labels}).graph
    assert graph.labels["i"] == ("int64", 1, 1, 1, ["big"])
    with pytest.raises(AttributeError, match="u and i each have labels"):
        _ = graph.num_classes


def test_walks_have_the_same_nodes_and_load_no_features(ring, tmp_path):
    (tmp_path / "features").write_text("0 1\n99 1\n")
    settings = {"edges": ring["edges"], "features": tmp_path / "features"}
    graph = slotfeed.Loader(kind="walks", **settings).graph
    assert (list(graph.ids), graph.features) == ([*range(NODES), 99], {})
    with pytest.raises(slotfeed.DataError, match="no features for the node 1;"):
        next(iter(slotfeed.Loader(**ring | settings)))


def test_no_batch_has_rows_of_a_file_that_was_saved_over(ring, tmp_path, device):
    x = values((200_000, 8), "f4")
    files = {"features": save(tmp_path, "x.npy", x), "features_in": "file"}
    batches = iter(slotfeed.torch.Loader(device=device, **ring | files | {"batch_size": 16}))
    next(batches)
    save(tmp_path, "x.npy", x[:2])

    def read_on():
        for batch in batches:
            np.testing.assert_array_equal(batch["x"].cpu(), x[batch["n_id"].cpu().numpy()])

    with pytest.raises(slotfeed.Error, match=r"x\.npy"):
        read_on()
