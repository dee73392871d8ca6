"""Batches, whatever the type of their tensors. Each tensor is made when it is first asked for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Generic, Protocol, TypeVar, cast

from slotfeed import _native
from slotfeed._layout import Layout
from slotfeed._lazy import lazy
from slotfeed._state import State, state_at


class _Vector(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, rows: slice, /) -> Any: ...
    def diff(self) -> Any: ...


T = TypeVar("T", bound=_Vector)


class Ragged(Generic[T]):
    """Row i is values[offsets[i]:offsets[i + 1]]. `weights`, if any, lie as the values do."""

    def __init__(self, values: T, offsets: T, weights: T | None = None) -> None:
        self.values = values
        self.offsets = offsets
        self.weights = weights

    @lazy
    def starts(self) -> T:
        """The offsets without the last: one for each row."""
        return cast(T, self.offsets[:-1])

    @lazy
    def lengths(self) -> T:
        return cast(T, self.offsets.diff())

    def __repr__(self) -> str:
        return f"{type(self).__name__}(values={self.values!r}, offsets={self.offsets!r})"


class Sparse(Ragged[T]):
    """All id slots in one: the rows of the first key, then those of the next.

    With `dedup = yes`, distinct[inverse] is `values`; otherwise both are None.
    """

    def __init__(
        self,
        values: T,
        offsets: T,
        weights: T | None,
        *,
        keys: list[str],
        stride: int,
        count: Callable[[], list[int]],
        distinct: T | None = None,
        inverse: T | None = None,
        aliases: Sequence[T] = (),
    ) -> None:
        self.values = values
        self.offsets = offsets
        self.weights = weights
        self.distinct = distinct
        self.inverse = inverse
        self.stride = stride
        self._keys = keys
        self._count = count
        # What `distinct` is true of, and other tensors over the values' memory.
        self._deduplicated = None if distinct is None else (values, distinct, inverse)
        self._aliases = aliases

    @property
    def keys(self) -> list[str]:
        return self._keys.copy()

    @lazy
    def length_per_key(self) -> list[int]:
        """Known on the host, so it never waits for the GPU."""
        return self._count()


def _count_per_key(loan: _native.Batch, layout: Layout) -> list[int]:
    return [loan.slot_values(layout.numbers[key]).shape[0] for key in layout.sparse_keys]


class Batch(Mapping[str, Any], Generic[T]):
    """Maps each slot's name to a tensor, a Ragged, or a list of strings."""

    _tensor: Callable[[_native.View], T]
    _ragged: type[Ragged[T]] = Ragged
    _sparse: type[Sparse[T]] = Sparse

    # Mapping would compare the tensors.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __init__(self, loan: _native.Batch, layout: Layout) -> None:
        self._loan = loan
        self._layout = layout
        self._slots: dict[str, Any] = {}
        self._id_views: list[T] = []

    @lazy
    def rows(self) -> int:
        return self._loan.rows

    @lazy
    def epoch(self) -> int:
        return self._loan.epoch

    @lazy
    def index(self) -> int:
        """In its epoch."""
        return self._loan.index

    @lazy
    def skipped(self) -> int:
        """The bad records that this rank has passed over so far in the epoch."""
        return self._loan.skipped

    @lazy
    def dense(self) -> T:
        """The float slots, side by side: float32 [rows, D]."""
        return self._tensor(self._loan.tensor("dense"))

    @lazy
    def ints(self) -> T:
        """The int slots, side by side: int64 [rows, I]."""
        return self._tensor(self._loan.tensor("ints"))

    @lazy
    def sparse(self) -> Sparse[T]:
        loan, layout = self._loan, self._layout
        offsets, keys = loan.tensor("offsets"), layout.sparse_keys
        is_deduplicated = loan.has_tensor("inverse")
        return self._sparse(
            self._tensor(loan.tensor("values")),
            self._tensor(offsets),
            self._tensor(loan.tensor("weights")) if layout.sparse_has_weights else None,
            keys=keys,
            stride=(offsets.shape[0] - 1) // len(keys) if keys else loan.rows,
            count=partial(_count_per_key, loan, layout),
            distinct=self._tensor(loan.tensor("distinct")) if is_deduplicated else None,
            inverse=self._tensor(loan.tensor("inverse")) if is_deduplicated else None,
            aliases=self._id_views,
        )

    @lazy
    def _position(self) -> str:
        return self._loan.position()

    def state_dict(self) -> State:
        """A loader that loads this continues with the batch after this one."""
        return state_at(self._position)

    def _read_slot(self, number: int) -> Any:
        loan, slot = self._loan, self._layout.slots[number]
        if slot.is_string:
            return loan.slot_strings(number)
        values = self._tensor(loan.slot_values(number))
        if not slot.is_ragged:
            return values
        if slot.part_of == "sparse":
            self._id_views.append(values)
        weights = self._tensor(loan.slot_weights(number)) if slot.has_weights else None
        return self._ragged(values, self._tensor(loan.slot_offsets(number)), weights)

    def __getitem__(self, name: str) -> Any:
        slot = self._slots.get(name)
        if slot is None:
            number = self._layout.numbers.get(name)
            if number is None:
                raise self._layout.unknown_slot(name)
            slot = self._slots[name] = self._read_slot(number)
        return slot

    def __contains__(self, name: object) -> bool:
        return name in self._layout.numbers

    def __iter__(self) -> Iterator[str]:
        return iter(self._layout.numbers)

    def __len__(self) -> int:
        return len(self._layout.slots)

    def __repr__(self) -> str:
        return f"<batch {self.index} of epoch {self.epoch}: {self.rows} rows, {len(self)} slots>"
