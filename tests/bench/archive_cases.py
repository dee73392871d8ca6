"""The benchmarks of compressed files."""

import gzip
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import GB, Bench, Dataset, NotRunError, ask, middle, read_through
from report import Peer, Row


def pack_gzip(text: bytes) -> bytes:
    return gzip.compress(text, compresslevel=6)


def pack_zstd(text: bytes) -> bytes:
    try:
        import pyarrow as pa
    except ImportError as error:
        raise NotRunError("it needs pyarrow to write zstd") from error
    return bytes(pa.Codec("zstd", 3).compress(text, asbytes=True))


def packed(bench: Bench, data: Dataset, ending: str, pack: Callable[[bytes], bytes]) -> Dataset:
    """Packing is slow, so one file a thread is packed, and the rest are links to those."""
    copy = Dataset(data.shape, data.folder.with_name(f"{data.folder.name}-{ending}"))
    targets = [copy.folder / path.name for path in data.files]
    distinct = targets[: bench.threads]

    def write(target: Path) -> None:
        target.write_bytes(pack((data.folder / target.name).read_bytes()))

    if not copy.settings.exists():
        shutil.rmtree(copy.folder, ignore_errors=True)
        copy.folder.mkdir()
        with ThreadPoolExecutor(bench.threads) as workers:
            list(workers.map(write, distinct))
        for number, target in enumerate(targets[len(distinct) :]):
            target.hardlink_to(distinct[number % len(distinct)])
        shutil.copy(data.settings, copy.settings)
    for target in distinct:
        read_through(target)
    return copy


def archives(bench: Bench) -> Iterator[Row]:
    for name, library, pack in [("gzip", "ISA-L", pack_gzip), ("zstd", "libzstd", pack_zstd)]:
        data = packed(bench, bench.dataset("criteo"), name, pack)
        command = [bench.build / "bench/unpack_bench", name, bench.threads, *data.files]
        alone = [ask(*command) for _ in range(bench.repeats)]
        gigabytes = middle(alone, "bytes") / GB
        rate = gigabytes / middle(alone, "seconds")
        peer = Peer(f"{library} alone, dropping the text", rate)

        runs = bench.with_fresh_services(data, False, bench.read_epoch)
        ours = gigabytes / middle(runs, "seconds")
        yield Row(f"{name}, in order", ours, "GB/s", bench.gpu_goal(0.85 * rate), peer, runs=runs)
        with bench.service(data, shuffle=True) as service:
            run = bench.read_epoch(service)
        note = "with storing it in the cache"
        ours = gigabytes / run["seconds"]
        yield Row(f"{name}, shuffled", ours, "GB/s", peer=peer, note=note, runs=[run])


CASES = [archives]
