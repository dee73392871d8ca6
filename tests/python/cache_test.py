import copy
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import slotfeed
from slotfeed.torch import Cache


def as_bytes(rows):
    return rows.contiguous().view(torch.uint8).cpu()


def test_a_query_gives_rows_positions_and_keys(device):
    cache = Cache(4, (2,), torch.float32)
    keys = torch.tensor([2**63 - 1, -1, 0, -1], device=device)
    cache.replace(keys, torch.tensor([[1.0, 2], [3, 4], [5, 6], [7, 8]], device=device))
    cache.replace(keys[2:3], torch.tensor([[9.0, 9]], device=device))
    rows, positions, missing = cache.query(torch.tensor([9, -1, 9, 2**63 - 1, 0], device=device))
    assert rows.tolist() == [[0, 0], [7, 8], [0, 0], [1, 2], [9, 9]]
    assert (positions.tolist(), missing.tolist()) == ([0, 2], [9, 9])
    assert cache.device == rows.device == positions.device == missing.device == keys.device
    assert cache.counts() == (3, 2, 3)
    assert cache.counts().hit_rate == 0.6
    cache.clear()
    assert cache.query(keys)[1].tolist() == [0, 1, 2, 3]
    assert cache.counts() == (0, 4, 0)


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [(torch.uint8, 3), (torch.bfloat16, (5, 3)), (torch.float64, ()), (torch.complex64, [2])],
)
def test_any_bits_come_back(device, dtype, shape):
    cache = Cache(100, shape, dtype, device=device)
    count = 100 * torch.Size(cache.row_shape).numel() * dtype.itemsize
    bits = torch.randint(256, (count,), generator=torch.Generator().manual_seed(0)).byte()
    rows = bits.to(device).view(dtype).reshape(100, *cache.row_shape)
    keys = torch.arange(100, dtype=torch.int32, device=device)
    cache.replace(keys[:1], rows[:1])
    cache.replace(keys[1:], rows[1:])
    found, missing, _ = cache.query(keys)
    assert (found.dtype, found.shape, len(missing)) == (dtype, rows.shape, 0)
    assert torch.equal(as_bytes(found), as_bytes(rows))


def test_views_and_empty_calls(device):
    cache = Cache(8, 2, torch.complex64, device=device)
    keys = torch.arange(6, device=device)[::2]
    rows = (torch.arange(6, device=device) * 1j).reshape(2, 3).requires_grad_().t().conj()
    cache.replace(keys, rows)
    cache.replace(keys[:0], rows[:0])
    assert torch.equal(cache.query(keys)[0], rows)
    assert [part.shape for part in cache.query(keys[:0])] == [(0, 2), (0,), (0,)]
    assert cache.read(keys[:0], rows).shape == (0, 2)


@pytest.mark.parametrize("kind", ["beside", "host", "pinned", "strided", "function"])
def test_a_read_equals_indexing(device, kind):
    random = torch.Generator().manual_seed(0)
    table = torch.rand(500, 7, generator=random)
    source = {
        "beside": lambda: table.to(device),
        "host": lambda: table,
        "pinned": lambda: table.pin_memory() if device == "cuda" else table,
        "strided": lambda: table.t().contiguous().t(),
        "function": lambda: lambda keys: table[keys.cpu()],
    }[kind]
    cache = Cache(100, 7)
    for _ in range(10):
        keys = (torch.rand(300, generator=random) ** 4 * 500).long()
        assert torch.equal(cache.read(keys.to(device), source()).cpu(), table[keys])
    hits, misses, rows = cache.counts()
    assert (hits + misses, rows) == (3000, 100)
    assert hits > 1500


