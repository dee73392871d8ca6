import math
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck

import slotfeed
from slotfeed.torch import topk_pooling, topk_ragged

FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def padded_topk(values, k):
    best = values.topk(min(k, values.shape[-1])).values
    return torch.nn.functional.pad(best, (0, k - best.shape[-1]))


def expected(x, heights, widths, k):
    regions = [x[n, :, :h, :w] for n, (h, w) in enumerate(zip(heights, widths, strict=True))]
    return torch.stack([padded_topk(region.flatten(1), k) for region in regions])


def assert_same(ours, theirs):
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0, equal_nan=True)


def test_a_short_region_is_filled_with_zeros(device):
    x = torch.tensor([[[[-3.0, 8, 50], [8, -1, 60]]]], device=device, requires_grad=True)
    values, indices = topk_pooling(x, [2], [2], 5, return_indices=True)
    assert values.tolist() == [[[8, 8, -1, -3, 0]]]
    assert indices.tolist() == [[[1, 3, 4, 0, -1]]]
    values.backward(torch.tensor([[[1.0, 2, 3, 4, math.nan]]], device=device))
    assert x.grad.tolist() == [[[[4, 1, 0], [2, 3, 0]]]]


def test_no_value_is_too_low_and_nan_is_highest(device):
    row = [-3e5, -0.0, -math.inf, math.nan, 0.0, -2e5, math.inf, -math.nan]
    x = torch.tensor([[[row]]], device=device)
    values, indices = topk_pooling(x, [1], [8], 9, return_indices=True)
    assert indices.tolist() == [[[3, 7, 6, 1, 4, 5, 0, 2, -1]]]
    assert torch.equal(
        values[..., :8].view(torch.int32), x[0][..., indices[0, 0, :8]].view(torch.int32)
    )
    assert_same(values, expected(x, [1], [8], 9))


@pytest.mark.parametrize("dtype", [*FLOATS, torch.int16, torch.int32, torch.int64])
@pytest.mark.parametrize("k", [1, 10, 100, 3000])
def test_values_and_gradients_are_those_of_torch(device, dtype, k):
    x = (100 * torch.randn(5, 2, 150, 130, device=device)).to(dtype)
    heights, widths = [150, 0, 7, 149, 1], [130, 5, 3, 77, 130]
    values, indices = topk_pooling(
        x.requires_grad_(dtype in FLOATS), heights, widths, k, return_indices=True
    )
    assert_same(values, expected(x, heights, widths, k))
    gathered = x.flatten(2).gather(2, indices.clamp(min=0)).masked_fill(indices < 0, 0)
    assert_same(values, gathered)
    if x.requires_grad:
        weights = torch.randn_like(values)
        assert_same(*(torch.autograd.grad(y, x, weights)[0] for y in (values, gathered)))


@pytest.mark.parametrize(("shape", "k"), [((1, 1, 1500, 1500), 30), ((2, 1, 700, 700), 50_000)])
def test_huge_planes(device, shape, k):
    x = torch.randn(shape, device=device)
    sizes = [shape[2] - 1] * shape[0]
    assert_same(topk_pooling(x, sizes, sizes, k), expected(x, sizes, sizes, k))


def test_a_million_tiny_planes(device):
    x = torch.randn(250_000, 4, 2, 2, device=device)
    widths = torch.arange(len(x)) % 3
    values = topk_pooling(x, torch.full_like(widths, 2), widths, 3)
    for width in range(3):
        assert_same(values[width::3], padded_topk(x[width::3, ..., :width].flatten(2), 3))


def test_gradcheck(device):
    x = torch.randn(3, 2, 3, 4, dtype=torch.float64, device=device, requires_grad=True)
    offsets = torch.tensor([1, 1, 9, 11, 20], device=device)
    for function in [
        lambda x: topk_pooling(x, [3, 1, 0], [3, 2, 4], 4),
        lambda x: topk_pooling(x.transpose(2, 3), [4, 1, 2], [3, 2, 3], 40)[..., :8],
        lambda x: topk_ragged(x.flatten()[::2], offsets, 3),
        lambda x: topk_ragged(x.flatten(), [0, 5, 5], 2),
    ]:
        assert gradcheck(function, x)
        assert gradgradcheck(function, x, fast_mode=True)


