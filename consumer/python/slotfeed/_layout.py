"""A pipeline's slots, and where each lies in a batch."""

import difflib
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

_NAMES_SHOWN = 40

SlotFields: TypeAlias = tuple[str, str, bool, bool, bool, int, bool, bool, int, bool]


class SlotInfo(NamedTuple):
    name: str
    dtype: str
    is_ragged: bool
    is_label: bool
    is_extra: bool
    width: int  # 0 if ragged, or whole with no fixed number of columns
    has_weights: bool = False
    is_string: bool = False
    cardinality: int = 0  # all its ids are below this; 0 if not known
    is_whole: bool = False  # a tensor of its own, whose shape may differ from batch to batch

    @property
    def part_of(self) -> str | None:
        """The tensor of many slots that holds this one: "dense", "ints", "sparse" or none."""
        if self.is_label or self.is_extra or self.is_string or self.is_whole:
            return None
        if self.dtype == "int64":
            return "sparse" if self.is_ragged else "ints"
        return None if self.is_ragged else "dense"


class Layout:
    def __init__(self, slots: Iterable[SlotFields]) -> None:
        self.slots = [SlotInfo(*fields) for fields in slots]
        self.numbers = {slot.name: number for number, slot in enumerate(self.slots)}
        # Such batches need not have the tensors of many slots.
        self.is_all_whole = bool(self.slots) and all(slot.is_whole for slot in self.slots)
        self.sparse_keys = [slot.name for slot in self.slots if slot.part_of == "sparse"]
        weighted = [slot.has_weights for slot in self.slots if slot.part_of == "sparse"]
        self.sparse_has_weights = bool(weighted) and all(weighted)
        # Each slot's first column in its matrix, or its place among the sparse keys.
        self.starts: list[int] = []
        self.widths: dict[str | None, int] = dict.fromkeys(("dense", "ints", "sparse", None), 0)
        for slot in self.slots:
            self.starts.append(self.widths[slot.part_of])
            self.widths[slot.part_of] += slot.width or 1

    def unknown_slot(self, name: object) -> KeyError:
        names = list(self.numbers)
        by_lower_case = {known.lower(): known for known in names}
        if name in ("dense", "ints", "sparse"):
            advice = f"write batch.{name}"
        elif close := difflib.get_close_matches(str(name).lower(), by_lower_case, n=1):
            advice = f"did you mean {by_lower_case[close[0]]!r}?"
        else:
            more = ", ..." if len(names) > _NAMES_SHOWN else ""
            advice = f"the slots are {', '.join(names[:_NAMES_SHOWN])}{more}"
        return KeyError(f"there is no slot {name!r}; {advice}")
