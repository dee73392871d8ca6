"""The distinct keys of a tensor."""

import torch
from torch import Tensor

from slotfeed import _native
from slotfeed._errors import ConfigError
from slotfeed.torch._tensors import checked_integers, checked_tensor, place_of, plain, stream_on


def dedup(keys: Tensor) -> tuple[Tensor, Tensor]:
    """Each key once, in first-seen order; and an int32 inverse, so that distinct[inverse] is keys.

    On a GPU it waits for the number of distinct keys.
    """
    device = checked_tensor("keys", keys).device
    if device.type not in ("cpu", "cuda"):
        raise ConfigError(f"keys are on {device}, but must be on the CPU or a CUDA GPU")
    flat = plain(checked_integers("keys", keys.flatten()).long())
    distinct = torch.empty_like(flat)
    inverse = torch.empty_like(flat, dtype=torch.int32)
    count = inverse.new_empty(())
    where = *place_of(device), stream_on(device)
    results = distinct.data_ptr(), inverse.data_ptr(), count.data_ptr()
    _native.dedup(where, flat.data_ptr(), len(flat), *results)
    return distinct[: int(count)], inverse.view(keys.shape)
