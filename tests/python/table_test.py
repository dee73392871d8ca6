"""A table's rows: pull, push, rules and upkeep."""

import math

import pytest
import torch
from torch.testing import assert_close

from slotfeed import ConfigError
from slotfeed.torch import Rules, Table, dedup
from table_support import assert_same, eager_table, random_bags, sparse_of, train

OPTIMIZERS = ["adagrad", "adagrad_v2", "adam", "shared_adam"]


def push(table, keys, rows, batch_size=1, **options):
    """Each row is filled up with zeros."""
    device = table.device or "cpu"
    columns = table.pull(torch.tensor([0], device=device)).shape[1]
    gradients = torch.tensor([[*row, *[0.0] * (columns - len(row))] for row in rows], device=device)
    table.push(torch.tensor(keys, device=device), gradients, batch_size, **options)


def pull(table, *keys):
    return table.pull(torch.tensor(keys, device=table.device)).tolist()


def test_the_worked_example(device):
    table = Table(width=8, optimizer="adagrad", device=device)
    push(table, [42, 42], [[1, 1, 0.1], [1, 0, 0.3]], batch_size=2, slots=7)
    assert pull(table, 42) == [pytest.approx([2, 1, -0.02] + [0] * 8)]
    state = {name: tensor.tolist() for name, tensor in table.state_dict().items()}
    assert (state["keys"], state["widths"], state["slots"]) == ([42], [0], [7])
    assert state["states"] == [pytest.approx([0.16, 0])]
    assert state["delta_scores"] == pytest.approx([1.1])


@pytest.mark.parametrize(
    ("optimizer", "first", "second"),
    [
        ("adagrad", -0.02, -0.05 * 0.4 * math.sqrt(3 / 3.16)),
        ("adagrad_v2", -0.05, -0.05 * 0.4 / math.sqrt(0.32)),
        ("adam", -0.05, -0.05),
        ("shared_adam", -0.05, -0.05),
    ],
)
def test_two_steps_of_each_optimizer(device, optimizer, first, second):
    table = Table(2, optimizer, device=device)
    for expected in first, first + second:
        push(table, [1], [[1, 0, 0.4]])
        assert pull(table, 1)[0][2] == pytest.approx(expected, rel=1e-4)


def test_a_vector_comes_at_the_threshold_and_learns_after(device):
    table = Table(device=device)
    push(table, [5], [[9, 9, 0, 1]])
    assert pull(table, 5)[0][3:] == [0] * 8
    push(table, [5], [[1, 1, 0, 1]])
    start = pull(table, 5)[0][3:]
    assert all(0 < value <= 1e-4 for value in start)
    push(table, [5], [[1, 0, 0, 1]])
    assert pull(table, 5)[0][3:] == pytest.approx([start[0] - 0.05, *start[1:]])
    assert table.counts()[:2] == (1, 1)


def test_any_64_bits_are_a_key_and_it_lives_with_its_first(device):
    table = Table(1)
    assert (table.device, len(table), bool(table)) == (None, 0, True)
    keys = torch.tensor([0, -1, -(2**63), 2**63 - 1], device=device)
    gradients = torch.arange(16.0, device=device).view(4, 4) + 1
    table.push(keys.view(torch.uint64), gradients, 1)
    assert (table.device, table.anchor.device, len(table)) == (keys.device, keys.device, 4)
    assert_close(table.pull(keys)[:, :2], gradients[:, :2])
    assert_close(table.pull(keys[:2].int()), table.pull(keys)[:2])
    assert_close(table.pull(keys[::2]), table.pull(keys)[::2])
    assert table.pull(keys[:0]).shape == (0, 4)
    table.push(keys[:0], gradients[:0], 1)


def test_unknown_keys_pull_zeros_in_evaluation_and_make_no_rows(device):
    table = eager_table(device=device)
    start = pull(table, 3)[0][2]
    assert 0 < abs(start) <= 0.5
    assert pull(table.eval(), 3) == [[0] * 7]
    assert len(table) == 0
    push(table, [3], [[1]])
    assert pull(table, 3)[0][2] == start


