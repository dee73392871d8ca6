"""Saving and loading a table's rows. With several ranks, all of them make each call."""

import os
import pathlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

from slotfeed import _native
from slotfeed._request import checked_flag, checked_number
from slotfeed.torch._exchange import Exchange
from slotfeed.torch._rows import Filter, checked_filter
from slotfeed.torch._rules import Rules, checked_choice
from slotfeed.torch._store import Store

Path: TypeAlias = str | os.PathLike[str]

MODES = ("full", "delta", "base", "daily")  # enum slotfeed_save_mode


class CheckpointInfo(NamedTuple):
    version: int
    mode: str
    is_whole: bool
    world: int
    rows: int
    id: str
    follows: tuple[str, ...]
    rules: Rules
    note: str


def describe_checkpoint(path: Path, verify: bool = False) -> CheckpointInfo:
    """Reads the checkpoint's head or, with `verify`, checks every byte."""
    found = _native.describe_checkpoint(os.fsencode(path), verify)
    version, mode, is_whole, world, rows, own, earlier, rules, note = found
    follows = tuple(f"{other:016x}" for other in earlier if other)
    sizes = version, MODES[mode], bool(is_whole), world, rows
    text = note.decode(errors="replace")
    return CheckpointInfo(*sizes, f"{own:016x}", follows, Rules.from_fields(rules), text)


def _ranks(exchange: Exchange | None) -> tuple[int, int, Callable[[bytes], bytes] | None]:
    if not exchange:
        return 0, 1, None
    return exchange.rank, exchange.world, exchange.gather_bytes


def _choice(
    mode: str,
    least_score: float = 1.5,
    least_delta_score: float = 0.25,
    most_unseen_days: int | None = 16,
) -> tuple[int, Filter]:
    passed = checked_filter(least_score, least_delta_score, most_unseen_days)
    return checked_choice("mode", mode, MODES), passed


def _checked_choice(mode: str, thresholds: dict[str, Any]) -> tuple[int, Filter]:
    known = "least_score", "least_delta_score", "most_unseen_days"
    if unknown := [name for name in thresholds if name not in known]:
        raise TypeError(f"there is no threshold {unknown[0]!r}; there are {', '.join(known)}")
    if thresholds and mode in ("full", "daily"):
        raise TypeError(f"the mode {mode!r} saves every row; thresholds are for a delta or a base")
    return _choice(mode, **thresholds)


def save(store: Store, path: Path, mode: str = "full", note: str = "", **thresholds: Any) -> None:
    if not isinstance(note, str):
        raise TypeError(f"note must be text, such as JSON, not {type(note).__name__}")
    options = *_checked_choice(mode, thresholds), note, 1, False
    native = store.join_ranks().native
    _native.save_table(native, os.fsencode(path), options, _ranks(store.exchange))


def load(store: Store, path: Path) -> Store:
    """Takes the place of Store.open()."""
    exchange = store.find_exchange()
    store.native = _native.load_table(store.place(), os.fsencode(path), _ranks(exchange))
    store.exchange = exchange
    return store


def restore(store: Store, path: Path) -> None:
    """Replaces the rows and the rules."""
    _native.restore_table(store.join_ranks().native, os.fsencode(path), _ranks(store.exchange))


def apply_delta(store: Store, path: Path) -> None:
    _native.apply_delta(store.join_ranks().native, os.fsencode(path), _ranks(store.exchange))


def export_paddle(
    store: Store,
    path: Path,
    mode: str = "full",
    shards: int = 1,
    compress: bool = False,
    **thresholds: Any,
) -> None:
    files = checked_number("shards", shards, 1, 32), bool(checked_flag("compress", compress))
    options = *_checked_choice(mode, thresholds), "", *files
    with suppress(OSError):  # the export then fails, and on all ranks
        pathlib.Path(path).parent.mkdir(parents=True, exist_ok=True)
    native = store.join_ranks().native
    _native.export_paddle(native, os.fsencode(path), options, _ranks(store.exchange))


def import_paddle(store: Store, path: Path) -> None:
    _native.import_paddle(store.join_ranks().native, os.fsencode(path), _ranks(store.exchange))
