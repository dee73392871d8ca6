"""The benchmark of saving and loading a table."""

from collections.abc import Iterator

from harness import GB, Bench
from report import Peer, Row

SHARE_OF_MEGABYTES = 0.25
WIDTHS = [8, 64]


def checkpoint(bench: Bench) -> Iterator[Row]:
    size = round(bench.megabytes * SHARE_OF_MEGABYTES * 1e6)
    for width in WIDTHS:
        arguments = bench.device, bench.threads, width, size, bench.repeats, bench.scratch
        found = bench.ask_python("checkpoint_times", *arguments)
        rates = {name: found["bytes"] / seconds / GB for name, seconds in found["seconds"].items()}
        yield Row(
            f"save, width {width}",
            rates["save"],
            "GB/s",
            peer=Peer("torch.save and fsync", rates["torch.save"]),
            note=f"state_dict() and then that: {rates['state_dict and torch.save']:.2f}",
            runs=[found],
        )
        yield Row(
            f"load, width {width}",
            rates["load"],
            "GB/s",
            peer=Peer("torch.load, which builds no table", rates["torch.load"]),
            note=f"then load_state_dict(): {rates['torch.load and load_state_dict']:.2f}",
        )
        yield Row("  verify", rates["verify"], "GB/s")
        for name, seconds in found["text_seconds"].items():
            yield Row(f"  {name} Paddle's text", found["text_bytes"] / seconds / GB, "GB/s")


CASES = [checkpoint]
