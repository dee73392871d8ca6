"""What a loader asks of the C library."""

import operator
import re
from pathlib import Path
from typing import NamedTuple

from slotfeed._errors import ConfigError

COMMAND = Path(__file__).absolute().parent / "bin" / "slotfeed"

# enum slotfeed_device
AUTO, CPU, CUDA = range(3)


class Options(NamedTuple):
    """The fields of struct slotfeed_options. native/bridge.c reads them in this order."""

    target: bytes | None
    pipeline: bytes | None
    settings: tuple[bytes, ...]
    folder: bytes
    producer: bytes
    batch_size: int
    shuffle: bool | None
    seed: int | None
    drop_last: bool | None
    reconnect_ms: int
    device: int
    device_index: int
    rank: int = 0
    world: int = 1
    epoch: int = 0
    position: str | None = None
    copy_always: bool = False

    def impatient(self) -> "Options":
        """The same, but not looking for a producer that has gone."""
        return self._replace(reconnect_ms=reconnect_milliseconds(0))


def checked_number(name: str, value: int, least: int, bits: int) -> int:
    """C would cut a number that does not fit, without a word."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if not least <= number < 1 << bits:
        raise ConfigError(f"{name} must be at least {least} and below 2**{bits}, not {number}")
    return number


def checked_flag(name: str, value: bool | None) -> bool | None:
    if value not in (None, True, False):
        raise TypeError(f"{name} must be True, False or None, not {value!r}")
    return None if value is None else bool(value)


def reconnect_milliseconds(seconds: float) -> int:
    if not seconds >= 0:
        raise ConfigError(f"reconnect_seconds must be 0 or more, not {seconds}")
    return int(min(seconds * 1000, 2**31 - 1)) or -1


def parse_device(device: object) -> tuple[int, int | None]:
    """The kind, and the GPU's index if it is given."""
    if device is None or device == "auto":
        return AUTO, None
    name = f"cuda:{device}" if isinstance(device, int) else str(device)
    match = re.fullmatch(r"(cpu|cuda)(?::(\d{1,4}))?", name)
    if not match:
        raise ConfigError(f'device must be "cpu", "cuda" or "cuda:N", not {device!r}')
    return (CPU, 0) if match[1] == "cpu" else (CUDA, int(match[2]) if match[2] else None)
