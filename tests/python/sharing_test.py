"""Loaders on a service that has limits, and other users."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import slotfeed
from support import ROWS, settings_for
from watching import COMMAND, serving


@pytest.mark.parametrize("limit", ["max_trainers", "max_user_trainers"])
def test_a_loader_needs_only_one_seat(data, limit):
    with serving(settings_for(data), **{limit: 1}) as service:
        loader = slotfeed.Loader(service.socket, device="cpu")
        for epoch in (0, 1, 5):
            loader.set_epoch(epoch)
            rows = 0
            for batch in loader:  # which is still held when the next pass begins
                rows += batch.rows
                assert loader.rows == ROWS
            assert rows == ROWS
        del batch
        with pytest.raises(slotfeed.Error, match=f"`{limit} = 1`"):
            iter(slotfeed.Loader(service.socket, device="cpu"))


def status_as(user, service):
    service.socket.parent.chmod(0o711)
    with Path(COMMAND).open("rb") as program:  # that user may not reach its folder
        words = [f"/proc/self/fd/{program.fileno()}", "status", service.socket, "--json"]
        return subprocess.check_output(words, user=user, group=user, pass_fds=[program.fileno()])


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_a_failure_is_not_spelt_out_to_other_users(tmp_path):
    (tmp_path / "a").write_text("1\nsecret\n")
    with serving({"files": tmp_path / "a", "slots": "x:int", "groups": 4001}) as service:
        batches = iter(slotfeed.Loader(service.socket, device="cpu"))
        assert "secret" in service.trainer(lambda trainer: trainer["failure"])["failure"]
        [trainer] = json.loads(status_as(4001, service))["pipelines"][0]["trainers"]
        assert (trainer["state"], trainer["failure"]) == ("failed", None)
        del batches
