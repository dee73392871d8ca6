import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import slotfeed
from slotfeed.torch import dedup


def check_first_seen(keys, distinct, inverse):
    keys = keys.flatten().tolist()
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    assert (distinct.dtype, inverse.dtype) == (torch.int64, torch.int32)
    assert distinct.tolist() == list(numbers)
    assert inverse.flatten().tolist() == [numbers[key] for key in keys]


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (1000,), (500, 2), (100_000,)])
def test_the_inverse_is_shaped_as_the_keys(device, shape):
    keys = torch.randint(-300, 300, shape, generator=torch.Generator().manual_seed(0)).to(device)
    distinct, inverse = dedup(keys << 54)
    check_first_seen(keys << 54, distinct, inverse)
    assert (inverse.shape, inverse.device, distinct.device) == (shape, keys.device, keys.device)


def test_views_and_other_integers(device):
    keys = torch.tensor([[5, 1, 5], [1, 9, -2]], device=device)
    for other in keys.t(), keys[:, 1], keys.int(), keys.byte(), keys[:1].expand(4, 3):
        check_first_seen(other, *dedup(other))
    assert dedup(keys.view(torch.uint64))[0].tolist() == [5, 1, 9, -2]


def test_other_keys_are_refused():
    with pytest.raises(TypeError, match="must be integers"):
        dedup(torch.ones(3))
    with pytest.raises(TypeError, match="must be a torch tensor"):
        dedup([1, 2])
    with pytest.raises(slotfeed.ConfigError, match="are on meta"):
        dedup(torch.ones(3, dtype=torch.int64, device="meta"))


def test_threads_call_at_once(device):
    lists = [torch.arange(70_000, device=device) % (1000 * n) for n in range(1, 7)]
    with ThreadPoolExecutor(3) as pool:
        for keys, result in zip(lists, pool.map(dedup, lists), strict=True):
            check_first_seen(keys, *result)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_call():
    keys = torch.tensor([4, 4, 2])
    dedup(keys)
    if (child := os.fork()) == 0:
        try:
            os._exit(dedup(keys)[0].tolist() != [4, 2])
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
