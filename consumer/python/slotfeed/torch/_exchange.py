"""A table's calls on several ranks. Keys go to their owners, which pull and push their rows."""

import zlib
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

from slotfeed import _native
from slotfeed._errors import ConfigError, Error
from slotfeed.torch import _ranks
from slotfeed.torch._dedup import dedup
from slotfeed.torch._lookup import Lookup

_CALLS = ("pulling in eval mode", "pulling", "pushing", "beginning a pass", "collecting its rows")
_EVALUATE, _PULL, _PUSH, _BEGIN_PASS, _COLLECT = range(len(_CALLS))


class _Route(NamedTuple):
    order: Tensor  # of the distinct keys, by owner
    sent: list[int]  # how many for each rank
    received: list[int]
    keys: Tensor  # those that came


class Exchange:
    def __init__(self, group: Any) -> None:
        self.group = group
        self.rank, self.world = dist.get_rank(group), dist.get_world_size(group)
        self._backend = dist.get_backend(group)

    def owners(self, table: _native.Table, keys: Tensor) -> Tensor:
        owners = torch.empty_like(keys, dtype=torch.int32)
        table.owners(Lookup(keys).call(), self.world, owners)
        return owners

    def pull(self, table: _native.Table, lookup: Lookup, is_training: bool, out: Tensor) -> None:
        route = lookup.route = self._route(table, lookup, _PULL if is_training else _EVALUATE)
        own = out.new_empty(len(route.keys), table.row_floats(None))
        table.pull(Lookup(route.keys).call(), is_training, own)
        arrived = self._swap(own, route.received, route.sent)
        rows = torch.empty_like(arrived).index_copy_(0, route.order, arrived)
        if lookup.slot_numbers is not None:
            table.pool(lookup.call(), rows, out)
        elif lookup.dedup:
            torch.index_select(rows, 0, lookup.dedup[1].view(-1), out=out)

    def push(self, table: _native.Table, lookup: Lookup, gradients: tuple[Any, ...]) -> None:
        """Sums travel as float64, so that it does not matter how records are shared out."""
        route = lookup.route or self._route(table, lookup, _PUSH)
        count = len(route.order)
        sums = route.order.new_empty((count, table.row_floats(None)), dtype=torch.float64)
        slots = route.order.new_empty(count, dtype=torch.int32)
        table.merge(lookup.call(), gradients, sums, slots)
        parcels = torch.cat([sums, slots[:, None].double()], dim=1)[route.order]
        arrived = self._swap(parcels, route.sent, route.received)
        own, sums = Lookup(route.keys), arrived[:, :-1].contiguous()
        own.use_slot(arrived[:, -1].int())
        table.push(own.call(), (sums, True, None, None, 1.0))

    def keys_for_pass(self, table: _native.Table, lookup: Lookup) -> Tensor:
        return self._route(table, lookup, _BEGIN_PASS).keys

    def collect(self, table: _native.Table, rows: dict[str, Tensor]) -> dict[str, Tensor]:
        """Every rank's rows, on every rank."""
        count = len(rows["keys"])
        counts = self._announce(table, _COLLECT, rows["keys"].new_full((self.world,), count))[1]
        return {part: self._concatenate(own, counts) for part, own in rows.items()}

    def gather_bytes(self, mine: bytes) -> bytes:
        """Every rank's, which must all be of one length."""
        self._check_group()
        own = torch.frombuffer(bytearray(mine), dtype=torch.uint8)
        own = own.to(self._wire(own.device))
        whole = own.new_empty(self.world, len(mine))
        dist.all_gather(list(whole), own, self.group)
        return bytes(whole.view(-1).tolist())

    def _check_group(self) -> None:
        if not dist.is_initialized():
            raise Error("the table is divided among ranks, but their process group has ended")

    def _concatenate(self, own: Tensor, counts: list[int]) -> Tensor:
        whole = own.new_empty(sum(counts), *own.shape[1:])
        wire = self._wire(own.device)
        for rank, place in enumerate(whole.split(counts)):
            part = own.to(wire) if rank == self.rank else torch.empty_like(place, device=wire)
            source = dist.get_global_rank(self.group or dist.group.WORLD, rank)
            dist.broadcast(part, source, self.group)
            place.copy_(part)
        return whole

    def _route(self, table: _native.Table, lookup: Lookup, call: int) -> _Route:
        lookup.dedup = lookup.dedup or dedup(lookup.keys)
        distinct = lookup.dedup[0].view(-1)
        owners, order = self.owners(table, distinct).sort(stable=True)
        ranks = torch.arange(self.world + 1, dtype=torch.int32, device=owners.device)
        sent, received = self._announce(table, call, torch.searchsorted(owners, ranks).diff())
        return _Route(order, sent, received, self._swap(distinct[order], sent, received))

    def _announce(
        self, table: _native.Table, call: int, counts: Tensor
    ) -> tuple[list[int], list[int]]:
        """Swaps counts. All ranks raise unless all make the same call, under the same rules."""
        self._check_group()
        rules = zlib.crc32(repr(table.get_rules()).encode())
        notes = torch.stack([counts, *(torch.full_like(counts, n) for n in (call, rules))], dim=1)
        each = [1] * self.world
        sent, arrived = torch.stack([notes, self._swap(notes, each, each)]).tolist()
        for rank, (_, their_call, their_rules) in enumerate(arrived):
            if their_call != call:
                raise ConfigError(
                    f"all ranks must make the same calls on a table, but rank {self.rank} is "
                    f"{_CALLS[call]} while rank {rank} is {_CALLS[their_call % len(_CALLS)]}"
                )
            if their_rules != rules:
                raise ConfigError(f"the table has other rules on rank {rank} than on {self.rank}")
        return [note[0] for note in sent], [note[0] for note in arrived]

    def _swap(self, rows: Tensor, sent: list[int], received: list[int]) -> Tensor:
        leaving = rows.to(self._wire(rows.device))
        arrived = leaving.new_empty(sum(received), *rows.shape[1:])
        dist.all_to_all_single(arrived, leaving, received, sent, self.group)
        return arrived.to(rows.device)

    def _wire(self, device: torch.device) -> torch.device:
        """Where the group can send from."""
        if self._backend == "gloo":
            return torch.device("cpu")
        needs_gpu = self._backend in ("nccl", "cuda:nccl") and device.type == "cpu"
        return torch.device("cuda", _ranks.current_gpu()) if needs_gpu else device
