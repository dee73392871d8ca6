"""The benchmark of the command line: each command, from its start to its exit."""

import resource
import subprocess
import time
from collections.abc import Iterator
from statistics import median

from any_text_peers import columns_of, ids_among
from harness import GB, PROGRAM_TIMEOUT_SECONDS, Answer, Bench, Dataset, FailedError, middle
from limits import reading_limit
from report import Peer, Row
from untuned_cases import small_file, text_peers, tiny_files

SHARE = 1 / 32
LARGE_SHARE = 1
JOBS = ["init", "check", "fit", "dump"]
INIT_SAMPLE_BYTES = 32 << 20
STATUS_RUNS = 21


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_command(bench: Bench, *arguments: object) -> Answer:
    words = ["timeout", PROGRAM_TIMEOUT_SECONDS, bench.slotfeed, *arguments]
    cpu, start = cpu_of_children(), time.perf_counter()
    result = subprocess.run(  # whose own timeout would poll, and so round the time up
        list(map(str, words)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False
    )
    if result.returncode != 0:
        raise FailedError(f"status {result.returncode} from {arguments[0]}: {result.stderr!r}")
    return {"seconds": time.perf_counter() - start, "cpu_seconds": cpu_of_children() - cpu}


def arguments_for(bench: Bench, job: str, data: Dataset, device: str) -> list[object]:
    if job == "init":
        return [data.folder / "*.txt"]
    vocabularies = " ".join(f"{name}:vocab" for name in ids_among(columns_of(data)))
    own = bench.apart(transforms=vocabularies) if job == "fit" else bench.apart()
    return [own.with_service_settings(device=device).write_settings(data)]


def runs_of(bench: Bench, job: str, data: Dataset, device: str) -> list[Answer]:
    return [
        time_command(bench, job, *arguments_for(bench, job, data, device))
        for _ in range(bench.repeats)
    ]


def on_data(bench: Bench, name: str, data: Dataset) -> Iterator[Row]:
    """Beside a GPU, a command chooses its back end, as by default, and is then made to use it."""
    peers, limit, size = text_peers(bench, data, JOBS), reading_limit(bench, data), data.size
    for job in JOBS:
        may_choose = bench.device == "cuda" and job != "init"
        runs = runs_of(bench, job, data, "auto" if may_choose else bench.device)
        seconds = middle(runs, "seconds")
        rate = (min(size, INIT_SAMPLE_BYTES) if job == "init" else size) / seconds / GB
        note = f"{seconds:.3f} s, {middle(runs, 'cpu_seconds'):.2f} s of CPU"
        if may_choose:
            on_gpu = runs_of(bench, job, data, "cuda")
            note += f"; {middle(on_gpu, 'seconds'):.2f} s with device = cuda"
            runs += on_gpu
        yield Row(f"{job}: {name}", rate, "GB/s", None, peers[job], note, runs, 3, limit)


def status(bench: Bench, name: str, data: Dataset) -> Row:
    def milliseconds(*arguments: object) -> float:
        return 1e3 * median(time_command(bench, *arguments)["seconds"] for _ in range(STATUS_RUNS))

    with bench.service(data) as service:
        bench.read_epoch(service)
        ours = milliseconds("status", service.socket)
    return Row(f"status: {name}", ours, "ms", limit=Peer("--version", milliseconds("--version")))


def commands(bench: Bench) -> Iterator[Row]:
    inputs = {"1 MB": small_file(bench), "tiny files": tiny_files(bench)}
    inputs |= {shape: bench.dataset(shape, SHARE) for shape in ["criteo", "3000-slots", "hot-key"]}
    inputs["large criteo"] = bench.dataset("criteo", LARGE_SHARE)
    for name, data in inputs.items():
        yield from on_data(bench, name, data)
    for name in ["1 MB", "tiny files"]:
        yield status(bench, name, inputs[name])


CASES = [commands]
