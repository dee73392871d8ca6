"""The plain loader, with each framework's importer."""

import ctypes

import numpy
import pytest
import torch

import slotfeed
from support import BIG_ID, check_batch


@pytest.fixture
def first_batch(make_loader):
    def take(device="cpu", batch_size=63):
        return next(iter(make_loader(device, slotfeed.Loader, batch_size=batch_size)))

    return take


def address_of(tensor):
    return torch.from_dlpack(tensor).data_ptr()


def name_of(capsule):
    get_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    return get_name(("PyCapsule_GetName", ctypes.pythonapi))(capsule)


def test_torch(first_batch, device):
    for batch in first_batch(device), first_batch(device, batch_size=1):
        check_batch(batch, lambda tensor: torch.from_dlpack(tensor).tolist())
        assert torch.from_dlpack(batch.dense).device.type == device
        assert address_of(batch["y"]) == address_of(batch.dense) + 8


def test_numpy(first_batch):
    for batch in first_batch(), first_batch(batch_size=1):
        check_batch(batch, lambda tensor: numpy.from_dlpack(tensor).tolist())
        assert numpy.asarray(batch.dense).ctypes.data == address_of(batch.dense)
        assert numpy.array(batch.dense).ctypes.data != address_of(batch.dense)


def test_paddle(first_batch):
    paddle = pytest.importorskip("paddle")
    for batch in first_batch(), first_batch(batch_size=1):
        check_batch(batch, lambda tensor: paddle.from_dlpack(tensor).numpy().tolist())
        assert paddle.from_dlpack(batch.dense).data_ptr() == address_of(batch.dense)


@pytest.mark.cuda
def test_cupy(first_batch):
    cupy = pytest.importorskip("cupy")
    batch = first_batch("cuda")
    with cupy.cuda.Stream(non_blocking=True):
        check_batch(batch, lambda tensor: cupy.from_dlpack(tensor).tolist())
    assert cupy.from_dlpack(batch.dense).data.ptr == address_of(batch.dense)


def test_jax(first_batch, device):
    jax = pytest.importorskip("jax")
    with jax.enable_x64(True):
        for batch in first_batch(device, batch_size=1), first_batch(device):
            check_batch(batch, lambda tensor: jax.numpy.from_dlpack(tensor).tolist())
        for tensor in batch.dense, batch["label"], batch.sparse.values, batch.sparse.offsets:
            assert jax.numpy.from_dlpack(tensor).unsafe_buffer_pointer() == address_of(tensor)
        # XLA checks alignment only when it computes.
        assert (jax.numpy.from_dlpack(batch["b"].values) + 1).tolist()[:3] == [2, 3, 4]


def test_jax_never_narrows_ids(first_batch):
    jax = pytest.importorskip("jax")
    batch = first_batch()
    with jax.enable_x64(False):
        assert jax.numpy.from_dlpack(batch.dense).shape == (63, 3)
        for convert in jax.numpy.from_dlpack, jax.numpy.asarray:
            with pytest.raises(BufferError, match="jax_enable_x64"):
                convert(batch["a"].values)


def test_lengths_and_starts(first_batch, device):
    slot = first_batch(device)["b"]
    assert slot.lengths.device == slot.values.device
    assert torch.from_dlpack(slot.lengths).tolist() == [row % 4 for row in range(63)]
    assert torch.from_dlpack(slot.starts).tolist() == torch.from_dlpack(slot.offsets).tolist()[:-1]
    assert (slot.starts.shape, slot.starts.dtype, slot.weights) == ((63,), "int32", None)


def test_the_kind_of_capsule_follows_max_version(first_batch):
    tensor = first_batch().dense
    assert name_of(tensor.__dlpack__()) == b"dltensor"
    assert name_of(tensor.__dlpack__(max_version=(0, 8))) == b"dltensor"
    assert name_of(tensor.__dlpack__(max_version=(1, 3))) == b"dltensor_versioned"


def test_copies_on_request(first_batch, device):
    batch = first_batch(device)
    for tensor in batch["x"], batch["a"].values:
        view = torch.from_dlpack(tensor.__dlpack__(copy=False))
        copied = torch.from_dlpack(tensor.__dlpack__(copy=True, max_version=(1, 0)))
        on_host = torch.from_dlpack(tensor.__dlpack__(dl_device=(1, 0)))
        assert copied.data_ptr() != view.data_ptr()
        assert (copied.device, on_host.device.type) == (view.device, "cpu")
        assert copied.tolist() == on_host.tolist() == view.tolist()
    assert numpy.asarray(batch["a"].values.cpu())[0] == BIG_ID


def test_what_cannot_be_exported(first_batch, device):
    tensor = first_batch(device).dense
    with pytest.raises(BufferError):
        tensor.__dlpack__(dl_device=(2, 99))
    with pytest.raises(ValueError, match="stream"):
        tensor.__dlpack__(stream=0)
    if device == "cuda":
        with pytest.raises(BufferError):
            tensor.__dlpack__(dl_device=(1, 0), copy=False)
