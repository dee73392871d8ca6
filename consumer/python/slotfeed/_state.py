"""A position, in the form that checkpoints hold."""

from collections.abc import Mapping
from typing import TypedDict

from slotfeed import _native
from slotfeed._errors import ConfigError


class State(TypedDict):
    """Only `position` is read back; the others say where it stands."""

    position: str
    epoch: int
    batch: int


def state_at(position: str) -> State:
    epoch, batch = _native.read_position(position)
    return {"position": position, "epoch": epoch, "batch": batch}


def position_in(state: Mapping[str, object]) -> str:
    position = state.get("position") if isinstance(state, Mapping) else None
    if not isinstance(position, str):
        raise ConfigError("this is not the state_dict() of a slotfeed loader or batch")
    return position
