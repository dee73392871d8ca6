"""A table among the things that people do with torch modules."""

import copy
import io
import pickle
import weakref

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from slotfeed import ConfigError, Error
from slotfeed.torch import Table, dedup, topk_ragged
from table_support import assert_same, eager_table, random_bags, sparse_of, train


class Model(nn.Module):
    def __init__(self, **changes):
        super().__init__()
        torch.manual_seed(0)
        self.table = eager_table(**changes)
        self.head = nn.Linear(21, 1)

    def forward(self, sparse, scale=1):
        return self.head(self.table(sparse) * scale).float().square().mean()


def fit(model, device, call=lambda model, sparse: model(sparse), seeds=range(3)):
    for seed in seeds:
        call(model, sparse_of(random_bags(seed), device)).backward()
    return model


@pytest.fixture
def model(device):
    return fit(Model().to(device), device)


@pytest.fixture
def sparse(device):
    return sparse_of(random_bags(7), device)


def test_only_backward_in_training_changes_it(model, sparse):
    before = model.state_dict()
    model(sparse)
    for mode in torch.no_grad, torch.inference_mode:
        with mode():
            model(sparse.to(sparse.values.device))
    model.eval()(sparse).backward()
    model.train()(sparse).backward(inputs=[model.head.weight])
    assert len(torch.autograd.grad(model(sparse), list(model.parameters()))) == 3
    model.requires_grad_(False).head.requires_grad_()
    model(sparse).backward()
    assert_same(model, before)

    model.requires_grad_()(sparse).backward(inputs=list(model.parameters()))
    assert len(model.table) > len(before["table.keys"])


def test_a_lookup_is_learnt_from_once(model, sparse):
    twin = copy.deepcopy(model)
    twin(sparse).backward()
    loss = model(sparse)
    torch.autograd.grad(loss, list(model.parameters()), retain_graph=True)
    loss.backward(retain_graph=True)
    with pytest.raises(Error, match="backward once"):
        loss.backward()
    assert_same(model, twin)


def test_keys_are_held_until_backward_and_must_not_change(model, device):
    sparse = sparse_of(random_bags(0), device)
    loss, keys = model(sparse), weakref.ref(sparse.values)
    del sparse
    assert keys() is not None
    loss.backward()
    assert keys() is None

    sparse = sparse_of(random_bags(0), device)
    loss = model(sparse)
    sparse.values += 1
    with pytest.raises(Error, match="changed in place"):
        loss.backward()


def test_lent_batches_outlive_their_loader(make_loader, device):
    at_once, later = eager_table(), eager_table()
    for batch in make_loader(device):
        at_once(batch.sparse, batch["label"]).sum().backward()
    outs = [later(batch.sparse, batch["label"]).sum() for batch in make_loader(device)]
    for out in outs:
        out.backward()
    assert_same(at_once, later)


@pytest.mark.parametrize("is_reentrant", [False, True])
def test_activation_checkpointing(model, device, is_reentrant):
    one = torch.ones((), device=device, requires_grad=True)

    def call(model, sparse):
        return checkpoint(model, sparse, one, use_reentrant=is_reentrant)

    other = fit(Model().to(device), device, call)
    assert_same(other, model)
    assert_close(other.head.weight.grad, model.head.weight.grad)


def test_compiled_around(model, device):
    other = Model().to(device)
    fit(torch.compile(other, backend="eager"), device)
    assert_same(other, model)


@pytest.mark.filterwarnings("ignore:.*torch.jit.trace", "ignore::torch.jit.TracerWarning")
def test_a_trace_is_refused_as_it_would_miss_the_call(device):
    table = eager_table()
    for call in table, table.pull, dedup, lambda keys: topk_ragged(keys, [0, 3], 2):
        with pytest.raises(Error, match="cannot record"):
            torch.jit.trace(lambda keys, call=call: call(keys), torch.arange(3, device=device))


def test_a_scaled_loss_teaches_the_same(model, device):
    scaler = torch.amp.GradScaler(device, init_scale=1024)
    for scale in scaler, 1024:
        other = Model(loss_scale=scale).to(device)
        assert_same(fit(other, device, lambda model, sparse: scaler.scale(model(sparse))), model)