@pytest.mark.parametrize("padding", [0, 2**64 - 1, -1])
def test_padding_has_no_row(device, padding):
    table = eager_table(padding_key=padding, device=device)
    push(table, [0, -1], [[1], [1]])
    assert table.export()["keys"].tolist() == [0 if padding else -1]
    assert pull(table, -1 if padding else 0) == [[0] * 7]


def test_every_rule_reaches_the_table():
    assert Table().rules == Rules()
    rules = Rules(
        *(3, "adam", 2**64 - 1, 0.1, 2.0, (-1.0, 2.0), 0.3, 0.2, 4.0, (-3.0, 4.0), 0.4, True),
        *((0.5, 0.6), 1e-6, 0.2, 2.0, 5.0, -7, {1: 5}, {2: 0.7}),
    )
    assert all(value != vars(Rules())[name] for name, value in vars(rules).items())
    assert Table(**vars(rules)).rules == rules
    assert repr(Table(seed=3)) == "Table(width=8, optimizer='adagrad', seed=3)"


def test_learning_rates_by_slot_bounds_and_a_later_change(device):
    table = Table(learning_rates={"fast": 0.5, "9": 100}, bounds=(-2, 2), device=device)
    for key, slot in enumerate(["plain", "fast", 9]):
        push(table, [key], [[1, 0, 1]], slots=slot)
    table.learning_rate = 0.25
    push(table, [3, 4], [[1, 0, 1], [1, 0, -1]], slots=torch.tensor([0, 9], device=device))
    assert [row[2] for row in pull(table, *range(5))] == pytest.approx([-0.05, -0.5, -2, -0.25, 2])
    assert (table.learning_rate, table.rules.vector_learning_rate) == (0.25, None)
    with pytest.raises(ConfigError, match="slots=NAME"):
        push(table, [1], [[1]])
    with pytest.raises(ConfigError, match="width"):
        table.set_rules(width=4)


def test_rules_are_attributes_and_a_vectors_own_rate_outlasts_a_schedule():
    table = Table(learning_rate=0, vector_learning_rate=0.5)
    for rate in 0.25, 0.5, 1:
        table.learning_rate = rate
    table.create_threshold = 3
    assert table.rules == Table(learning_rate=1, vector_learning_rate=0.5, create_threshold=3).rules
    table.vector_learning_rate = None
    table.learning_rate = 2
    assert (table.width, table.vector_learning_rate) == (8, None)
    with pytest.raises(ConfigError, match="cannot change"):
        table.width = 4


def test_a_slots_number_follows_from_its_name_alone():
    numbers = Table(widths={"C1": 1, "6048": 2, 3: 3, "03": 4}).rules.widths
    assert numbers == {1263734275: 1, 6048: 2, 3: 3, 1632584986: 4}


def test_given_distinct_keys_change_nothing(device):
    keys = sparse_of(random_bags(0), device).values
    gradients = torch.rand(len(keys), 7, device=device)
    tables = eager_table(), eager_table()
    for _ in range(2):
        tables[0].push(keys, gradients, 4)
        tables[1].push(keys, gradients, 4, dedup=dedup(keys))
    assert_same(*tables)


def test_shrink_decays_and_drops_by_score_and_by_age(device):
    table = Table(device=device)
    push(table, [1, 2, 3], [[1, 0], [5, 5], [5, 5]])
    assert table.shrink() == 1
    assert pull(table, 1, 2) == [[0] * 11, pytest.approx([4.9, 4.9] + [0] * 9)]
    table.end_day()
    push(table, [3], [[1]])
    assert table.shrink(1, 0, None) == 0
    assert table.export(most_unseen_days=0)["keys"].tolist() == [3]
    assert table.shrink(most_unseen_days=0) == 1
    table.clear()
    assert len(table) == 0


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_spilled_equals_unspilled(device, optimizer):
    whole = eager_table(64, optimizer, device=device)
    spilled = eager_table(64, optimizer, device=device, device_memory=1 << 20)
    sizes = {"records": 600, "keys": 5000}
    expected = train(whole, device, range(5), **sizes)
    results = train(spilled, device, range(3), **sizes)
    spilled.begin_pass(sparse_of(random_bags(3, **sizes), device).values)
    results += train(spilled, device, range(3, 5), **sizes)
    spilled.end_pass()
    assert_close(results, expected, rtol=0, atol=0)
    assert spilled.counts().host_rows > 0 == whole.counts().host_rows
    assert_same(spilled, whole)


