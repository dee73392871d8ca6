"""Runs the Python examples as a user would, on a small click log."""

import math
import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from statistics import mean

import pytest

import slotfeed

torch = pytest.importorskip("torch")

EXAMPLES = Path(__file__).resolve().parents[2] / "consumer/examples"
GENERATOR = Path(slotfeed.__file__).parents[2] / "bin/slotfeed-generate"
EPOCHS = 2
ROWS_PER_STEP = 512  # of all ranks together
TIMEOUT_SECONDS = 240

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
on_gpu = [pytest.mark.cuda, needs_gpu]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clicks") / "not/yet/made"
    subprocess.run([GENERATOR, "criteo", folder, "--megabytes", "5"], check=True)
    return folder


@pytest.fixture(scope="module")
def labels(data):
    return [int(line[0]) for line in (data / "criteo.0.txt").read_text().splitlines()]


@pytest.fixture
def train(data, tmp_path):
    def run(example, device, ranks, *options):
        """The loss by step. No ranks means no torchrun."""
        torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
        command = [sys.executable, *([*torchrun, "--nproc-per-node", ranks] if ranks else [])]
        command += [EXAMPLES / example, data / "criteo.ini", "--epochs", EPOCHS, *options]
        command += ["--batch-size", ROWS_PER_STEP // (ranks or 1), "--report-every", 1]
        environment = os.environ | {
            "XDG_CACHE_HOME": str(tmp_path),
            "GLOO_SOCKET_IFNAME": "lo",
            "NCCL_SOCKET_IFNAME": "lo",
            "OMP_NUM_THREADS": "1",  # on busy cores, more of them only spin
        }
        if device == "cpu":
            environment["CUDA_VISIBLE_DEVICES"] = ""
        # torchrun stops its ranks on the SIGTERM of `timeout`, but not when it is killed.
        words = map(str, ["timeout", TIMEOUT_SECONDS, *command])
        output = subprocess.check_output(list(words), env=environment, text=True)
        reports = re.findall(r"^step (\d+) epoch \d+ loss (\S+)$", output, re.MULTILINE)
        return {int(step): float(loss) for step, loss in reports}

    return run


def check_learning(losses, labels):
    steps = EPOCHS * math.ceil(len(labels) / ROWS_PER_STEP)
    assert list(losses) == list(range(1, steps + 1))
    rate = mean(labels)
    guessing = -rate * math.log(rate) - (1 - rate) * math.log(1 - rate)
    values = list(losses.values())
    assert mean(values[-10:]) < 0.9 * min(guessing, mean(values[:10]))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=on_gpu)])
@pytest.mark.parametrize("ranks", [None, 2], ids=["alone", "torchrun"])
def test_dlrm_learns_and_resumes(train, labels, tmp_path, device, ranks):
    saved_step = len(labels) // ROWS_PER_STEP + 10  # inside the last epoch, so it is saved once
    options = ["--table-rows", 1 << 16, "--checkpoint", tmp_path / "model.pt"]
    options += ["--save-every", saved_step]
    losses = train("dlrm.py", device, ranks, *options)
    check_learning(losses, labels)

    resumed = train("dlrm.py", device, ranks, *options)
    rest = {step: loss for step, loss in losses.items() if step > saved_step}
    assert list(resumed) == list(rest)
    if device == "cpu":
        assert resumed == rest
    else:  # a GPU adds gradients in no fixed order, so the runs drift apart
        assert resumed[saved_step + 1] == pytest.approx(rest[saved_step + 1], abs=1e-4)


@pytest.mark.skipif(not find_spec("torchrec"), reason="torchrec is not installed")
def test_torchrec_pipeline_learns(train, labels):
    check_learning(train("torchrec_pipeline.py", "cpu", 2), labels)
