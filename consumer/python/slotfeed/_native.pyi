from collections.abc import Callable
from typing import final

from slotfeed._graph import GraphFields
from slotfeed._layout import SlotFields
from slotfeed._request import Options

VERSION: str

@final
class View:
    """A tensor. It, and each capsule made from it, keeps its memory from being reused."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> str: ...
    @property
    def gpu(self) -> int | None: ...
    @property
    def address(self) -> int: ...
    @property
    def has_gaps(self) -> bool: ...
    def capsule(self) -> object: ...
    def versioned_capsule(self, is_copy: bool, /) -> object: ...
    def copy(self, to_host: bool, /) -> View: ...
    def differences(self) -> View: ...
    def narrow(self, start: int, count: int, /) -> View: ...

@final
class Batch:
    @property
    def rows(self) -> int: ...
    @property
    def epoch(self) -> int: ...
    @property
    def index(self) -> int: ...
    @property
    def skipped(self) -> int: ...
    def tensor(self, name: str, /) -> View: ...
    def has_tensor(self, name: str, /) -> bool: ...
    def slot_values(self, slot: int, /) -> View: ...
    def slot_offsets(self, slot: int, /) -> View: ...
    def slot_weights(self, slot: int, /) -> View: ...
    def slot_strings(self, slot: int, /) -> list[str]: ...
    def position(self) -> str: ...

@final
class Reader:
    """Stops when it dies, and detaches once its batches have died too."""

    def peek(self) -> Batch | None:
        """Waits for a batch, or None at each epoch's end. Gives the same again until step()."""

    def step(self) -> None:
        """Counts what peek() gave as taken."""

    def is_at_end(self) -> bool | None:
        """Whether peek() would give None; None if only waiting would tell."""

    def position(self) -> str: ...
    def slots(self) -> list[SlotFields]: ...
    def skipped(self) -> int: ...
    def loans(self) -> int:
        """How many of its batches are still in use."""

_CacheCall = tuple[int, int, int, int]  # keys, their count, rows, stream

@final
class Cache:
    """slotfeed_cache.h, with addresses as numbers."""

    def query(self, call: _CacheCall, positions: int, keys: int, /) -> int: ...
    def replace(self, call: _CacheCall, /) -> None: ...
    def read(self, call: _CacheCall, table: int, rows: int, /) -> None: ...
    def read_through(self, call: _CacheCall, keys: int, fetch: Callable[[int], int], /) -> None:
        """fetch() takes the number of missing keys, and gives the address of their rows."""

    def counts(self) -> tuple[int, int, int]: ...
    def clear(self, stream: int, /) -> None: ...

_Integers = tuple[int, int]  # an address, and each one's bytes
AdjacencyCall = tuple[_Integers, int, int, bool, int, Callable[[int], int]]

@final
class Adjacency:
    """slotfeed_adjacency.h. Calls give their counts, then the word where each result starts."""

    def sample(self, call: AdjacencyCall, fanouts: int, hops: int, /) -> tuple[int, ...]: ...
    def walk(self, call: AdjacencyCall, length: int, p: float, q: float, /) -> tuple[int, ...]: ...

def open_adjacency(
    where: tuple[int, int, int, int],
    nodes: int,
    edges: int,
    form: int,
    sources: _Integers,
    targets: _Integers,
    weights: int,
    edge_ids: _Integers,
    /,
) -> Adjacency:
    """`where` is the device, its index, the threads and the stream."""

def open_cache(device: int, gpu: int, capacity: int, row_bytes: int, threads: int, /) -> Cache: ...
def dedup(
    where: tuple[int, int, int, int],
    keys: int,
    count: int,
    distinct: int,
    inverse: int,
    found: int,
    /,
) -> None: ...
def open_reader(options: Options, /) -> Reader: ...
def describe(options: Options, count: bool, /) -> tuple[str, int, int, list[SlotFields]]:
    """The start position, the rows and batches if counted, and the slots."""

def describe_graph(options: Options, /) -> GraphFields: ...
def read_position(position: str, /) -> tuple[int, int]:
    """Its epoch, and the index of its next batch."""

def compare_positions(ours: str, theirs: str, /) -> None:
    """Raises an error that names what differs."""

def retain_producer() -> None: ...
def release_producer() -> None: ...
def sweep() -> None:
    """Releases dead batches and stops dead readers now, rather than in a moment."""

def pinned_readers() -> int:
    """How many stopped readers have batches that keep their arenas in use."""

def set_capture_check(check: Callable[[], bool], /) -> None:
    """While check() is true, nothing on a GPU is released."""

def expect_exit() -> None:
    """From now on, a tensor's deleter leaves Python alone."""
