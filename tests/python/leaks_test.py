"""What a model is to predict stays out of what it is given."""

import pytest

import slotfeed.torch
from graph_libraries import write_lines
from slotfeed import DataError

pytestmark = pytest.mark.usefixtures("data")

NODES = 20
RING = [(i, (i + 1) % NODES) for i in range(NODES)]


def only_batch(device, **settings):
    (batch,) = slotfeed.torch.Loader(device=device, kind="neighbors", fanouts=[-1], **settings)
    return batch


@pytest.mark.parametrize(
    ("forward", "backward", "settings", "shown"),
    [
        ("p2cites2p", "p2rev_cites2p", {}, ""),
        ("p2cites2p", "p2cited_by2p", {}, ""),
        ("p2cites2p", "p2cited_by2p", {"symmetric": True}, ""),
        ("p2cites2p", "p2rev_cites2p p2likes2p", {"reverse_types": "none"}, "p2likes2p"),
        ("u2buy2i", "i2sold2u", {"symmetric": True}, ""),
        ("u2buy2i", "i2sold2u", {"symmetric": True, "seed_edges": "i2buy2u:all"}, ""),
        ("u2buy2i u2see2i", "i2rev_buy2u i2rev_see2u", {}, "u2see2i i2rev_see2u"),
        ("u2buy2i u2see2i", "", {"symmetric": True}, "u2see2i i2see2u"),
        ("u2buy2i u2see2i", "", {"symmetric": True, "reverse_types": "i2see2u"}, ""),
    ],
)
def test_links_are_hidden_in_the_types_that_repeat_them(
    tmp_path, device, forward, backward, settings, shown
):
    there = write_lines(tmp_path / "there", RING)
    back = write_lines(tmp_path / "back", [(b, a) for a, b in RING])
    edges = dict.fromkeys(forward.split(), there) | dict.fromkeys(backward.split(), back)
    batch = only_batch(
        device, edges=edges, **{"seed_edges": f"{forward.split()[0]}:all"} | settings
    )
    sampled = {key for key in batch if key.startswith("e_id.") and len(batch[key])}
    assert sampled == {f"e_id.{name}" for name in shown.split()}


def test_an_empty_list_of_held_out_edges_is_refused(tmp_path):
    edges, held_out = write_lines(tmp_path / "edges", RING), write_lines(tmp_path / "none", [])
    with pytest.raises(DataError, match="held_out: the files list no edges"):
        only_batch("cpu", edges=edges, held_out=held_out)


def table(tmp_path, header, line):
    (tmp_path / "table").write_text(header + "".join(line(i) + "\n" for i in range(NODES)))
    return {"edges": write_lines(tmp_path / "edges", RING), "features": tmp_path / "table"}


@pytest.mark.parametrize("width", [2, 100])
@pytest.mark.parametrize(("last", "kept"), [("label ", 0), ('"Target"', 0), ("y", 1)])
def test_a_column_of_labels_is_no_feature(tmp_path, device, width, last, kept):
    header = f"id,{'f,' * width}{last}\r\n"
    files = table(tmp_path, header, lambda i: f"{i},{'0.5,' * width}{i % 3}")
    assert only_batch(device, **files)["x"].shape == (NODES, width + kept)


def test_y_is_a_feature_beside_a_column_of_labels(tmp_path, device):
    files = table(tmp_path, "id,x,y,label\n", lambda i: f"{i},0.5,2,1")
    batch = only_batch(device, labels=files["features"], **files)
    assert (batch["x"].tolist(), batch["y"].tolist()) == ([[0.5, 2]] * NODES, [1] * NODES)


@pytest.mark.parametrize("header", ["id,label,a\n", "id,label,label_name\n"])
def test_labels_among_the_features_are_refused(tmp_path, header):
    files = table(tmp_path, header, lambda i: f"{i},1,0.5")
    with pytest.raises(DataError, match='move "label" there'):
        only_batch("cpu", **files)


@pytest.mark.parametrize(("values", "x"), [("0.5 2", [0.5, 2]), ("0:3 1:2", [3, 2])])
def test_names_that_look_like_numbers_are_no_features(tmp_path, device, values, x):
    files = table(tmp_path, "", lambda i: f"{i} {values} {70 + i % 2}")
    batch = only_batch(device, labels=files["features"], label_format="names", **files)
    assert batch["x"].tolist() == [x] * NODES
    assert batch["y"].tolist() == [i % 2 for i in range(NODES)]


@pytest.mark.parametrize(("header", "words"), [("", "01"), ("0\n", "01"), ("", ("False", "True"))])
def test_a_mask_in_text_is_not_taken_for_ids(tmp_path, header, words):
    files = table(tmp_path, header, lambda i: words[i % 2])
    with pytest.raises(DataError, match="like a mask"):
        only_batch("cpu", edges=files["edges"], seeds=files["features"])
