"""All that a table's results depend on."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, TypeAlias

from slotfeed._errors import ConfigError
from slotfeed._request import checked_flag, checked_number

Slot: TypeAlias = str | int
# struct slotfeed_table_rules. native/table_rules.c reads and writes it.
Fields: TypeAlias = tuple[Any, ...]

OPTIMIZERS = ("adagrad", "adagrad_v2", "adam", "shared_adam")  # enum slotfeed_optimizer
_FIRST_NAMED = 1 << 30
_MAY_FOLLOW = ("vector_learning_rate", "vector_initial_g2sum", "vector_bounds")


def slot_number(slot: Slot) -> int:
    """A function of the name alone, so that every run and every rank agree on it."""
    if not isinstance(slot, str):
        return checked_number("a slot's number", slot, 0, 31)
    is_number = slot.isascii() and slot.isdigit() and len(slot) < 10 and slot == str(int(slot))
    return int(slot) if is_number else _FIRST_NAMED + zlib.crc32(slot.encode()) % _FIRST_NAMED


def checked_choice(name: str, value: str, choices: tuple[str, ...]) -> int:
    if value not in choices:
        raise ConfigError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return choices.index(value)


def checked_real(name: str, value: object) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    return float(value)


def _by_number(name: str, values: Mapping[Slot, Any]) -> dict[int, Any]:
    if not isinstance(values, Mapping):
        raise TypeError(f"{name} must map slots' names or numbers to values, not be {values!r}")
    slots: dict[int, Slot] = {}
    for slot in values:
        if (other := slots.setdefault(slot_number(slot), slot)) != slot:
            raise ConfigError(f"{name}: the slots {other!r} and {slot!r} have the same number")
    return {number: values[slot] for number, slot in slots.items()}


@dataclass(frozen=True)
class Rules:
    """The keywords of a Table. Where one for the vector is None, it has embed_w's."""

    width: int = 8
    optimizer: str = "adagrad"
    seed: int = 0
    learning_rate: float = 0.05
    initial_g2sum: float = 3.0
    bounds: tuple[float, float] = (-10.0, 10.0)
    initial_range: float = 0.0
    vector_learning_rate: float | None = None
    vector_initial_g2sum: float | None = None
    vector_bounds: tuple[float, float] | None = None
    vector_initial_range: float = 1e-4
    centered: bool = False
    betas: tuple[float, float] = (0.9, 0.999)
    epsilon: float = 1e-8
    nonclick_coefficient: float = 0.1
    click_coefficient: float = 1.0
    create_threshold: float = 10.0
    padding_key: int | None = None
    widths: Mapping[Slot, int] = field(default_factory=dict)
    learning_rates: Mapping[Slot, float] = field(default_factory=dict)

    def changed(self, changes: Mapping[str, Any]) -> "Rules":
        names = [known.name for known in fields(self)]
        if unknown := [name for name in changes if name not in names]:
            raise TypeError(f"a table has no rule {unknown[0]!r}; there are {', '.join(names)}")
        return Rules(**{**vars(self), **changes})

    def vectors_own(self) -> tuple[str, ...]:
        """The names of the vector's rules that do not follow embed_w's."""
        return tuple(name for name in _MAY_FOLLOW if getattr(self, name) is not None)

    def keeping(self, names: tuple[str, ...]) -> "Rules":
        """These stop following embed_w's. Fields cannot tell that from being equal by chance."""
        return self.changed({name: self._value(name) for name in names})

    def shape(self) -> dict[str, Any]:
        """What cannot change once a table is made."""
        fixed = {name: getattr(self, name) for name in ("optimizer", "width", "padding_key")}
        return fixed | {"widths": dict(self.widths)}

    def to_fields(self) -> Fields:
        padding = self.padding_key
        return (
            checked_number("width", self.width, 0, 32),
            checked_choice("optimizer", self.optimizer, OPTIMIZERS),
            checked_number("seed", self.seed, 0, 64),
            self._part(""),
            self._part("vector_"),
            checked_flag("centered", self.centered),
            self._pair("betas"),
            self._real("epsilon"),
            self._real("nonclick_coefficient"),
            self._real("click_coefficient"),
            self._real("create_threshold"),
            None if padding is None else checked_number("padding_key", padding, -(1 << 63), 64),
            self._slots(),
        )

    @classmethod
    def from_fields(cls, found: Fields) -> "Rules":
        width, optimizer, seed, weight, vector, *rest, slots = found
        own = [None if a == b else a for a, b in zip(vector[:3], weight[:3], strict=True)]
        widths = {number: own_width for number, own_width, _ in slots if own_width != width}
        rates = {number: rate for number, _, rate in slots if rate is not None}
        values: list[Any] = [width, OPTIMIZERS[optimizer], seed, *weight, *own, vector[3]]
        values += *rest, widths, rates
        return cls(*values)

    def _value(self, name: str) -> Any:
        value = getattr(self, name)
        is_shared = value is None and name in _MAY_FOLLOW
        return getattr(self, name.removeprefix("vector_")) if is_shared else value

    def _real(self, name: str) -> float:
        return checked_real(name, self._value(name))

    def _pair(self, name: str) -> tuple[float, float]:
        pair = self._value(name)
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise TypeError(f"{name} must be two numbers, not {pair!r}")
        return checked_real(name, pair[0]), checked_real(name, pair[1])

    def _part(self, prefix: str) -> Fields:
        return (
            self._real(f"{prefix}learning_rate"),
            self._real(f"{prefix}initial_g2sum"),
            self._pair(f"{prefix}bounds"),
            self._real(f"{prefix}initial_range"),
        )

    def _slots(self) -> list[Fields]:
        widths = _by_number("widths", self.widths)
        rates = _by_number("learning_rates", self.learning_rates)
        return [
            (
                number,
                checked_number("a slot's width", widths.get(number, self.width), 0, 32),
                checked_real("a slot's learning rate", rates[number]) if number in rates else None,
            )
            for number in sorted(widths | rates)
        ]