def test_exported_tensors_serve_and_come_back(device):
    options = {"widths": {"b": 6}, "create_threshold": 1, "device": device}
    table, other = eager_table(**options), eager_table(**options)
    train(table, device)
    exported = table.export()
    assert set(exported["widths"].tolist()) == {0, 4, 6}
    keys = sparse_of(random_bags(0), device).values
    served = exported["rows"][torch.searchsorted(exported["keys"], keys.cpu())]
    assert torch.equal(served, table.pull(keys).cpu())
    other.insert(**exported)
    assert_same(other.export(), exported)
    assert 0 < len(table.export(least_score=2)["keys"]) < len(table)
    other.insert(keys[:1], torch.ones(1, 9), slots="a")
    assert other.pull(keys[:1]).tolist() == [[1] * 7 + [0] * 2]


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"width": -1}, ConfigError, "width"),
        ({"width": 5000}, ConfigError, "width"),
        ({"width": 2.5}, TypeError, "width"),
        ({"optimizer": "sgd"}, ConfigError, "adagrad, adagrad_v2, adam, shared_adam"),
        ({"lr": 0.1}, TypeError, "no rule 'lr'.*learning_rate"),
        ({"learning_rate": "0.1"}, TypeError, "learning_rate"),
        ({"learning_rate": math.nan}, ConfigError, "learning.rate"),
        ({"bounds": 10}, TypeError, "two numbers"),
        ({"bounds": (1, -1)}, ConfigError, "bound"),
        ({"betas": (0.9, 1)}, ConfigError, "beta"),
        ({"padding_key": 2**64}, ConfigError, "padding_key"),
        ({"widths": [4]}, TypeError, "widths"),
        ({"widths": {-1: 4}}, ConfigError, "slot"),
        ({"widths": {"7": 4, 7: 5}}, ConfigError, "same number"),
        ({"device": "tpu"}, ConfigError, "device"),
        ({"device_memory": 0}, ConfigError, "device_memory"),
    ],
)
def test_bad_options(options, error, words):
    with pytest.raises(error, match=words):
        Table(**options)


def test_bad_arguments_change_nothing(device):
    table = Table(2, device=device)
    keys, gradients = torch.arange(3, device=device), torch.ones(3, 5, device=device)
    for arguments, error, words in [
        (([1, 2, 3], gradients, 1), TypeError, "keys must be a torch tensor"),
        ((keys.float(), gradients, 1), TypeError, "integers"),
        ((keys[None], gradients, 1), ConfigError, "one dimension"),
        ((keys, gradients[:, 1:], 1), ConfigError, r"shape \(3, 5\)"),
        ((keys, gradients.to("meta"), 1), ConfigError, "are on meta"),
        ((keys.to("meta"), gradients.to("meta"), 1), ConfigError, "the table is on"),
        ((keys, gradients, 0), ConfigError, "batch_size"),
        ((keys, gradients, None), TypeError, "batch_size"),
    ]:
        with pytest.raises(error, match=words):
            table.push(*arguments)
    with pytest.raises(ConfigError, match="inverse"):
        table.push(keys, gradients, 1, dedup=(keys, keys[:2]))
    with pytest.raises(ConfigError, match=r"rows must have the shape \(3, 5\)"):
        table.insert(keys, gradients[:2])
    with pytest.raises(ConfigError, match="width"):
        table.insert(keys, gradients, widths=torch.tensor([2, 2, 99]))
    assert len(table) == 0
