"""The keys of one call on a table, and how they are grouped. It runs in every step."""

import math
from array import array
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import torch
from torch import Tensor, float32, int32, int64, strided

from slotfeed._errors import ConfigError
from slotfeed.torch._batch import Ragged, Sparse
from slotfeed.torch._rules import Slot, checked_choice, checked_real, slot_number
from slotfeed.torch._tensors import checked_tensor, plain, stream_on

Dedup: TypeAlias = tuple[Tensor, Tensor]  # distinct and inverse
Slots: TypeAlias = Slot | Sequence[Slot] | None

_LISTS = (list, tuple, range)
_POOLINGS = ("sum", "mean")  # enum slotfeed_pooling
_COLUMNS = ("cvm", "counts", "weight", "vector")  # enum slotfeed_columns


@lru_cache(maxsize=256)
def _numbers(slots: tuple[Slot, ...]) -> bytes:
    return array("i", map(slot_number, slots)).tobytes()


@lru_cache(maxsize=64)
def checked_form(pooling: str, columns: str, pad_value: float) -> tuple[int, int, float]:
    return (
        checked_choice("pooling", pooling, _POOLINGS),
        checked_choice("columns", columns, _COLUMNS),
        checked_real("pad_value", pad_value),
    )


def converted(name: str, value: Any, dtype: torch.dtype) -> Tensor:
    """Contiguous, and of this type. uint64 keeps its bits."""
    if type(value) is Tensor and value.dtype is dtype and value.layout is strided:
        return value if value.is_contiguous() and not value.is_neg() else plain(value)
    tensor = checked_tensor(name, value)
    kind = tensor.dtype
    if dtype.is_floating_point:
        if kind.is_complex:
            raise TypeError(f"{name} must be real numbers, not {kind}")
    elif kind.is_floating_point or kind.is_complex or kind is torch.bool:
        raise TypeError(f"{name} must be integers, not {kind}")
    return plain(tensor.view(int64) if kind is torch.uint64 else tensor).to(dtype)


class Lookup:
    offsets: Tensor | None = None  # None: one key in each bag
    weights: Tensor | None = None
    dedup: Dedup | None = None
    key_slots: Tensor | None = None
    slot = 0
    records = 0
    slot_numbers: bytes | None = None  # None: not in bags
    form = (0, 0, 0.0)
    shape: tuple[int, ...] | None = None  # of keys that each have a row of the result
    lacks_slot = False
    route: Any = None  # to the keys' owners

    def __init__(self, keys: object) -> None:
        self.keys = tensor = converted("keys", keys, int64)
        self.device = tensor.device
        self.count = tensor.numel()

    def beside(self, name: str, value: object, dtype: torch.dtype, count: int | None) -> Tensor:
        """A tensor that goes with the keys."""
        tensor = converted(name, value, dtype)
        if tensor.device != self.device:
            raise ConfigError(f"{name} are on {tensor.device}, but the keys are on {self.device}")
        if count is not None and tensor.numel() != count:
            shape = tuple(tensor.shape)
            raise ConfigError(f"{name} must have {count} values, not the shape {shape}")
        return tensor

    def use_dedup(self, dedup: Dedup) -> None:
        if not isinstance(dedup, _LISTS) or len(dedup) != 2:
            raise TypeError("dedup must be two tensors: the distinct keys, and the inverse")
        distinct = self.beside("the distinct keys", dedup[0], int64, None)
        if not min(self.count, 1) <= distinct.numel() <= self.count:
            raise ConfigError(f"{self.count} keys cannot have {distinct.numel()} distinct ones")
        self.dedup = (
            distinct,
            self.beside("the inverse's numbers", dedup[1], int32, self.count),
        )

    def use_slot(self, slot: Slot | Tensor | None) -> None:
        """For keys that are not in bags."""
        if isinstance(slot, Tensor):
            self.key_slots = self.beside("slots", slot, int32, self.count)
        elif slot is None:
            self.lacks_slot = True
        else:
            self.slot = slot_number(slot)

    def checked_weights(self, value: object) -> Tensor:
        weights = self.beside("weights", value, float32, self.count)
        if weights.requires_grad and torch.is_grad_enabled():
            raise ConfigError(
                "a table gives weights no gradient: detach them, or look each key up and weigh "
                "its row yourself"
            )
        return weights

    def per_record(self, name: str, value: object) -> Tensor:
        """Each key of a plain tensor is a record, and takes the value of its first index."""
        shape = self.shape
        if shape and len(shape) > 1 and checked_tensor(name, value).numel() != self.records:
            first = self.beside(name, value, float32, shape[0])
            return plain(first.view(-1, 1).expand(-1, math.prod(shape[1:])))
        return self.beside(name, value, float32, self.records)

    def call(self, groups: Tensor | None = None) -> tuple[Any, ...]:
        """struct slotfeed_table_call, with its slotfeed_table_bags or None in front."""
        names, dedup, device = self.slot_numbers, self.dedup, self.device
        return (
            names and (self.offsets, self.records, names, self.weights, self.form),
            self.keys,
            self.count,
            (dedup[0], dedup[0].numel(), dedup[1]) if dedup else (None, 0, None),
            self.key_slots,
            self.slot,
            stream_on(device),
            groups,
        )


