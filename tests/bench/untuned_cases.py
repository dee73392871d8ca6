"""Shapes and files that nothing is tuned to."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial

from cases import first_epoch, parsing_alone
from graph_cases import NODES_PER_MEGABYTE, graph_of, load
from harness import GB, Answer, Bench, Dataset, NotRunError, middle
from limits import reading_limit
from report import Peer, Row, fastest

SHAPES = ["tiny", "3-slots", "3000-slots", "wide", "empty", "lists", "long", "floats", "text"]
SHARE = 1 / 8
TINY_FILE_BYTES = 1000
MOST_TINY_FILES = 100_000
SHARE_OF_DISK = 0.95
MOST_COST_OF_TEN_TIMES = 11


@dataclass(frozen=True)
class Trial:
    name: str
    data: Dataset
    settings: dict[str, str] = field(default_factory=dict)


def small_file(bench: Bench) -> Dataset:
    return bench.dataset("criteo", 1 / bench.megabytes)


def huge_file(bench: Bench) -> Dataset:
    return bench.dataset("criteo", 1 / 2, files=1)


def tiny_files(bench: Bench, share: float = 1) -> Dataset:
    count = round(share * min(MOST_TINY_FILES, 200 * bench.megabytes))
    return bench.dataset("criteo", count * TINY_FILE_BYTES / 1e6 / bench.megabytes, files=count)


def text_peers(bench: Bench, data: Dataset, jobs: list[str]) -> dict[str, Peer]:
    """The faster library at each job, in GB/s."""
    if "multislot" in data.settings.read_text():
        return dict.fromkeys(jobs, Peer("no library reads it"))

    @cache
    def rates(library: str) -> Answer:
        arguments = [library, bench.threads, bench.repeats, ",".join(jobs), data.settings]
        return bench.ask_python("any_text_peers", *arguments)

    def rate(library: str, job: str) -> float:
        return float(rates(library)[job]) / GB

    libraries = ["pyarrow", "polars"]
    return {job: fastest({name: partial(rate, name, job) for name in libraries}) for job in jobs}


def python_seconds(bench: Bench, trials: list[Trial]) -> list[float]:
    """In one process, since importing torch takes longer than most epochs."""
    files = [bench.apart(**trial.settings).write_settings(trial.data) for trial in trials]
    answer = bench.ask_python("python_epochs", bench.device, bench.repeats, bench.slotfeed, *files)
    return list(answer["seconds"])


def first_epochs(bench: Bench, trials: list[Trial]) -> Iterator[Row]:
    peers = {data: text_peers(bench, data, ["read"]) for data in {t.data for t in trials}}
    for trial, seconds in zip(trials, python_seconds(bench, trials), strict=True):
        row = first_epoch(bench.apart(**trial.settings), trial.name, trial.data)
        row = replace(row, peer=peers[trial.data]["read"], limit=reading_limit(bench, trial.data))
        yield row
        rate = middle(row.runs, "bytes") / seconds / GB
        yield replace(row, name="  in Python", value=rate, note="", runs=[])


def untuned(bench: Bench) -> Iterator[Row]:
    trials = [Trial(shape, bench.dataset(shape, SHARE)) for shape in SHAPES]
    hot = Trial("hot-key, with dedup", bench.dataset("hot-key", SHARE), {"dedup": "yes"})
    return first_epochs(bench, [*trials, hot])


def untuned_parse(bench: Bench) -> Iterator[Row]:
    return (parsing_alone(bench, bench.dataset(shape, SHARE)) for shape in SHAPES)


def sizes(bench: Bench) -> Iterator[Row]:
    data, many = bench.dataset("criteo", SHARE), tiny_files(bench)
    trials = [
        Trial("batches of 32", data, {"batch_size": "32"}),
        Trial("batches of 262,144", data, {"batch_size": "262144"}),
        Trial("one file of 1 MB", small_file(bench)),
        Trial("one huge file", huge_file(bench)),
        Trial("tiny files", many),
    ]
    yield from first_epochs(bench, trials)
    row = first_epoch(bench, "tiny files, shuffled", many, shuffle=True)
    yield replace(row, limit=reading_limit(bench, many))


def cold_epoch(bench: Bench, data: Dataset, shuffle: bool) -> Answer:
    """Right after the disk's own rate is taken, since that varies by the second."""
    bench.read_files(data, "evict")
    limit = reading_limit(bench, data, "direct")
    with bench.service(data, shuffle) as service:
        bench.read_files(data, "evict")
        run = bench.read_epoch(service) | {"limit": limit.value, "limit_name": limit.name}
        try:
            times = service.kernel_counter("io", "read_bytes") / run["bytes"]
            return run | {"note": f"the disk gave {times:.2f} times the text"}
        except NotRunError as error:
            return run | {"note": str(error)}


def cold(bench: Bench) -> Iterator[Row]:
    huge, many = huge_file(bench), tiny_files(bench)
    for name, data, shuffle in [
        ("cold: one huge file", huge, False),
        ("  shuffled", huge, True),
        ("cold: tiny files", many, False),
    ]:
        runs = [cold_epoch(bench, data, shuffle) for _ in range(bench.repeats)]
        rate, disk = middle(runs, "bytes_per_second") / GB, middle(runs, "limit")
        limit = Peer(runs[0]["limit_name"], disk)
        goal = bench.gpu_goal(SHARE_OF_DISK * disk)
        yield Row(name, rate, "GB/s", goal, None, runs[0]["note"], runs, 3, limit)


def cost_of_ten_times(name: str, seconds_at: Callable[[float], float]) -> Row:
    small, large = seconds_at(0.1), seconds_at(1)
    note = f"{small:.3f} s, then {large:.3f} s"
    return Row(f"ten times {name}", large / small, "times", MOST_COST_OF_TEN_TIMES, note=note)


def scaling(bench: Bench) -> Iterator[Row]:
    def epoch(data_of: Callable[[float], Dataset], share: float) -> float:
        return middle(first_epoch(bench, "", data_of(share), shuffle=True).runs, "seconds")

    def loading(shape: str, share: float) -> float:
        data = graph_of(bench, shape, round(share * bench.megabytes * NODES_PER_MEGABYTE))
        return middle(load(bench, shape, data).runs, "seconds")

    inputs: dict[str, Callable[[float], Dataset]] = {
        "the huge file": lambda share: bench.dataset("criteo", share / 2, files=1),
        "the tiny files": partial(tiny_files, bench),
        "3000-slots": lambda share: bench.dataset("3000-slots", share * SHARE),
        "lists": lambda share: bench.dataset("lists", share * SHARE),
    }
    for name, data_of in inputs.items():
        yield cost_of_ten_times(name, partial(epoch, data_of))
    for shape in ["star", "chain"]:
        yield cost_of_ten_times(f"the {shape}", partial(loading, shape))


CASES = [untuned, untuned_parse, sizes, cold, scaling]
