"""A sparse embedding table on raw 64-bit ids."""

import json
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor, nn

from slotfeed._errors import ConfigError
from slotfeed._request import checked_flag, checked_number
from slotfeed.torch import _checkpoint, _lookup, _rows
from slotfeed.torch._backward import LossScale, Step, learn
from slotfeed.torch._checkpoint import Path
from slotfeed.torch._lookup import Dedup, Lookup, Slots
from slotfeed.torch._rules import Rules, Slot, checked_real
from slotfeed.torch._store import CPU, Store
from slotfeed.torch._tensors import chosen_device, refuse_tracing, stream_on

Device: TypeAlias = str | int | torch.device | None

_STATE = ("rules", *_rows.PARTS)


class TableCounts(NamedTuple):
    rows: int
    vectors: int
    host_rows: int
    row_bytes: int
    device_bytes: int
    host_bytes: int
    work_bytes: int
    non_finite: int


def _checked_batch_size(size: float) -> float:
    if not 0 < checked_real("batch_size", size) < math.inf:
        raise ConfigError(f"batch_size must be above 0, not {size}")
    return float(size)


class Table(nn.Module):  # type: ignore[misc]
    """A row for any key: show, click, embed_w and a vector. It learns in backward, by itself.

    `rules` are the fields of Rules, and attributes too. Without `device`, it lives where its first
    keys are. Under a process group it is one table, divided among the ranks, unless `shared` is
    False.
    """

    learning_rate: float

    def __init__(
        self,
        width: int = 8,
        optimizer: str = "adagrad",
        *,
        device: Device = None,
        device_memory: int | None = None,
        loss_scale: LossScale = None,
        shared: bool = True,
        group: Any = None,
        **rules: Any,
    ) -> None:
        super().__init__()
        given = Rules(width, optimizer).changed(rules)
        fields = given.to_fields()
        limit = (
            0 if device_memory is None else checked_number("device_memory", device_memory, 1, 64)
        )
        home = CPU if device is None else chosen_device(device)
        self.loss_scale = loss_scale
        self._store = Store(home, limit, group, bool(checked_flag("shared", shared))).open(fields)
        self._is_placed = device is not None
        self._vectors_own = given.vectors_own()
        # It stands for the rows wherever torch moves, casts or freezes parameters.
        self.anchor = nn.Parameter(torch.empty(0, device=home))

    # Training

    def forward(
        self,
        ids: Any,
        clicks: Tensor | None = None,
        *,
        shows: Tensor | None = None,
        weights: Tensor | None = None,
        slots: Slots = None,
        pooling: str = "sum",
        columns: str = "cvm",
        pad_value: float = 0.0,
        batch_size: float | None = None,
        dedup: Dedup | None = None,
    ) -> Tensor:
        """For each record, each slot's pooled columns in turn. The loss must be their mean."""
        look_up = self._look_up
        if torch.compiler.is_compiling():
            look_up = torch.compiler.disable(look_up)
        form = pooling, columns, pad_value
        return look_up((ids, weights, slots, dedup), form, clicks, shows, batch_size)

    def pull(self, keys: Tensor) -> Tensor:
        """[len(keys), 3 + width], without a gradient. It changes nothing."""
        lookup = _lookup.listed(keys)
        return self._store_for(lookup).pull(lookup, lookup.call(), self.training)

    def push(
        self,
        keys: Tensor,
        gradients: Tensor,
        batch_size: float,
        *,
        slots: Slot | Tensor | None = None,
        dedup: Dedup | None = None,
    ) -> None:
        """`gradients` is shaped as a pull, with each key's show and click counts in front."""
        lookup = _lookup.listed(keys, dedup)
        lookup.use_slot(slots)
        is_double = getattr(gradients, "dtype", None) is torch.float64
        dtype = torch.float64 if is_double else torch.float32
        values = lookup.beside("gradients", gradients, dtype, None)
        shape, wanted = tuple(values.shape), (lookup.count, self._store.native.row_floats(None))
        if shape != wanted:
            raise ConfigError(f"gradients must have the shape {wanted}, not {shape}")
        fields = values, is_double, None, None, _checked_batch_size(batch_size)
        self._store_for(lookup).push(lookup, lookup.call(), fields)

    def begin_pass(self, keys: Tensor) -> None:
        """Brings these keys' rows to the device, as many as fit, until end_pass()."""
        lookup = _lookup.listed(keys)
        self._store_for(lookup).begin_pass(lookup)

    def end_pass(self) -> None:
        self._store.native.end_pass(stream_on(self._store.device))

    # Rules

    @property
    def rules(self) -> Rules:
        """Slots are given by their numbers."""
        return Rules.from_fields(self._store.native.get_rules())

    def set_rules(self, **changes: Any) -> None:
        """Any but the optimizer, the widths and the padding key."""
        rules = self.rules.keeping(self._vectors_own).changed(changes)
        self._store.native.set_rules(rules.to_fields())
        self._vectors_own = rules.vectors_own()

    @property
    def device(self) -> torch.device | None:
        return self._store.device if self._is_placed else None

    # Upkeep, of this rank's rows

    def counts(self) -> TableCounts:
        return TableCounts(*self._store.join_ranks().native.counts())

    def __len__(self) -> int:
        return self.counts().rows

    def __bool__(self) -> bool:
        return True

    def shrink(
        self, decay: float = 0.98, least_score: float = 0.8, most_unseen_days: int | None = 30
    ) -> int:
        """Multiplies every show and click by `decay`, drops the rows that fail, and counts them."""
        kept = _rows.checked_filter(least_score, -math.inf, most_unseen_days)
        return self._store.join_ranks().native.shrink(checked_real("decay", decay), kept)

    def end_day(self) -> None:
        """Every row has gone unseen for one more day."""
        self._store.native.end_day()

    def clear(self) -> None:
        self._store.native.clear()

    # Rows in and out

    def save(self, path: Path, mode: str = "full", note: str = "", **thresholds: Any) -> None:
        """A checkpoint: "full", "base", "delta" or "daily". It appears whole or not at all."""
        _checkpoint.save(self._store, path, mode, note, **thresholds)

    @classmethod
    def load(cls, path: Path, device: Device = None, **options: Any) -> "Table":
        """`options` are those of Table(), without the rules."""
        if rules := [name for name in options if name in vars(Rules())]:
            raise TypeError(f"{rules[0]} is a rule, so it comes from the checkpoint")
        table = cls(device=device, **options)
        _checkpoint.load(table._store, path)
        return table

    def restore(self, path: Path) -> None:
        """Replaces the rows and the rules with a checkpoint's."""
        _checkpoint.restore(self._store, path)

    def apply_delta(self, path: Path) -> None:
        _checkpoint.apply_delta(self._store, path)

    def export_paddle(
        self,
        path: Path,
        mode: str = "full",
        shards: int = 1,
        compress: bool = False,
        **thresholds: Any,
    ) -> None:
        _checkpoint.export_paddle(self._store, path, mode, shards, compress, **thresholds)

    def import_paddle(self, path: Path) -> None:
        _checkpoint.import_paddle(self._store, path)

    def export(
        self, least_score: float = -math.inf, most_unseen_days: int | None = None
    ) -> dict[str, Tensor]:
        """`keys`, rising, with their `rows` as pulled, `widths` and `slots`, in host memory."""
        passed = _rows.checked_filter(least_score, -math.inf, most_unseen_days)
        return self._store.join_ranks().collect(passed, ("rows", "widths", "slots"))

    def insert(
        self, keys: Tensor, rows: Tensor, widths: Tensor | None = None, slots: Any = None
    ) -> None:
        """Stores rows as pulled, over any that their keys have. Their optimizer starts afresh."""
        lookup = _lookup.listed(keys)
        if not isinstance(slots, Tensor):
            lookup.use_slot(slots)
            self._check_slot(lookup)
            slots = torch.full_like(lookup.keys, lookup.slot)
        given = {"keys": keys, "rows": rows, "slots": slots}
        given |= {} if widths is None else {"widths": widths}
        self._store.join_ranks().insert(_rows.checked(self._store.native, given))

    # As a module

    def extra_repr(self) -> str:
        usual = vars(Rules()) | {"width": None, "optimizer": None}
        own = [(name, value) for name, value in vars(self.rules).items() if value != usual[name]]
        return ", ".join(f"{name}={value!r}" for name, value in own)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        device = fn(self.anchor.detach()).device
        if device != self.anchor.device:
            self._store.move(chosen_device(device))
            self._is_placed = True
        return super()._apply(fn, recurse)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._store.move(self.anchor.device)

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep: bool) -> None:
        store = self._store.join_ranks()
        text = json.dumps(store.native.get_rules()).encode()
        state = {"rules": torch.tensor(list(text), dtype=torch.uint8, device=CPU)}
        state |= store.collect(None, tuple(_rows.PARTS))
        destination.update({prefix + name: tensor for name, tensor in state.items()})

    def _load_from_state_dict(
        self,
        state: Mapping[str, Any],
        prefix: str,
        metadata: object,
        strict: bool,
        missing: list[str],
        unexpected: list[str],
        errors: list[str],
    ) -> None:
        own = {name.removeprefix(prefix): state[name] for name in state if name.startswith(prefix)}
        unexpected += [prefix + name for name in own if name not in _STATE]
        if absent := [prefix + name for name in _STATE if name not in own]:
            missing += absent
            return
        try:
            self._restore(own)
        except (ConfigError, TypeError) as error:
            errors.append(f"{prefix.removesuffix('.') or 'the table'}: {error}")

    def _restore(self, state: Mapping[str, Any]) -> None:
        try:
            rules = Rules.from_fields(json.loads(bytes(state["rules"].tolist())))
        except (AttributeError, LookupError, TypeError, ValueError):
            raise ConfigError("its rules are damaged") from None
        theirs, ours = rules.shape(), self.rules.shape()
        for name in ours:
            if theirs[name] != ours[name]:
                raise ConfigError(f"{name} is {theirs[name]} in the state, but {ours[name]} here")
        store = self._store.join_ranks()
        rows = _rows.checked(store.native, {part: state[part] for part in _rows.PARTS})
        if len(self):
            store.insert(rows)  # which refuses bad rows, before the present ones are gone
        store.native.set_rules(rules.to_fields())
        store.native.clear()
        store.insert(rows)

    # Each step

    def _look_up(
        self,
        ids: tuple[Any, Tensor | None, Slots, Dedup | None],
        form: tuple[str, str, float],
        clicks: Tensor | None,
        shows: Tensor | None,
        batch_size: float | None,
    ) -> Tensor:
        lookup = _lookup.in_bags(*ids)
        lookup.form = _lookup.checked_form(*form)
        store, anchor = self._store_for(lookup), self._parameters["anchor"]
        if self.training and anchor.requires_grad and torch.is_grad_enabled():
            step = Step(store, lookup, clicks, shows)
            if batch_size is not None:
                step.batch_size = _checked_batch_size(batch_size)
            step.expect_scale(self.loss_scale)
            out = learn(anchor, step)
        else:
            out = store.pull(lookup, lookup.call(), self.training)
        if lookup.shape is not None:
            out = out.view(*lookup.shape, out.shape[1])
        return out if anchor.dtype is torch.float32 else out.to(anchor.dtype)

    def _store_for(self, lookup: Lookup) -> Store:
        refuse_tracing()
        self._check_slot(lookup)
        store = self._store
        if not self._is_placed:
            with torch.inference_mode(False):
                self.to(lookup.device)
            self._is_placed = True
        if lookup.device != store.device:
            raise ConfigError(
                f"the keys are on {lookup.device}, but the table is on {store.device}"
            )
        return store.join_ranks()

    def _check_slot(self, lookup: Lookup) -> None:
        if lookup.lacks_slot and self._store.native.slots_differ():
            raise ConfigError("this table's slots differ, so give the keys' own: slots=NAME")


def _rule_as_attribute(name: str) -> property:
    return property(
        lambda table: getattr(table.rules, name),
        lambda table, value: table.set_rules(**{name: value}),
    )


for _name in vars(Rules()):
    setattr(Table, _name, _rule_as_attribute(_name))
