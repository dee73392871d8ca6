"""Seeded batches for tables, and ways to compare them."""

import torch

from slotfeed.torch import Sparse, Table

SLOTS = ["a", "b", "c"]
EAGER = {"create_threshold": 0, "centered": True, "vector_initial_range": 0.5, "initial_range": 0.5}


def eager_table(width=4, optimizer="adagrad", **changes):
    """Its rows get their vectors at once, and start far from 0."""
    return Table(width, optimizer, **EAGER | changes)


def sparse_of(bags, device="cpu", weights=None, names=SLOTS):
    """bags[slot][record] is a list of keys."""
    lengths = torch.tensor([0] + [len(bag) for slot in bags for bag in slot])
    keys = torch.tensor([key for slot in bags for bag in slot for key in bag], dtype=torch.int64)
    counts = [sum(map(len, slot)) for slot in bags]
    parts = keys.to(device), lengths.cumsum(0).int().to(device), weights
    return Sparse(*parts, keys=names[: len(bags)], stride=len(bags[0]), count=counts.copy)


def random_bags(seed, records=16, keys=40):
    """0 to 3 keys a bag. Each slot has keys of its own, all over the 64 bits."""
    generator = torch.Generator().manual_seed(seed)
    shape = len(SLOTS), records
    lengths = torch.randint(4, shape, generator=generator).tolist()
    numbers = torch.randint(keys, (*shape, 3), generator=generator)
    ids = (numbers * len(SLOTS) + torch.arange(len(SLOTS))[:, None, None]) * 0x5851F42D4C957F2D
    return [
        [bag[:length] for bag, length in zip(*slot, strict=True)]
        for slot in zip(ids.tolist(), lengths, strict=True)
    ]


def seeded(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def train(table, device="cpu", seeds=range(4), records=16, keys=40, **options):
    """Gives each step's result."""
    results = []
    for seed in seeds:
        sparse = sparse_of(random_bags(seed, records, keys), device)
        out = table(sparse, (seeded(seed, records) > 0).to(device), **options)
        out.backward(seeded(seed, *out.shape).to(device) / records)
        results.append(out.detach().cpu())
    return results


def assert_same(table, other):
    """Bit for bit, as tables or as their states."""
    states = [each if isinstance(each, dict) else each.state_dict() for each in (table, other)]
    torch.testing.assert_close(*states, rtol=0, atol=0)


# What two ranks do together, and one does alone: a table's options, and each call's.
SCENES = {
    "adagrad": ({"widths": {"b": 6}, "learning_rates": {"c": 0.2}, "create_threshold": 1}, {}),
    "adam": ({"optimizer": "adam", "padding_key": 0}, {"pooling": "mean", "columns": "weight"}),
}
RECORDS = 24
FIRST_RANKS_RECORDS = [12, 0, 24, 16, 8, 12]  # in each step


def share_of(step, rank):
    """A rank of None takes all."""
    cut = FIRST_RANKS_RECORDS[step]
    return {None: slice(None), 0: slice(cut), 1: slice(cut, None)}[rank]


def play(scene, device, rank):
    """Gives each step's results, and the state at the end."""
    table_options, options = SCENES[scene]
    table, results = eager_table(**table_options), []
    for step in range(len(FIRST_RANKS_RECORDS)):
        share = share_of(step, rank)
        sparse = sparse_of([slot[share] for slot in random_bags(step, RECORDS)], device)
        table.begin_pass(sparse.values)
        out = table(sparse, (seeded(step, RECORDS) > 0)[share].to(device), **options)
        # Multiples of 3 x 2^-10, so that a mean over any of those shares is exact.
        gradient = (seeded(step, RECORDS, out.shape[1]) * 256).round() * 3 / 1024
        out.backward((gradient[share] / max(len(out), 1)).to(device))
        table.end_pass()

        keys = torch.arange(RECORDS, device=device)[share] % 5
        rows = table.pull(keys)
        table.push(keys, seeded(step, RECORDS, rows.shape[1])[share].abs().to(device), 2, slots="b")
        results += [out.detach().cpu(), rows.cpu()]
    table.shrink(0.5, 0.2)
    return results, table.state_dict()


def train_a_model(device, rank):
    torch.manual_seed(0)
    model = torch.nn.Sequential(eager_table(), torch.nn.Linear(21, 1)).to(device)
    together = model if rank is None else torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for step in range(3):
        bags = [slot[share_of(0, rank)] for slot in random_bags(step, RECORDS)]
        optimizer.zero_grad()
        together(sparse_of(bags, device)).square().mean().backward()
        optimizer.step()
    return model.state_dict()