def test_any_layout(device):
    x = torch.randn(3, 4, 41, 41, device=device)
    heights, widths = [20, 3, 19], [20, 20, 2]
    for view in [
        x.contiguous(memory_format=torch.channels_last),
        x.transpose(2, 3),
        x[:, 1::2, 1::2, 1::2],
        x[:1, :, :1].expand(3, 4, 20, 41),
        x[..., :1].expand(3, 4, 41, 20),
        torch.complex(x, x).conj().imag,
    ]:
        assert_same(topk_pooling(view, heights, widths, 6), expected(view, heights, widths, 6))


def test_sizes_come_in_any_form(device):
    x = torch.randn(3, 2, 5, 6, device=device)
    heights, widths = [5, 0, 2], [1, 6, 4]
    dtypes = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64, torch.uint64]
    forms = [list, tuple, np.array, lambda n: torch.tensor([n, n]).T.contiguous()[:, 0]]
    for place in {"cpu", device}:
        forms += [lambda n, t=t, p=place: torch.tensor(n, dtype=t, device=p) for t in dtypes]
    for form in forms:
        for other in form(widths), widths:
            assert_same(topk_pooling(x, form(heights), other, 4), expected(x, heights, widths, 4))
        assert_same(
            topk_pooling(x.cpu(), form(heights), widths, 4), expected(x.cpu(), heights, widths, 4)
        )


@pytest.mark.parametrize("shape", [(0, 2, 3, 3), (2, 0, 3, 3), (2, 2, 0, 3), (2, 2, 3, 0)])
@pytest.mark.parametrize("k", [0, 2, 40])
def test_nothing_to_pool(device, shape, k):
    x = torch.ones(shape, device=device, requires_grad=True)
    values = topk_pooling(x, [shape[2]] * shape[0], [shape[3]] * shape[0], k)
    assert_same(values, x.new_zeros(*shape[:2], k))
    assert torch.autograd.grad(values.sum(), x)[0].shape == shape


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
@pytest.mark.parametrize("k", [3, 70])
def test_ragged_rows(device, dtype, k):
    lengths = torch.tensor([0, 5, 100_000, 1, 0, 0, 9000, 70, 0])
    offsets = torch.cat([torch.zeros(1), lengths.cumsum(0)]).to(device, dtype)
    values = torch.randn(int(lengths.sum()), device=device, requires_grad=True)
    ours, indices = topk_ragged(values, offsets, k, return_indices=True)
    theirs = torch.stack([padded_topk(row, k) for row in values.split(lengths.tolist())])
    assert_same(ours, theirs)
    assert indices[1, :3].tolist() == values[:5].topk(3).indices.tolist()
    offsets.zero_()
    assert_same(*(torch.autograd.grad(y.square().sum(), values)[0] for y in (ours, theirs)))


def test_the_slots_of_a_feed(device, tmp_path):
    path = tmp_path / "scores.txt"
    path.write_text("3 0.5 2 -1 2 7 9\n0 1 4\n1 -8 0\n")
    settings = {"files": str(path), "format": "multislot", "slots": "scores:floats ids:id"}
    with slotfeed.torch.Loader(device=device, **settings) as loader:
        (batch,) = loader
        scores, ids = batch["scores"], batch["ids"]
        assert topk_ragged(scores.values, scores.offsets, 2).tolist() == [[2, 0.5], [0, 0], [-8, 0]]
        assert topk_ragged(ids.values, ids.offsets, 1).tolist() == [[9], [4], [0]]


def test_bad_sizes_are_named(device):
    x = torch.ones(2, 1, 3, 4, device=device)
    for form in list, torch.tensor, lambda numbers: torch.tensor(numbers, device=device):
        with pytest.raises(ValueError, match=r"heights\[1\] is 4, but must be from 0 to .* 3"):
            topk_pooling(x, form([3, 4]), form([4, 4]), 2)
        with pytest.raises(ValueError, match=r"widths\[0\] is -1"):
            topk_pooling(x, form([3, 3]), form([-1, 4]), 2)
        with pytest.raises(ValueError, match=r"offsets\[1\] and offsets\[2\] are 9 and 25"):
            topk_ragged(x.flatten(), form([0, 9, 25]), 2)
    sizes = torch.tensor([3, 5], device=device)
    unchecked = topk_pooling(x, sizes, sizes, 2, check=False)
    assert_same(unchecked.cpu(), torch.tensor([[[1, 1]], [[math.nan] * 2]]))


