"""This process's place among the ranks of a job."""

import os
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

from slotfeed import _native
from slotfeed._errors import ConfigError, Error
from slotfeed._request import checked_number

has_used_cuda: Callable[[], bool] = torch.cuda.is_initialized


def _from_environment(name: str) -> int | None:
    text = os.environ.get(name)
    if not text:
        return None
    try:
        return int(text)
    except ValueError:
        raise ConfigError(f"the variable {name} must be a number, not {text!r}") from None


def group_share() -> tuple[int, int] | None:
    if dist.is_available() and dist.is_initialized():
        return dist.get_rank(), dist.get_world_size()
    return None


def environment_share() -> tuple[int, int] | None:
    rank, world = _from_environment("RANK"), _from_environment("WORLD_SIZE")
    if world in (None, 1):
        return None
    if rank is None:
        raise ConfigError("WORLD_SIZE is set but RANK is not; set it, or give rank= and world=")
    return checked_number("RANK", rank, 0, 32), checked_number("WORLD_SIZE", world, 1, 32)


def current_gpu() -> int:
    """GPU 0 is also what a rank has when it has not chosen, so then LOCAL_RANK decides."""
    chosen = torch.cuda.current_device() if has_used_cuda() else 0
    return chosen or (_from_environment("LOCAL_RANK") or 0) % max(torch.cuda.device_count(), 1)


def _gather(report: object) -> list[Any]:
    reports: list[Any] = [None] * dist.get_world_size()
    uses_gpu = torch.cuda.is_available() and dist.get_backend() != "gloo"
    with torch.cuda.device(current_gpu() if uses_gpu else -1):
        dist.all_gather_object(reports, report)
    return reports


def report_failure(failure: Exception) -> None:
    """Takes the place of agree_on(), so that the other ranks do not wait for this one."""
    _gather({"failure": str(failure)})


def agree_on(position: str) -> None:
    """Raises on every rank, unless all are about to read the same epoch of the same data."""
    reports = _gather({"position": position})
    for rank, report in enumerate(reports):
        if "failure" in report:
            raise Error(f"rank {rank} cannot read: {report['failure']}")
    for rank, report in enumerate(reports):
        try:
            _native.compare_positions(position, report["position"])
        except Error as difference:
            raise ConfigError(f"{difference} (ranks {dist.get_rank()} and {rank})") from None
