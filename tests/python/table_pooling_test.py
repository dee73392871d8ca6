"""Calling a table: what it pools, and what its backward pushes."""

import math

import pytest
import torch
from torch.testing import assert_close

from slotfeed import ConfigError
from slotfeed.torch import Ragged, Table, dedup
from table_support import SLOTS, assert_same, eager_table, random_bags, seeded, sparse_of, train

LEADING = {"cvm": 3, "counts": 3, "weight": 1, "vector": 0}


def trained(device, **changes):
    table = eager_table(**changes)
    train(table, device)
    return table


def test_cvm_by_hand(device):
    table = Table(1, device=device)
    table.insert(torch.tensor([7, 8]), torch.tensor([[2, 1, 0.5, 10], [1, 0, 0.25, 20]]))
    sparse = sparse_of([[[7, 8], []]], device)
    cvm = [math.log(4), math.log(2) - math.log(4), 0.75, 30]
    assert table(sparse).tolist() == [pytest.approx(cvm), [0, 0, 0, 0]]
    assert table(sparse, columns="weight", pad_value=1).tolist() == [[1.75, 31], [1, 1]]

    clicks, shows = torch.tensor([[1.0], [0]], device=device), torch.tensor([3, 1], device=device)
    table(sparse, clicks, shows=shows).backward(torch.full((2, 4), 0.3, device=device))
    step = 0.05 * 0.3 * 2 / 3
    assert_close(table.export()["rows"][0], torch.tensor([5, 2, 0.5 - step, 10 - step]))


@pytest.mark.parametrize(("pooling", "weighted"), [("sum", False), ("sum", True), ("mean", False)])
def test_pooling_equals_an_embedding_bag(device, pooling, weighted):
    table = trained(device, padding_key=0)
    sparse = sparse_of(random_bags(1), device)
    sparse.values[::5] = 0
    sparse.weights = torch.rand(len(sparse.values), device=device) if weighted else None
    keys, numbers = sparse.values.unique(return_inverse=True)
    bag = torch.nn.EmbeddingBag.from_pretrained(
        table.pull(keys)[:, 2:],
        mode=pooling,
        include_last_offset=True,
        padding_idx=keys.tolist().index(0),
    )
    expected = bag(numbers, sparse.offsets.long(), sparse.weights).view(3, 16, 5).transpose(0, 1)
    assert_close(table(sparse, pooling=pooling, columns="weight"), expected.flatten(1))


@pytest.mark.parametrize("pooling", ["sum", "mean"])
@pytest.mark.parametrize("columns", LEADING)
def test_backward_pushes_what_finite_differences_find(device, pooling, columns):
    options = {"widths": {"b": 3, "c": 1}, "learning_rate": 1, "bounds": (-99, 99)}
    table = eager_table(2, **options, device=device)
    sparse = sparse_of(random_bags(2, records=6, keys=3), device)
    sparse.weights = seeded(0, len(sparse.values)).to(device)
    table(sparse).backward(torch.zeros(6, 15, device=device))
    before = table.export()
    direction = seeded(1, 6, 3 * LEADING[columns] + 6).to(device)

    def loss(rows):
        table.insert(**before | {"rows": rows})
        return (table(sparse, pooling=pooling, columns=columns) * direction).sum() / 6

    slopes = torch.zeros_like(before["rows"])
    for row, width in enumerate(before["widths"].tolist()):
        for column in range(2, 3 + width):
            nudge = torch.zeros_like(slopes)
            nudge[row, column] = 0.5
            slopes[row, column] = (
                loss(before["rows"] + nudge) - loss(before["rows"] - nudge)
            ).item()
    loss(before["rows"]).backward()
    # A first step of adagrad is the gradient, times the batch's size, over the key's shows.
    moved = table.export()["rows"] - before["rows"]
    assert slopes.count_nonzero() >= before["widths"].sum()
    assert_close(-moved[:, 2:] * moved[:, :1] / 6, slopes[:, 2:], rtol=0, atol=1e-5)


def test_a_call_equals_pull_and_push(device):
    fused, apart = trained(device), trained(device)
    keys = sparse_of(random_bags(0), device).values[:24].view(4, 2, 3)
    clicks, gradient = torch.tensor([1, 0, 0, 1], device=device), seeded(0, 4, 2, 3, 7).to(device)
    out = fused(keys, clicks, columns="counts")
    assert torch.equal(out.detach(), apart.pull(keys.flatten()).view(4, 2, 3, 7))
    out.backward(gradient)
    gradient[..., 0], gradient[..., 1] = 1, clicks[:, None, None]
    apart.push(keys.flatten(), gradient.view(24, 7), 4)
    assert_same(fused, apart)


def as_matrix(sparse):
    return sparse.values.view(3, -1).T, {"slots": SLOTS}