def test_misuse_is_explained():
    x = torch.ones(1, 1, 2, 2)
    for error, text, arguments in [
        (TypeError, "x must be a torch tensor", (x.numpy(), [1], [1], 1)),
        (TypeError, "not torch.bool", (x.bool(), [1], [1], 1)),
        (ValueError, r"the shape \[N, C, H, W\]", (x[0], [1], [1], 1)),
        (ValueError, "not on meta", (x.to("meta"), [1], [1], 1)),
        (ValueError, "widths has 2 numbers, but x has 1", (x, [1], [1, 1], 1)),
        (TypeError, "heights must be a tensor or a list of integers", (x, [1.0], [1], 1)),
        (TypeError, "heights must be a tensor or a list of integers", (x, 1, [1], 1)),
        (TypeError, "heights must be integers", (x, torch.ones(1), [1], 1)),
        (ValueError, "does not fit", (x, [2**70], [1], 1)),
        (ValueError, "k must be at least 0", (x, [1], [1], -1)),
        (TypeError, "k must be an integer", (x, [1], [1], 1.5)),
    ]:
        with pytest.raises(error, match=text):
            topk_pooling(*arguments)
    with pytest.raises(ValueError, match="offsets is empty"):
        topk_ragged(x.flatten(), [], 1)


@pytest.mark.filterwarnings("error:Dynamo")
def test_a_compiled_model_may_call_it():
    def model(x):
        return topk_pooling(2 * x, [2], [1], 3)[0] + topk_ragged(x.flatten(), [0, 4], 3)

    x = torch.randn(1, 1, 2, 2, requires_grad=True)
    ours, theirs = torch.compile(model, backend="eager")(x), model(x)
    assert_same(ours, theirs)
    assert_same(*(torch.autograd.grad(y.sum(), x)[0] for y in (ours, theirs)))


def test_threads_may_pool_at_once(device):
    x = torch.randn(4, 2, 200, 200, device=device)

    def is_right(size):
        sizes = torch.full((4,), size, device=device)
        if size > 200:
            with pytest.raises(ValueError, match=f"is {size}"):
                topk_pooling(x, sizes, sizes, 5)
            return True
        return torch.equal(topk_pooling(x, sizes, sizes, 5), expected(x, [size] * 4, [size] * 4, 5))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, [200, 201, 3, 150] * 8))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_pools_on_the_cpu():
    x = torch.randn(8, 1, 200, 200)
    wanted = topk_pooling(x, [200] * 8, [200] * 8, 2).tolist()
    if (child := os.fork()) == 0:
        try:
            os._exit(int(topk_pooling(x, [200] * 8, [200] * 8, 2).tolist() != wanted))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.cuda
def test_only_checked_sizes_on_the_gpu_are_waited_for():
    x = torch.randn(2, 2, 200, 200, device="cuda")
    sizes = torch.tensor([200, 9])
    on_gpu = sizes.cuda()

    def pool():
        return [
            topk_pooling(x, sizes, [200, 9], 5),
            topk_pooling(x, on_gpu, on_gpu, 5, check=False),
        ]

    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        pool()
        x.neg_()
        torch.cuda._sleep(1 << 30)
        x.neg_()
        results = pool()
        assert not stream.query()
        for result in results:
            assert_same(result, expected(x, [200, 9], [200, 9], 5))


@pytest.mark.cuda
@pytest.mark.parametrize("k", [5, 50])
def test_a_cuda_graph_can_hold_it(k):
    x = torch.zeros(2, 2, 200, 200, device="cuda")
    sizes = torch.tensor([1, 1], device="cuda")
    topk_pooling(x, sizes, sizes, k)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = topk_pooling(x, sizes, sizes, k), topk_pooling(x, [200, 9], [200, 9], k)
    x.normal_()
    sizes.copy_(torch.tensor([200, 9]))
    graph.replay()
    for result in results:
        assert_same(result, expected(x, [200, 9], [200, 9], k))
