"""A table's rows, as tensors in host memory."""

from collections.abc import Mapping
from typing import TypeAlias

import torch
from torch import Tensor

from slotfeed import _native
from slotfeed._errors import ConfigError
from slotfeed._request import checked_number
from slotfeed.torch._lookup import converted
from slotfeed.torch._rules import checked_real

Rows: TypeAlias = dict[str, Tensor]
Filter: TypeAlias = tuple[float, float, int]  # struct slotfeed_table_filter

_ANY_AGE = (1 << 32) - 1

# struct slotfeed_table_rows
PARTS = {
    "keys": torch.int64,
    "widths": torch.int32,
    "rows": torch.float32,
    "states": torch.float32,
    "slots": torch.int32,
    "delta_scores": torch.float32,
    "unseen_days": torch.int32,
}


def checked_filter(
    least_score: float, least_delta_score: float, most_unseen_days: int | None
) -> Filter:
    days = _ANY_AGE if most_unseen_days is None else most_unseen_days
    return (
        checked_real("least_score", least_score),
        checked_real("least_delta_score", least_delta_score),
        checked_number("most_unseen_days", days, 0, 32),
    )


def _shape(table: _native.Table, part: str, count: int) -> tuple[int, ...]:
    if part == "rows":
        return count, table.row_floats(None)
    return (count, table.state_floats()) if part == "states" else (count,)


def _fields(rows: Rows) -> tuple[object, ...]:
    return len(rows["keys"]), *(rows.get(part) for part in PARTS)


def list_keys(table: _native.Table, passed: Filter | None = None) -> Tensor:
    found = table.list_keys(passed)
    if not found:  # which frombuffer() refuses
        return torch.empty(0, dtype=torch.int64, device="cpu")
    return torch.frombuffer(found, dtype=torch.int64)


def read(table: _native.Table, keys: Tensor, parts: tuple[str, ...] = tuple(PARTS)) -> Rows:
    rows = {"keys": keys} | {
        part: keys.new_empty(_shape(table, part, len(keys)), dtype=PARTS[part])
        for part in parts
        if part != "keys"
    }
    table.get_rows(_fields(rows))
    return rows


def write(table: _native.Table, rows: Rows) -> None:
    table.set_rows(_fields(rows))


def checked(table: _native.Table, given: Mapping[str, object]) -> Rows:
    rows = {
        part: converted(part, value, PARTS[part]).detach().cpu() for part, value in given.items()
    }
    for part, tensor in rows.items():
        shape, wanted = tuple(tensor.shape), _shape(table, part, rows["keys"].numel())
        if shape != wanted:
            raise ConfigError(f"{part} must have the shape {wanted}, not {shape}")
    return rows


def select(rows: Rows, index: Tensor) -> Rows:
    return {part: tensor[index] for part, tensor in rows.items()}