def listed(keys: object, dedup: Dedup | None = None) -> Lookup:
    lookup = Lookup(keys)
    if lookup.keys.dim() != 1:
        raise ConfigError(f"keys must have one dimension, not the shape {tuple(lookup.keys.shape)}")
    if dedup is not None:
        lookup.use_dedup(dedup)
    return lookup


def _name_slots(lookup: Lookup, slots: Slots, wanted: int) -> None:
    names = tuple(slots) if isinstance(slots, _LISTS) else (slots,)
    if len(names) != wanted or not wanted:
        raise ConfigError(
            f"slots must name {wanted}, not {len(names)}" if wanted else "there are no slots of ids"
        )
    lookup.lacks_slot = slots is None
    lookup.slot_numbers = _numbers((0,) if slots is None else names)


def _ragged(
    parts: tuple[Any, Any, Any], names: list[str] | None, slots: Slots, dedup: Dedup | None
) -> Lookup:
    values, offsets, weights = parts
    lookup = listed(values, dedup)
    slot_count = 1 if names is None else len(names)
    _name_slots(lookup, names if slots is None else slots, slot_count)
    lookup.offsets = lookup.beside("offsets", offsets, int32, None)
    lookup.records, rest = divmod(lookup.offsets.numel() - 1, slot_count)
    if rest or lookup.records < 0:
        count = lookup.offsets.numel()
        raise ConfigError(f"there must be {slot_count} x records + 1 offsets, not {count}")
    if weights is not None:
        lookup.weights = lookup.checked_weights(weights)
    return lookup


def _dense(keys: Tensor, weights: Tensor | None, slots: Slots, dedup: Dedup | None) -> Lookup:
    lookup = Lookup(keys)
    shape, slot_count = tuple(keys.shape), 1
    if isinstance(slots, _LISTS):
        shape, slot_count = shape[:-1], shape[-1] if shape else 1
    _name_slots(lookup, slots, slot_count)
    lookup.shape, lookup.records = shape, math.prod(shape)

    def by_slot(tensor: Tensor) -> Tensor:
        return plain(tensor.view(lookup.records, slot_count).T).view(-1)

    lookup.keys = by_slot(lookup.keys)
    if weights is not None:
        lookup.weights = by_slot(lookup.checked_weights(weights))
    if dedup is not None:
        lookup.use_dedup(dedup)
        lookup.dedup = lookup.dedup and (lookup.dedup[0], by_slot(lookup.dedup[1]))
    return lookup


def in_bags(ids: Any, weights: Tensor | None, slots: Slots, dedup: Dedup | None) -> Lookup:
    if isinstance(ids, Ragged):
        parts = ids.values, ids.offsets, ids.weights if weights is None else weights
        if isinstance(ids, Sparse):
            return _ragged(parts, ids.keys, slots, dedup or ids.valid_dedup())
        return _ragged(parts, None, slots, dedup)
    if isinstance(ids, Tensor):
        return _dense(ids, weights, slots, dedup)
    if not hasattr(ids, "weights_or_none"):  # TorchRec's JaggedTensor and KeyedJaggedTensor
        raise TypeError(
            "a table takes a tensor of keys, a Sparse or Ragged of slotfeed.torch, or a "
            f"KeyedJaggedTensor, not {type(ids).__module__}.{type(ids).__name__}"
        )
    is_keyed = hasattr(ids, "keys")
    if is_keyed and ids.variable_stride_per_key():
        raise ConfigError("the keys of a KeyedJaggedTensor must all have the same batch size")
    parts = ids.values(), ids.offsets(), ids.weights_or_none() if weights is None else weights
    return _ragged(parts, ids.keys() if is_keyed else None, slots, dedup)