def test_a_function_is_asked_once_for_each_missing_key(device):
    cache, asked = Cache(10, (), torch.int64), []

    def fetch(keys):
        asked.append(keys.tolist())
        return keys * 10

    for keys in [5, -3, 5], [-3, 5], [8, 5, 8]:
        assert cache.read(torch.tensor(keys, device=device), fetch).tolist() == [
            10 * key for key in keys
        ]
    assert asked == [[5, -3], [8]]
    with pytest.raises(ZeroDivisionError):
        cache.read(torch.tensor([1], device=device), lambda keys: 1 / 0)
    with pytest.raises(ValueError, match=r"fetched rows must have the shape \(1,\), not \(2,\)"):
        cache.read(torch.tensor([1], device=device), lambda keys: keys.repeat(2))
    assert cache.counts().rows == 3


@pytest.mark.parametrize("change", ["clear", "replace"])
def test_a_row_that_changes_while_it_is_fetched_is_not_kept(device, change):
    cache, table = Cache(1, ()), torch.zeros(2, device=device)
    key, both = torch.tensor([1], device=device), torch.arange(2, device=device)

    def fetch_too_early(keys):
        old = table[keys]
        table.add_(1)
        if change == "clear":
            cache.clear()
        else:
            cache.replace(both, table)  # has no room for the key
        return old

    for _ in range(3):
        cache.query(key)  # makes it worth keeping
    assert cache.read(key.repeat(2), fetch_too_early).tolist() == [0, 0]
    assert cache.read(key, lambda keys: table[keys]).tolist() == [1]
    assert cache.query(key)[0].tolist() == [1]


def test_misuse_is_explained(device):
    cache = Cache(4, 2, device=device)
    keys, rows = torch.arange(3, device=device), torch.zeros(3, 2, device=device)
    for call, error, message in [
        (lambda: Cache(0, 2), ValueError, "capacity must be at least 1"),
        (lambda: Cache(4, (2, -1)), ValueError, "row_shape"),
        (lambda: Cache(4, 2, "float32"), TypeError, "torch.dtype"),
        (lambda: Cache(2**31, 2**28, device=device), slotfeed.Error, "lower its capacity"),
        (lambda: cache.query([1]), TypeError, "keys must be a torch tensor"),
        (lambda: cache.query(rows[0]), TypeError, "keys must be integers"),
        (lambda: cache.query(keys[None]), ValueError, "one dimension"),
        (lambda: cache.query(keys.to("meta")), ValueError, f"the cache is on {device}"),
        (lambda: cache.replace(keys, rows.double()), TypeError, "must be torch.float32"),
        (lambda: cache.replace(keys, rows[:2]), ValueError, r"shape \(3, 2\), not \(2, 2\)"),
        (lambda: cache.replace(keys, rows.to("meta")), ValueError, "rows are on meta"),
        (lambda: cache.read(keys, rows[:2]), IndexError, "key 2 is outside"),
        (lambda: cache.read(-keys, rows), IndexError, "key -2 is outside"),
        (lambda: copy.deepcopy(cache), TypeError, "cannot be pickled or copied"),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert cache.counts() == (0, 0, 0)


def test_threads_never_see_a_torn_row(device):
    cache = Cache(300, 64, torch.int64, device=device)

    def work(number):
        with torch.cuda.stream(torch.cuda.Stream() if device == "cuda" else None):
            keys = torch.arange(200, device=device) + 50 * number
            for turn in range(20):
                cache.replace(keys, (keys * 100 + turn)[:, None].expand(-1, 64))
                rows, missing, _ = cache.query(keys)
                assert (rows == rows[:, :1]).all()
                assert torch.equal(rows[:, 0] // 100, keys.index_fill(0, missing, 0))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert sum(cache.counts()[:2]) == 4 * 20 * 200


@pytest.mark.cuda
def test_a_query_follows_a_replace_on_a_busy_stream():
    cache = Cache(4, 1, device="cuda")
    keys, rows = torch.arange(4, device="cuda"), torch.ones(4, 1, device="cuda")
    cache.replace(keys, rows * 2)
    cache.query(keys)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        cache.replace(keys, rows)
    assert torch.equal(cache.query(keys)[0], rows)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_is_refused():
    cache = Cache(4, 1, device="cpu")
    child = os.fork()
    if child == 0:
        try:
            cache.counts()
        except slotfeed.Error as error:
            del cache
            os._exit("before a fork" not in str(error))
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
