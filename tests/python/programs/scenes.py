"""Checks that need a process of their own: scenes.py SCENE DATA DEVICE."""

import ctypes
import itertools
import os
import sys
import threading
import time
import traceback
import warnings
from pathlib import Path

import slotfeed
from support import ROWS, children, settings_for, wait_until


def make_loader(device=sys.argv[3]):
    return slotfeed.Loader(device=device, **settings_for(Path(sys.argv[2])))


def values_of(tensor):
    import numpy

    return numpy.asarray(tensor.cpu()).ravel().tolist()


def consume_capsule(capsule):
    """Does as a framework does. Returns the deleter, which ctypes calls without the GIL."""
    get_pointer, set_name = (
        ctypes.pythonapi.PyCapsule_GetPointer,
        ctypes.pythonapi.PyCapsule_SetName,
    )
    get_pointer.restype = ctypes.c_void_p
    managed = get_pointer(ctypes.py_object(capsule), b"dltensor_versioned")
    set_name(ctypes.py_object(capsule), b"used_dltensor_versioned")
    deleter = ctypes.c_void_p.from_address(managed + 16).value
    return ctypes.CFUNCTYPE(None, ctypes.c_void_p)(deleter), ctypes.c_void_p(managed)


def scene_lifetime():
    loader = make_loader()
    assert not {"torch", "numpy"} & set(sys.modules)
    assert not children()
    next(iter(loader))
    [producer] = children()
    tensor = next(iter(loader))["row"]
    unused_capsule = tensor.__dlpack__()
    deleter, managed = consume_capsule(tensor.__dlpack__(max_version=(1, 0)))
    del loader
    assert values_of(tensor) == list(range(64))
    del tensor, unused_capsule
    time.sleep(0.1)
    assert children() == [producer]
    thread = threading.Thread(target=deleter, args=[managed])
    thread.start()
    thread.join()
    wait_until(lambda: not children())


def scene_exit():
    def read_for_ever():
        loader = make_loader()
        while True:
            for _ in loader:
                pass

    threading.Thread(target=read_for_ever, daemon=True).start()
    batches = iter(make_loader())
    sys.kept_until_exit = batches, next(batches), next(batches).dense.__dlpack__()
    deleter, managed = consume_capsule(next(batches).dense.__dlpack__(max_version=(1, 0)))
    # Exit handlers of C run after Python has shut down.
    ctypes.CDLL(None)["__cxa_atexit"](deleter, managed, None)


def scene_contention():
    """Threads with and without the GIL request sweeps at once, up to and during the exit."""
    passes = []

    def drop_for_ever():
        loader = make_loader()
        while True:
            for batch in loader:
                deleter, managed = consume_capsule(batch.dense.__dlpack__(max_version=(1, 0)))
                if batch.index % 2:
                    del batch
                deleter(managed)
            passes.append(None)

    for _ in range(3):
        threading.Thread(target=drop_for_ever, daemon=True).start()
    wait_until(lambda: len(passes) > 100)


def scene_fork():
    warnings.simplefilter("ignore", DeprecationWarning)
    loader, cpu_loader = make_loader(), make_loader("cpu")
    batches = iter(loader)
    first = next(batches)
    assert sum(batch.rows for batch in cpu_loader) == ROWS
    child = os.fork()
    if child == 0:
        try:
            try:
                next(batches)
            except RuntimeError as error:
                assert "fork" in str(error)
            else:
                raise AssertionError("the child took its parent's batch")
            del first, batches, loader
            assert [batch.epoch for batch in cpu_loader] == [1] * 16
            assert len(children()) == 1
            del cpu_loader
            wait_until(lambda: not children())
        except BaseException:
            traceback.print_exc()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    assert [row for batch in (first, *batches) for row in values_of(batch["row"])] == [*range(ROWS)]


def scene_inheritance():
    import numpy

    warnings.simplefilter("ignore", DeprecationWarning)
    loader = make_loader("cpu")
    dropped, kept = (numpy.from_dlpack(batch["row"]) for batch in itertools.islice(loader, 2))
    batch = next(iter(loader))
    gate, opener = os.pipe()
    child = os.fork()
    if child == 0:
        os.read(gate, 1)
        kept[:] = -1
        is_intact = dropped.ravel().tolist() == values_of(batch["row"]) == list(range(64))
        os._exit(0 if is_intact else 1)
    dropped[:] = -1
    numpy.from_dlpack(batch["row"])[:] = -1
    del dropped, batch
    os.write(opener, b"!")
    assert os.waitpid(child, 0)[1] == 0
    assert kept.ravel().tolist() == list(range(64, 128))


globals()[f"scene_{sys.argv[1]}"]()
print("done")
