"""Runs the Python examples as a user would, on a small click log."""

import math
import os
import random
import re
import subprocess
import sys
from functools import partial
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
def output_of(tmp_path):
    def run(example, device, ranks, *arguments):
        """No ranks means no torchrun."""
        torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
        command = [sys.executable, *([*torchrun, "--nproc-per-node", ranks] if ranks else [])]
        command += [EXAMPLES / example, *arguments]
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
        return subprocess.check_output(list(words), env=environment, text=True)

    return run


@pytest.fixture
def train(data, output_of):
    def run(example, device, ranks, *options):
        """The loss by step."""
        options += "--batch-size", ROWS_PER_STEP // (ranks or 1), "--report-every", 1
        output = output_of(
            example, device, ranks, data / "criteo.ini", "--epochs", EPOCHS, *options
        )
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


def areas_in(output):
    return [float(area) for area in re.findall(r"AUC (\S+),", output)]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=on_gpu)])
def test_click_table_learns_on_two_ranks_and_loads_on_one(output_of, tmp_path, device):
    """Only the ids tell the label, and the two slots use the same ones for opposite ends."""
    draw = random.Random(0).randrange
    pairs = [(draw(50), draw(50)) for _ in range(3000)]
    lines = (f"{int(a > b)} {draw(9)} {a + 2**63} {b + 2**63}\n" for a, b in pairs)
    (tmp_path / "clicks.txt").write_text("".join(lines))
    settings = tmp_path / "clicks.ini"
    settings.write_text(
        "[pipeline.clicks]\nfiles = clicks.txt\nseparator = space\n"
        "slots = label:float x:float a:id b:id\ntransforms = a:salt b:salt\n"
    )
    run = partial(output_of, "click_table.py", device)
    trained, loaded = areas_in(run(2, settings, tmp_path / "model", "--batch-size", 32))
    assert loaded == trained > 0.95
    [alone] = areas_in(run(None, settings, tmp_path / "model", "--epochs", 0))
    assert alone == pytest.approx(trained, abs=1e-4)


def test_click_table_learns_from_real_clicks(output_of, tmp_path):
    sample = Path(os.environ.get("SLOTFEED_TEST_DATA", "")) / "criteo-csv/train.tiny.csv"
    if not sample.exists():
        pytest.skip("SLOTFEED_TEST_DATA has no criteo-csv")
    (tmp_path / "clicks.csv").symlink_to(sample.absolute())
    settings = tmp_path / "clicks.ini"
    slots = "Label:float I1..I13:float C1..C26:hex"
    settings.write_text(f"[pipeline.clicks]\nfiles = clicks.csv\nslots = {slots}\nlabel = Label\n")
    output = output_of("click_table.py", "cpu", None, settings, tmp_path, "--batch-size", 64)
    trained, loaded = areas_in(output)
    assert loaded == trained > 0.65
