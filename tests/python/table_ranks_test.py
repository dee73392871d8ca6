"""Two ranks that divide a table do what one does alone."""

import pytest
import torch
from torch.testing import assert_close

from slotfeed.torch import Table, describe_checkpoint
from support import finish_program, start_program
from table_support import (
    SCENES,
    assert_same,
    eager_table,
    play,
    random_bags,
    seeded,
    sparse_of,
    train,
    train_a_model,
)


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    return request.param


@pytest.fixture(scope="module")
def alone(device):
    table = eager_table()
    train(table, device)
    return table


@pytest.fixture(scope="module")
def folder(device, alone, tmp_path_factory):
    """What the ranks leave. They run once for all tests, as importing torch takes seconds."""
    folder = tmp_path_factory.mktemp("ranks")
    alone.save(folder / "of-one")
    programs = [start_program("table_rank.py", device, folder, rank) for rank in (0, 1)]
    try:
        for program in programs:
            finish_program(program)
    finally:
        for program in programs:
            program.kill()
    return folder


@pytest.fixture
def reports(folder):
    return [torch.load(folder / f"{rank}.pt") for rank in (0, 1)]


def trained_before_and_after_meeting(device):
    table = eager_table()
    train(table, device)
    out = table(sparse_of([slot * 2 for slot in random_bags(9)], device), clicks(device))
    out.backward(seeded(9, 16, 21).repeat(2, 1).to(device) / 32)
    return table


def clicks(device):
    return (seeded(9, 16) > 0).repeat(2).to(device)


def test_two_ranks_equal_one(device, folder, reports):
    first, second = reports
    for scene in SCENES:
        results, state = play(scene, device, None)
        joined = [torch.cat(pair) for pair in zip(first[scene][0], second[scene][0], strict=True)]
        assert_close(joined, results, rtol=0, atol=0)
        for report in reports:
            assert_same(report[scene][1], state)
    assert_same(first["model"], second["model"])
    assert_close(first["model"], train_a_model(device, None))

    early = trained_before_and_after_meeting(device)
    assert_same(Table.load(folder / "table"), early)
    for own, theirs in zip(first["lengths"], second["lengths"], strict=True):
        assert own + theirs == len(early)
        assert len(early) / 4 < own < len(early) * 3 / 4
    for rank, report in enumerate(reports):
        for state in report["early"], *report["copies"]:
            assert_same(state, early)
        alone = eager_table()
        train(alone, device, [rank])
        assert_same(report["own"], alone)
        assert "other rules" in report["other rules"]
        assert "same calls" in report["other calls"]
        assert "has ended" in report["no group"]


def test_two_ranks_save_and_fail_together(alone, folder, reports):
    assert all("on storage that they share" in report["own folders"] for report in reports)
    assert describe_checkpoint(folder / "of-two").world == 2
    assert_same(Table.load(folder / "of-two"), alone)
    assert sorted(path.name for path in folder.glob("*/*")) == ["part-000-00000"]
    imported = eager_table()
    imported.import_paddle(folder / "text")
    assert_same(imported, alone)