def as_matrix_with_dedup(sparse):
    keys, options = as_matrix(sparse)
    return keys, options | {"dedup": dedup(keys.flatten())}


def with_dedup(sparse):
    return sparse, {"dedup": dedup(sparse.values)}


def with_long_offsets(sparse):
    sparse.offsets = sparse.offsets.long()
    return sparse, {}


def as_keyed_jagged_tensor(sparse):
    pytest.importorskip("torchrec")
    return sparse.to_kjt(), {}


@pytest.mark.parametrize(
    "form", [as_matrix, as_matrix_with_dedup, with_dedup, with_long_offsets, as_keyed_jagged_tensor]
)
def test_other_forms_of_the_same_ids(device, form):
    tables = eager_table(widths={"b": 7}), eager_table(widths={"b": 7})
    for step in range(3):
        bags = [[[slot * 10 + (step + row) % 3] for row in range(5)] for slot in range(3)]
        ids, options = form(sparse_of(bags, device))
        outs = tables[0](sparse_of(bags, device)), tables[1](ids, **options)
        assert torch.equal(*outs)
        for out in outs:
            out.backward(seeded(step, 5, 24).to(device))
    assert_same(*tables)


def test_single_slots_in_any_order_equal_all_at_once(device):
    options = {"widths": {"b": 2}, "learning_rates": {"c": 0.5}}
    together, apart = trained(device, **options), trained(device, **options)
    bags, gradient = random_bags(9), seeded(0, 16, 19).to(device)
    singles = {name: sparse_of([slot], device) for name, slot in zip(SLOTS, bags, strict=True)}
    parts = {n: apart(Ragged(singles[n].values, singles[n].offsets), slots=n) for n in "cab"}
    outs = together(sparse_of(bags, device)), torch.cat([parts[name] for name in SLOTS], dim=1)
    assert torch.equal(*outs)
    for out in outs:
        out.backward(gradient)
    assert_same(together, apart)


def test_no_records_and_no_keys(device):
    table = eager_table()
    for bags in [[], []], [[[], []], [[], []]]:
        out = table(sparse_of(bags, device))
        assert out.tolist() == [[0] * 14] * len(bags[0])
        out.sum().backward()
    assert table(torch.zeros(0, 2, dtype=torch.int64, device=device)).shape == (0, 2, 7)
    assert table(torch.tensor(3, device=device)).shape == (7,)
    assert len(table) == 0


def spoil_in_place(batch):
    batch.sparse.values %= 7


def spoil_by_assignment(batch):
    batch.sparse.values = batch.sparse.values % 7


def spoil_through_a_slot(batch):
    batch["b"].values.remainder_(7)


@pytest.mark.parametrize("change", [len, spoil_in_place, spoil_by_assignment, spoil_through_a_slot])
def test_a_batchs_distinct_keys_are_used_while_they_are_right(make_loader, device, change):
    tables = {True: eager_table(), False: eager_table()}
    for is_deduplicated, table in tables.items():
        for batch in make_loader(device, dedup=is_deduplicated, batch_size=256):
            change(batch)
            is_used = batch.sparse.valid_dedup() is not None
            assert is_used == (is_deduplicated and change is len)
            table(batch.sparse, batch["label"]).square().mean().backward()
    assert_same(*tables.values())


def test_bad_calls(device):
    table = Table(widths={"b": 2})
    sparse = sparse_of(random_bags(0), device)
    keys, ones = sparse.values, torch.ones(len(sparse.values), device=device)
    short = sparse_of(random_bags(0), device)
    short.offsets = short.offsets[:-1]
    for ids, options, error, words in [
        ([1, 2], {}, TypeError, "not builtins.list"),
        (ones, {}, TypeError, "integers"),
        (keys, {}, ConfigError, "slots=NAME"),
        (keys[:6].view(3, 2), {"slots": SLOTS}, ConfigError, "name 2, not 3"),
        (sparse, {"slots": "a"}, ConfigError, "name 3, not 1"),
        (short, {}, ConfigError, "offsets"),
        (sparse, {"pooling": "max"}, ConfigError, "sum, mean"),
        (sparse, {"columns": "all"}, ConfigError, "cvm, counts"),
        (sparse, {"clicks": ones[:15]}, ConfigError, "clicks must have 16 values"),
        (sparse, {"shows": [1] * 16}, TypeError, "shows"),
        (sparse, {"weights": ones[1:]}, ConfigError, "weights"),
        (sparse, {"weights": ones.clone().requires_grad_()}, ConfigError, "no gradient"),
        (sparse, {"batch_size": -1}, ConfigError, "batch_size"),
    ]:
        with pytest.raises(error, match=words):
            table(ids, **options)