def test_autocast(model, device, sparse):
    def call(model, sparse):
        with torch.autocast(device, torch.bfloat16):
            return model(sparse)

    rows = fit(Model().to(device), device, call).table.export()["rows"]
    assert_close(rows, model.table.export()["rows"], rtol=0, atol=2e-3)
    with torch.autocast(device, torch.float16):
        with pytest.raises(ConfigError, match="loss_scale"):
            model(sparse)
        model.table.loss_scale = 1
        assert model.table(sparse).dtype == torch.float32


def test_an_overflow_leaves_the_rows_finite(model, sparse):
    (model(sparse) * torch.inf).backward()
    assert model.table.counts().non_finite > 0
    assert all(tensor.isfinite().all() for tensor in model.table.state_dict().values())


def test_casting_changes_only_the_results(model, sparse):
    before, expected = model.table.state_dict(), model.table(sparse)
    model.bfloat16()
    assert torch.equal(model.table(sparse), expected.bfloat16())
    assert_same(model.table, before)
    model(sparse).backward()


def through_torch_save(thing, **options):
    file = io.BytesIO()
    torch.save(thing, file)
    file.seek(0)
    return torch.load(file, **options)


def by_state(model):
    other = Model(optimizer="adam", widths={"b": 5, "c": 3}, seed=9)
    fit(other, "cpu", seeds=[99]).to(model.table.device)
    other.load_state_dict(through_torch_save(model.state_dict(), weights_only=True))
    return other


@pytest.mark.parametrize(
    "duplicate",
    [
        copy.deepcopy,
        lambda model: pickle.loads(pickle.dumps(model)),
        lambda model: through_torch_save(model, weights_only=False),
        by_state,
    ],
    ids=["deepcopy", "pickle", "torch.save", "state_dict"],
)
def test_a_copy_goes_on_as_the_original_does(device, duplicate):
    model = Model(optimizer="adam", widths={"b": 5, "c": 3}, create_threshold=0.2).to(device)
    fit(model, device).table.end_day()
    model.table.learning_rate = 0.01
    before, other = model.state_dict(), duplicate(model)
    assert other.table.device == model.table.device
    fit(other, device, seeds=[5, 6])
    assert_same(model, before)
    assert_same(fit(model, device, seeds=[5, 6]), other)


def test_a_state_that_does_not_fit_is_refused(model):
    before = model.state_dict()
    for state, words in [
        (Model(optimizer="adam").state_dict(), "table: optimizer is adam in the state"),
        (Model(widths={3: 1}).state_dict(), "widths is"),
        (before | {"table.rows": before["table.rows"][1:]}, "rows must have the shape"),
        (before | {"table.widths": before["table.widths"] + 1}, "a vector of width 5"),
        (before | {"table.rules": before["table.rules"][1:]}, "damaged"),
        ({name: part for name, part in before.items() if name != "table.slots"}, "table.slots"),
    ]:
        with pytest.raises(RuntimeError, match=words):
            model.load_state_dict(state)
        assert_same(model, before)
    assert model.load_state_dict(before | {"table.x": 1}, strict=False)[1] == ["table.x"]
    model.load_state_dict(Model().state_dict())
    assert len(model.table) == 0


def test_a_checkpoint_keeps_the_slots_names(device, tmp_path):
    table = eager_table(widths={"b": 6}, learning_rates={"c": 0.5})
    train(table, device)
    table.save(tmp_path / "table")
    loaded = Table.load(tmp_path / "table")
    assert_close(train(loaded, device, [8]), train(table, device, [8]), rtol=0, atol=0)
    assert_same(loaded, table)
    with pytest.raises(ConfigError, match="slots=NAME"):
        loaded(torch.arange(3, device=device))


@pytest.mark.cuda
def test_it_moves_with_its_model():
    model = fit(Model(), "cpu")
    before = model.table.state_dict()
    with pytest.raises(ConfigError, match="the table is on cpu"):
        model(sparse_of(random_bags(0), "cuda"))
    assert model.cuda().table.device == model.head.weight.device
    assert_same(model.table, before)
    loss = fit(model, "cuda")(sparse_of(random_bags(0), "cuda"))
    before = model.table.state_dict()
    assert (
        through_torch_save(model, weights_only=False, map_location="cpu").table.device.type == "cpu"
    )
    assert model.table.cpu().device.type == "cpu"
    with pytest.raises(Error, match="moved"):
        loss.backward()
    assert_same(model.table, before)


@pytest.mark.cuda
def test_it_works_on_the_current_stream():
    expected, table = eager_table(), eager_table()
    train(expected, "cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(50_000_000)
        train(table, "cuda")
    assert_same(table, expected)
