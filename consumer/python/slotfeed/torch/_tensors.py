"""A caller's tensors, on their way to the C library."""

import torch
from torch import Tensor

from slotfeed._errors import ConfigError


def checked_tensor(name: str, value: object) -> Tensor:
    if not isinstance(value, Tensor):
        raise TypeError(f"{name} must be a torch tensor, not {type(value).__name__}")
    if value.layout != torch.strided:
        raise TypeError(f"{name} must be a dense tensor, not {value.layout}")
    return value


def checked_integers(name: str, value: object) -> Tensor:
    tensor = checked_tensor(name, value)
    kind = tensor.dtype
    if kind.is_floating_point or kind.is_complex or kind == torch.bool:
        raise TypeError(f"{name} must be integers, not {kind}")
    if tensor.dim() != 1:
        raise ConfigError(f"{name} must have one dimension, not the shape {tuple(tensor.shape)}")
    return tensor


def plain(tensor: Tensor) -> Tensor:
    """A tensor whose bytes are its values, in order."""
    return tensor.resolve_conj().resolve_neg().contiguous()


def stream_on(device: torch.device) -> int:
    return torch.cuda.current_stream(device).cuda_stream if device.type == "cuda" else 0
