"""Sharing an epoch among ranks."""

import itertools
import json

import pytest

from support import ROWS, finish_program, rows_of, start_program


@pytest.mark.parametrize("world", [2, 7])
def test_ranks_take_every_record_once_in_equal_steps(make_loader, device, world):
    loaders = [make_loader(device, shuffle=True, rank=rank, world=world) for rank in range(world)]
    shares = [[rows_of(batch) for batch in loader] for loader in loaders]
    assert {len(share) for share in shares} == {len(loader) for loader in loaders}
    assert len({len(share) for share in shares}) == 1
    batches = list(itertools.chain(*shares))
    assert all(batches)
    assert sorted(itertools.chain(*batches)) == list(range(ROWS))


def test_drop_last_leaves_whole_batches(make_loader):
    for rank in range(3):
        loader = make_loader(rank=rank, world=3, drop_last=True)
        assert [batch.rows for batch in loader] == [64] * 5 == [64] * len(loader)


def test_the_rank_is_found_when_iteration_starts(make_loader, monkeypatch):
    loader, alone = make_loader(), make_loader(world=1)
    assert len(loader) == 16
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert rows_of(*loader) == rows_of(*make_loader(rank=1, world=2))
    assert (len(loader), loader.rows) == (8, ROWS // 2)
    assert rows_of(*alone) == list(range(ROWS))


@pytest.mark.parametrize(("before", "after"), [(2, 3), (1, 4), (3, 1)])
def test_resuming_at_another_world_size(make_loader, before, after):
    seen = []
    for rank in range(before):
        loader = make_loader(shuffle=True, rank=rank, world=before)
        seen += rows_of(*itertools.islice(loader, 3))
    state = loader.state_dict()
    for rank in range(after):
        loader = make_loader(shuffle=True, rank=rank, world=after)
        loader.load_state_dict(state)
        seen += rows_of(*loader)
    assert sorted(seen) == list(range(ROWS))


def test_two_ranks_under_gloo(data, device, tmp_path):
    programs = [start_program("rank.py", data, device, tmp_path / "store", rank) for rank in (0, 1)]
    try:
        first, second = (json.loads(finish_program(p)[0].splitlines()[-1]) for p in programs)
    finally:
        for program in programs:
            program.kill()
    for epoch in "epoch 0", "epoch 1":
        assert sorted(first[epoch] + second[epoch]) == list(range(ROWS))
    assert first["epoch 0"] != first["epoch 1"]
    assert first["state"] == second["state"]
    assert first["alone"] == ROWS
    for report in first, second:
        assert "seed" in report["other seed"]
        assert "files" in report["other files"]
        assert "epoch" in report["other epoch"]
        assert "missing.tsv" in report["missing file"]
